import { periodMsAt } from "../../algorithms/algorithms.ts";
import { hasSlots } from "../../algorithms/rate.ts";
import type { KeyState } from "../../engine/key-state.ts";
import type { Check, Command, Reply, Verdict } from "../../engine/protocol.ts";
import { WeirError } from "../../error.ts";
import { bucketOf } from "../../rules/policy.ts";
import { ask, type Backend, NoAnswer } from "../backend.ts";
import { BoundedMap } from "../bounded-map.ts";
import type { Host } from "../host.ts";
import { memoryBackend } from "./memory.ts";

const MAX_KEYS = 4096;
/** Nobody knows when the object will be back. */
const RETRY_AFTER_MS = 1000;

/** The counts that an isolate keeps by itself, for `onError = "local"`. */
export function localCounts(host: Host): Backend & { has(key: string): boolean } {
  const states = new BoundedMap<string, KeyState>(MAX_KEYS);
  return { ...memoryBackend(host, states), has: (key) => states.has(key) };
}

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
    // Blocks and ids are the object's to keep. Kept here, they would outlast the outage in this isolate alone. Only a
    // slot keeps its id, to be released by.
    const claims = counted.map((check) => ({
      ...check,
      blockForMs: undefined,
      id: hasSlots(check.rate) ? check.id : undefined,
    }));
    const command = { op: "check", claims, peek: peek || isDenied, wantTickets: true } as const;
    const { verdicts } = claims.length > 0 ? await ask(local, key, command) : { verdicts: [] };

    const reason = failure.isOverloaded ? "overloaded" : "unavailable";
    const verdictOf = (check: Check) =>
      verdicts[counted.indexOf(check)] ??
      blindVerdict(check, modeOf(check) === "deny" ? reason : undefined, host.now());
    return { verdicts: checks.map((check) => markDegraded(verdictOf(check))) };
  }

  function send(key: string, command: Command, onFailure?: () => void): Promise<Reply> {
    return backend.send(key, command).catch((error) => {
      const failure = failureOf(error, command);
      onFailure?.();
      if (command.op === "check") return decide(key, command.claims, command.peek, failure);
      // The object may have dropped the grants already, so they are asked for afresh.
      if (command.op === "postpone") return decide(key, command.claims, false, failure);
      host.logOutage("object-failed", failure.cause, { op: command.op });
      throw failure;
    });
  }

  /** A call whose answer is lost may have taken slots, which nobody could release if the object had named them. */
  function takeSlots(key: string, command: Command<"check">): Promise<Reply> {
    const claims = command.claims.map((check) =>
      isNamelessSlot(check) ? { ...check, id: newId(host) } : check,
    );
    const named = claims.filter((check, at) => check !== command.claims[at]);
    return send(key, { ...command, claims }, () => {
      for (const check of named) {
        const ending = backend.send(key, { op: "endSlot", ...bucketOf(check), id: check.id as string });
        host.waitUntil(ending.catch(() => {}));
      }
    });
  }

  /** A slot that was granted here during an outage is not the object's. */
  async function tendSlot(key: string, command: Command<"endSlot" | "renewSlot">): Promise<Reply> {
    const reply = hasSlots(command.rate) ? await ask(local, key, command) : undefined;
    if (!reply?.wasHeld) return send(key, command);
    host.waitUntil(backend.send(key, command).catch(() => {}));
    return reply;
  }

  return {
    send(key, command) {
      if (command.op === "check" && !command.peek && command.claims.some(isNamelessSlot))
        return takeSlots(key, command);
      if ((command.op === "endSlot" || command.op === "renewSlot") && local.has(key))
        return tendSlot(key, command);
      return isAboutLocalGrants(command) ? local.send(key, command) : send(key, command);
    },
  };
}

const isNamelessSlot = ({ rate, id, cost }: Check) => hasSlots(rate) && id === undefined && cost > 0;
const newId = ({ random }: Host) => [random(), random()].map((draw) => draw.toString(36).slice(2)).join("");

/** Throws what is no failure of the object. One that is too old to judge a check has failed it. */
function failureOf(error: unknown, { op }: Command): NoAnswer {
  if (error instanceof NoAnswer) return error;
  if (op === "check" && error instanceof WeirError && error.status === 503) return new NoAnswer(error);
  throw error;
}

function markDegraded(verdict: Verdict): Verdict {
  return { ...verdict, degraded: true, ticket: verdict.ticket && { ...verdict.ticket, local: true } };
}

/** A command's grants all come from one check, so the first speaks for the rest. */
function isAboutLocalGrants(command: Command): boolean {
  return command.op === "release" && (command.refund[0] ?? command.keep[0])?.local === true;
}

/** A verdict that knows nothing of the bucket, and so says that no permits remain. */
function blindVerdict({ rate, id }: Check, reason: Verdict["reason"], nowMs: number): Verdict {
  const [limit, periodMs] = rate ? [rate.limit, periodMsAt(rate, nowMs)] : [0, 0];
  return {
    reason,
    limit,
    periodMs,
    used: 0,
    remaining: 0,
    resetMs: 0,
    retryAfterMs: reason ? RETRY_AFTER_MS : 0,
    waitMs: 0,
    ...(hasSlots(rate) && { id, unit: "concurrent-requests" }),
  };
}
