import { sleep } from "../clock.ts";
import type { Check, Grant, Verdict } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import { ask, type Context } from "./backend.ts";
import { isRefused } from "./decision.ts";
import { byKey, note, type Verdicts } from "./verdicts.ts";

/** How long a request may wait to learn whether the attempts before it will be given back. */
const MAX_PENDING_MS = 10_000;
const FIRST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 400;

/**
 * The waiting of one request, across its keys.
 *
 * A limit must count a request when it goes ahead, not when it arrived. Take an address with 2 a second, and a
 * global queue that is 5 s long. If the address were counted on arrival, ten of its requests could join the queue
 * and leave it together. So when a key makes the request wait, the grants of the earlier keys move to the same time:
 *
 *     0 s   the address grants; the global key reserves 5 s; the address's grant is postponed to 5 s
 *     5 s   the request goes on to any later key, or to the origin
 */
export class Hold {
  /** Whether the key that was asked last has made the request wait, or will. */
  isDelayed = false;
  readonly #context: Context;
  readonly #signal: AbortSignal | undefined;
  /** Waits do not add up: together they may be as long as the longest that any check allows. */
  #waitLeftMs: number;
  #dueAtMs = 0;

  constructor(context: Context, checks: Check[], signal: AbortSignal | undefined) {
    this.#context = context;
    this.#signal = signal;
    this.#waitLeftMs = Math.max(...checks.map(({ maxWaitMs = 0 }) => maxWaitMs));
  }

  get isAbandoned(): boolean {
    return this.#signal?.aborted === true;
  }

  /**
   * Under a limit of five failures, a sixth login may arrive while five are at the origin. It must not go ahead, as
   * they may all fail, and should not be refused, as they may all be right. So it asks again until that is known.
   */
  async ask(key: string, checks: Check[]): Promise<Verdict[]> {
    const { backend, host } = this.#context;
    const leftMs = this.#waitLeftMs;
    const claims = checks.map((check) =>
      (check.maxWaitMs ?? 0) > leftMs ? { ...check, maxWaitMs: leftMs } : check,
    );
    for (let pausedMs = 0; ; ) {
      const { verdicts } = await ask(backend, key, { op: "check", claims, wantTickets: true });
      if (!isWorthAskingAgain(claims, verdicts) || pausedMs >= MAX_PENDING_MS) {
        const waitMs = Math.max(...verdicts.map(({ waitMs }, index) => (claims[index]?.shadow ? 0 : waitMs)));
        this.#waitLeftMs -= waitMs;
        this.#dueAtMs = host.now() + waitMs;
        this.isDelayed = waitMs + pausedMs > 0;
        return verdicts;
      }
      // The pauses are uneven, so that requests which came together do not all ask together.
      const pauseMs = Math.min(FIRST_PAUSE_MS + pausedMs, LONGEST_PAUSE_MS) * (0.5 + host.random() / 2);
      await sleep(host, pauseMs, this.#signal);
      pausedMs += pauseMs;
    }
  }

  /** Moves the grants of the keys before `key` to its due time. Returns whether they all fit there. */
  async postponeOthers(key: string, verdicts: Verdicts): Promise<boolean> {
    const movable = [...verdicts]
      .filter(
        ([check, { ticket, degraded }]) =>
          check.key !== key && check.cost > 0 && !check.shadow && ticket && !degraded,
      )
      .map(([check]) => check);
    const fits = await Promise.all(Array.from(byKey(movable), (group) => this.#postpone(...group, verdicts)));
    return fits.every(Boolean);
  }

  async untilDue(): Promise<void> {
    if (this.#untilDueMs > 0) await sleep(this.#context.host, this.#untilDueMs, this.#signal);
  }

  get #untilDueMs(): number {
    return Math.max(0, this.#dueAtMs - this.#context.host.now());
  }

  async #postpone(key: string, checks: Check[], verdicts: Verdicts): Promise<boolean> {
    const grants = checks.map((check) => verdicts.get(check)?.ticket as Grant);
    try {
      const command = { op: "postpone", claims: checks, grants, waitMs: this.#untilDueMs } as const;
      const { verdicts: moved } = await ask(this.#context.backend, key, command);
      note(verdicts, checks, moved);
      return !isRefused(checks, moved);
    } catch (error) {
      if (!(error instanceof WeirError)) throw error;
      // An object of the first release cannot postpone. Its grants stay as they are.
      return true;
    }
  }
}

/** This is so if nothing but provisional grants stands in the way, under a policy that would otherwise block. */
function isWorthAskingAgain(checks: Check[], verdicts: Verdict[]): boolean {
  const refusing = checks.filter(({ shadow }, index) => verdicts[index]?.reason && !shadow);
  return (
    refusing.length > 0 &&
    refusing.every((check) => check.blockForMs && verdicts[checks.indexOf(check)]?.pending)
  );
}
