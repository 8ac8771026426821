import { unwrap, WeirError } from "../../error.ts";
import { isRepeatable } from "../../operations/effects.ts";
import type { Method } from "../../operations/table.ts";
import type { Connection } from "./send.ts";
import { type Rpc, Session } from "./session.ts";

/** Any service binding will do, however it is typed: `Fetcher`, `Service` or `Service<Limiter>`. */
export interface ServiceBinding {
  fetch(...parameters: never[]): unknown;
}

/** Most requests make only a few calls, and those need no session. */
const DIRECT_CALLS = 4;
/**
 * A call may try this many sessions. Each one that belongs to another request costs it a failed attempt, which sends
 * nothing.
 */
const MAX_SHARED_SESSIONS = 4;

/**
 * A request may make only 32 calls to bindings, so a client that makes many moves them to a session.
 *
 * The client may be a global, and nothing says which request is calling. So a call tries the sessions that were
 * used last, and opens one if none is its own.
 */
export function connectBinding(binding: object): Connection {
  let directCalls = 0;
  let shared: Session[] = [];

  return () => {
    // A stream or a handle remembers its own session, so it keeps it however many other requests use the client.
    let own: Session | undefined;

    async function callInSession(method: Method, request: object, nextWithinMs?: number): Promise<object> {
      const tried = new Set<Session>();
      for (;;) {
        const known = [own, ...shared].find(
          (session) => session?.hasRoomFor(method, request) && !tried.has(session),
        );
        const session = known ?? new Session(binding as Rpc);
        if (!known) shared = [session, ...shared].slice(0, MAX_SHARED_SESSIONS);
        const answer = await session.call(method, request, nextWithinMs);
        if (answer) {
          own = session;
          return answer;
        }
        if (!known) throw new Error("a new session could not be used");
        tried.add(session);
      }
    }

    async function call(method: Method, request: object, nextWithinMs?: number): Promise<object> {
      if (directCalls === DIRECT_CALLS) return callInSession(method, request, nextWithinMs);
      directCalls++;
      return (binding as Rpc)[method]?.(request) as Promise<object>;
    }

    return async (method, request, nextWithinMs) => {
      const answer = await call(method, request, nextWithinMs)
        // A deploy of Weir breaks its sessions, which should not cut a stream that is under way.
        .catch((error) =>
          isRepeatable(method, request) ? call(method, request, nextWithinMs) : Promise.reject(error),
        )
        .catch((cause) => Promise.reject(toWeirError(method, cause)));
      return unwrap(answer) as never;
    };
  };
}

function toWeirError(method: string, cause: unknown): WeirError {
  if (String(cause).includes("does not implement")) {
    const remedy = 'bind to Weir with entrypoint = "Limiter", or "Admin" for the admin operations';
    return new WeirError(403, `${method}: the service binding does not offer it; ${remedy}`, { cause });
  }
  const detail = `the service binding failed, and the call may or may not have taken effect: ${cause}`;
  return new WeirError(503, detail, { cause });
}
