import { KEYS_PER_PAGE } from "../../bounds.ts";
import { systemClock } from "../../clock.ts";
import type { Failure } from "../../error.ts";
import { EFFECTS } from "../../operations/effects.ts";
import type { Method } from "../../operations/table.ts";

/** A binding, or the stub of a session. */
export type Rpc = Record<string, (request?: object) => Promise<object | Failure>>;

/**
 * A session is one invocation of Weir, which may make 1,000 subrequests on the Free plan. The other 100 are left for
 * its calls to the monitor.
 */
const MAX_OBJECT_CALLS = 900;
/** A change or an explanation may look at a key for each key source of the rules. */
const CALLS_FOR_AN_ADMIN = 10;
/** A session closes after this long without a call. Even the longest job, of 15 minutes, then opens fewer than 32. */
const IDLE_MS = 35_000;

/** How the runtime refuses a stub that was made elsewhere. The last words depend on where the caller is. */
const FOREIGN_STUB = /on behalf of a different (request|Durable Object)/;

/** Many operations on one call to a binding. Only its owner, the request or Durable Object that opened it, can use it. */
export class Session {
  readonly #stub: Rpc & Disposable;
  #objectCalls = 0;
  #isClosed = false;
  #idleAtMs = 0;
  #cancelClosing = () => {};

  constructor(binding: Rpc) {
    // The promise is not awaited, so that calls made on it travel with the call that opens the session.
    this.#stub = binding.session?.() as never;
  }

  hasRoomFor(method: Method, request: object): boolean {
    return !this.#isClosed && this.#objectCalls + objectCallsOf(method, request) <= MAX_OBJECT_CALLS;
  }

  /** Resolves with nothing, having sent nothing, when the caller is not the session's owner. */
  async call(method: Method, request: object, nextWithinMs = 0): Promise<object | undefined> {
    this.#objectCalls += objectCallsOf(method, request);
    try {
      const answer = await this.#stub[method]?.(request);
      if (this.hasRoomFor("check", {}))
        this.#closeWhenIdle((answer as { waitMs?: number }).waitMs ?? nextWithinMs);
      else this.#close();
      return answer;
    } catch (error) {
      if (!FOREIGN_STUB.test(String(error))) {
        this.#close();
        throw error;
      }
      this.#objectCalls -= objectCallsOf(method, request);
      return undefined;
    }
  }

  /**
   * Closes the session once it is idle. The end of a request would close it too, but a Durable Object has no such end.
   */
  #closeWhenIdle(waitMs: number): void {
    this.#idleAtMs = Math.max(this.#idleAtMs, systemClock.now() + waitMs + IDLE_MS);
    this.#cancelClosing();
    this.#cancelClosing = systemClock.after(this.#idleAtMs - systemClock.now(), () => this.#close());
  }

  /** Closes the session. Calls in flight still get their answers. */
  #close(): void {
    this.#isClosed = true;
    this.#cancelClosing();
    this.#stub[Symbol.dispose]();
  }
}

/** At worst, each key of a `checkAll` is asked and then rolled back. */
function objectCallsOf(method: Method, request: { checks?: unknown }): number {
  if (method === "listOverrides" || method === "listUsage") return KEYS_PER_PAGE + 2;
  if (method === "explain" || EFFECTS[method] === "configures") return CALLS_FOR_AN_ADMIN;
  return Array.isArray(request.checks) ? 2 * request.checks.length : 1;
}
