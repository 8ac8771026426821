import { periodMsAt } from "../../algorithms/algorithms.ts";
import type { KeyState } from "../../engine/key-state.ts";
import type { Check, Command, Reply, Verdict } from "../../engine/protocol.ts";
import { ask, type Backend, NoAnswer } from "../backend.ts";
import type { Host } from "../host.ts";
import { BoundedMap } from "./bounded-map.ts";
import { memoryBackend } from "./memory.ts";

const MAX_KEYS = 4096;
/** Nobody knows when the object will be back. */
const RETRY_AFTER_MS = 1000;

/** The counts that an isolate keeps by itself, for `onError = "local"`. */
export const localCounts = (host: Host) => memoryBackend(host, new BoundedMap<string, KeyState>(MAX_KEYS));

/** Decides checks by their `onError` when the key's object cannot. Any other command then fails. */
export function withFallback(backend: Backend, host: Host, local = localCounts(host)): Backend {
  async function decide(
    key: string,
    checks: Check[],
    peek: boolean | undefined,
    failure: NoAnswer,
  ): Promise<Reply> {
    host.logOutage("degraded", failure.cause, { policies: checks.map(({ policy }) => policy) });
    // A flood must not be able to switch the limiter off.
    const modeOf = ({ onError }: Check) => (failure.isOverloaded ? "deny" : onError);
    const isDenied = checks.some((check) => modeOf(check) === "deny" && !check.shadow);
    const counted = checks.filter((check) => modeOf(check) === "local");
    // Blocks and ids are the object's to keep. Kept here, they would outlast the outage in this isolate alone.
    const claims = counted.map((check) => ({ ...check, blockForMs: undefined, id: undefined }));
    const command = { op: "check", claims, peek: peek || isDenied, wantTickets: true } as const;
    const { verdicts } = claims.length > 0 ? await ask(local, key, command) : { verdicts: [] };

    const reason = failure.isOverloaded ? "overloaded" : "unavailable";
    const verdictOf = (check: Check) =>
      verdicts[counted.indexOf(check)] ??
      blindVerdict(check, modeOf(check) === "deny" ? reason : undefined, host.now());
    return { verdicts: checks.map((check) => markDegraded(verdictOf(check))) };
  }

  return {
    send(key, command) {
      if (isAboutLocalGrants(command)) return local.send(key, command);
      return backend.send(key, command).catch((error) => {
        if (!(error instanceof NoAnswer)) throw error;
        if (command.op === "check") return decide(key, command.claims, command.peek, error);
        // The object may have dropped the grants already, so they are asked for afresh.
        if (command.op === "postpone") return decide(key, command.claims, false, error);
        host.logOutage("object-failed", error.cause, { op: command.op });
        throw error;
      });
    },
  };
}

function markDegraded(verdict: Verdict): Verdict {
  return { ...verdict, degraded: true, ticket: verdict.ticket && { ...verdict.ticket, local: true } };
}

/** A command's grants all come from one check, so the first speaks for the rest. */
function isAboutLocalGrants(command: Command): boolean {
  return command.op === "release" && (command.refund[0] ?? command.keep[0])?.local === true;
}

/** A verdict that knows nothing of the bucket, and so says that no permits remain. */
function blindVerdict({ rate }: Check, reason: Verdict["reason"], nowMs: number): Verdict {
  const [limit, periodMs] = rate ? [rate.limit, periodMsAt(rate, nowMs)] : [0, 0];
  return {
    reason,
    limit,
    periodMs,
    remaining: 0,
    resetMs: 0,
    retryAfterMs: reason ? RETRY_AFTER_MS : 0,
    waitMs: 0,
  };
}
