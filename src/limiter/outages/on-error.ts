import { periodMsAt } from "../../algorithms/algorithms.ts";
import { hasSlots } from "../../algorithms/rate.ts";
import type { BucketDecision, Check, Command, Grant, Reply } from "../../engine/protocol.ts";
import { unwrap } from "../../error.ts";
import type { NoAnswer } from "../backend.ts";
import { isRefused } from "../decision.ts";
import type { Charge } from "./debts.ts";
import type { FallbackContext } from "./fallback.ts";

/* Decides in the place of an object that has failed, and keeps account of what it grants. */

/** Nobody knows when the object will be back. */
const RETRY_AFTER_MS = 1000;
/** An object that stops answering within this time of refusing a key is taken to be flooded by that key. */
const FLOOD_MS = 10_000;
/** Under "allow", a check that the count refuses is granted all the same, and can be given back to its debt alone. */
const UNCOUNTED = { bucketUid: 0, dueAtMs: 0, takenAtMs: 0, rateChanges: 0 };

type LocalGrant = Grant & { debt?: Charge };

export function decideLocally(
  context: FallbackContext,
  key: string,
  { checks, peek }: Command<"check">,
  failure: NoAnswer,
): BucketDecision[] {
  const { host, memory, countOf } = context;
  const wasRefused = (check: Check) =>
    !check.shadow &&
    !hasSlots(check.rate) &&
    host.now() < (memory.heardOf(key, check)?.refusedAtMs ?? -Infinity) + FLOOD_MS;
  // A flood must not be able to switch the limiter off.
  const isFlood = failure.isOverloaded || (failure.isTimeout && checks.some(wasRefused));
  const refusal = isFlood ? "overloaded" : "unavailable";
  const isDenied = ({ onError }: Check) => isFlood || onError === "deny";
  const mayGrant = !peek && !checks.some((check) => isDenied(check) && !check.shadow);

  const counted = checks.filter(
    ({ onError, rate }) => onError === "local" || (onError === "allow" && !hasSlots(rate)),
  );
  for (const check of counted) countOf(key).begin(check);
  const command = { op: "check", checks: counted.map(asLocal), peek: !mayGrant, wantsGrants: true } as const;
  const counts = counted.length > 0 ? unwrap(countOf(key).run(command)).decisions : [];
  const isGranted = mayGrant && !isRefused(command.checks, counts);

  return checks.map((check) => {
    const count = counts[counted.indexOf(check)];
    const isByCount = count && check.onError === "local" && (count.reason || !isFlood);
    const decision = isByCount
      ? count
      : blindDecision(check, isDenied(check) ? refusal : undefined, host.now());
    const grant = count && isGranted && !decision.reason ? grantOf(context, check, count) : undefined;
    return { ...decision, degraded: true, grant };
  });
}

/** The object has counted these grants already, at one time or the other. So they stand, unless `onError` denies. */
export function keepPostponed({ checks }: Command<"postpone">, nowMs: number): BucketDecision[] {
  return checks.map((check) =>
    blindDecision(check, check.onError === "deny" ? "unavailable" : undefined, nowMs),
  );
}

/** Takes in grants that were made here. */
export function handInLocally(
  { countOf, debtsOf }: FallbackContext,
  key: string,
  command: Command<"handIn">,
): Reply {
  for (const { debt, permits } of command.refund as LocalGrant[])
    if (debt) debtsOf(key).refund(debt, permits);
  return unwrap(countOf(key).run(command));
}

/** Keeps a command that failed for the object, if it is one that counts once however often it arrives. */
export function defer(
  { host, countOf, debtsOf }: FallbackContext,
  key: string,
  command: Command,
  wasSent: boolean,
): void {
  const isCharge = command.op === "charge" && command.id !== undefined;
  // A settle that only lets go of one holder would let go of another if it arrived twice.
  const isSettle = command.op === "settle" && !(wasSent && command.unlessRepeated);
  if (!isCharge && !isSettle) return;
  const deferred = isCharge ? { ...command, atMs: host.now() } : command;
  countOf(key).begin(deferred);
  countOf(key).run(deferred);
  debtsOf(key).defer(deferred);
}

function grantOf({ host, debtsOf }: FallbackContext, check: Check, count: BucketDecision): LocalGrant {
  const { key, policy, client = "", cost: permits, rate, id } = check;
  const isOwed = !hasSlots(count.rate ?? rate) && (permits > 0 || id !== undefined);
  const debt = isOwed ? debtsOf(key).owe(check, count, host) : undefined;
  return { ...(count.grant ?? { ...UNCOUNTED, policy, client, permits }), local: true, debt };
}

/** A decision that knows nothing of the bucket, and so says that no permits remain. */
function blindDecision({ rate, id }: Check, reason: BucketDecision["reason"], nowMs: number): BucketDecision {
  return {
    reason,
    limit: rate?.limit ?? 0,
    periodMs: rate ? periodMsAt(rate, nowMs) : 0,
    used: 0,
    remaining: 0,
    resetMs: 0,
    retryAfterMs: reason ? RETRY_AFTER_MS : 0,
    waitMs: 0,
    degraded: true,
    ...(hasSlots(rate) && { id, unit: "concurrent-requests" }),
  };
}

/** Starting a block is left to the object. Under "allow" a check is counted like a shadow one, and refuses nobody. */
function asLocal(check: Check): Check {
  const local = { ...check, blockForMs: undefined };
  return check.onError === "allow" ? { ...local, shadow: true, maxWaitMs: undefined } : local;
}
