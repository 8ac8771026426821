import { completeRate } from "../algorithms/algorithms.ts";
import { hasSlots, type PartialRate, type Rate, rateForPlan } from "../algorithms/rate.ts";
import { scaledBurst } from "../algorithms/token-bucket.ts";
import { WeirError } from "../error.ts";
import { isIdle, NO_CLIENT } from "./bucket.ts";
import { makeRoom } from "./forget.ts";
import { forgive } from "./history.ts";
import { inspect } from "./inspect.ts";
import type { KeyState } from "./key-state.ts";
import { applyRate, endPlanOrAnchor } from "./overrides.ts";
import { ALL_POLICIES, type Command, type Inspection, type Reply } from "./protocol.ts";

/* The commands that set and lift a key's overrides. */

/** A key's first stored rate defaults to Redisson's kind, since Redisson's users are the ones who start with none. */
const FIRST_RATE = { algorithm: "sliding-window", scope: "overall" } as const;

export function setRate(state: KeyState, command: Command<"setRate">, nowMs: number): Reply<"setRate"> {
  const { policy, partial, durationMs } = command;
  // A command that names an inline policy does not carry its rate, but the policy's buckets have it.
  const inUse = state.buckets(policy).find((bucket) => !isIdle(bucket, nowMs))?.count.rate;
  const stored = state.override("rate", policy);
  const ownRate = state.ownRate(command, nowMs) ?? (stored ? stored.ownRate : inUse);
  const rate = partial && laidOver(partial, stored?.rate, ownRate);
  if (rate && "cause" in rate) throw new WeirError(400, `rate.${rate.field}: ${rate.cause}`);
  // The policy's callers release slots or they do not, whatever is stored for one key.
  if (rate && command.rate && hasSlots(rate) !== hasSlots(command.rate))
    throw new WeirError(400, `rate.algorithm: "${policy}" cannot change between a rate and "concurrency"`);
  if (stored && command.ifAbsent) return { applied: false, rate: stored.rate };

  if (rate) {
    makeRoom(state, [{ policy }], nowMs);
    state.setOverride({ kind: "rate", policy, rate, ownRate, endsAtMs: nowMs + (durationMs ?? Infinity) });
  } else state.dropOverride("rate", policy);
  if (command.reset) forgetGrants(state, policy, nowMs);
  applyRate(state, { policy, rate: ownRate }, nowMs);
  return { applied: true, rate: state.rateInForce(command, nowMs) ?? null };
}

/**
 * Completes a rate from the one that it replaces. A burst that was scaled from the policy's own is scaled from that
 * again, or a spell at a very low rate would round the ratio away.
 */
function laidOver(partial: PartialRate, stored: Rate | undefined, own: Rate | undefined) {
  const isScaled =
    stored?.algorithm === "token-bucket" && own?.algorithm === "token-bucket" && own.burst !== own.limit;
  if (!isScaled || stored.burst !== scaledBurst(own, stored))
    return completeRate(partial, stored ?? own ?? FIRST_RATE);
  const { periodMs = stored.periodMs, scope = stored.scope } = partial;
  return completeRate({ ...partial, periodMs, scope }, own);
}

export function setPlan(state: KeyState, command: Command<"setPlan">, nowMs: number): Inspection {
  const { durationMs, policies } = command;
  const endsAtMs = nowMs + (durationMs ?? Infinity);
  for (const kind of ["plan", "anchor"] as const) {
    const value = command[kind];
    const affected = kind === "plan" ? policies : [];
    if (value === null) endPlanOrAnchor(state, kind, affected, nowMs);
    if (value === null || value === undefined) continue;
    const stored = durationMs === null ? undefined : state.override(kind, ALL_POLICIES);
    // What has no end comes back after what has one, so that a trial cannot cost a customer the plan that they pay for.
    const after = stored?.endsAtMs === Infinity ? stored.value : stored?.after;
    const ownRates = affected
      .filter(({ plans }) => plans && durationMs !== null)
      .map((ref) => ({ ...ref, rate: rateForPlan({ ...ref, plan: after }) }));
    state.setOverride({ kind, policy: ALL_POLICIES, value, after, ownRates, endsAtMs });
  }
  for (const ref of policies) applyRate(state, ref, nowMs);
  return inspect(state, command, nowMs);
}

export function block(state: KeyState, command: Command<"block">, nowMs: number): Inspection {
  const { policy = ALL_POLICIES, durationMs } = command;
  makeRoom(state, [{ policy }], nowMs);
  state.setOverride({ kind: "block", policy, endsAtMs: nowMs + (durationMs ?? Infinity) });
  return inspect(state, command, nowMs);
}

/** Lifts blocks, lockouts and pauses. A reset also forgets what was granted. */
export function unblock(state: KeyState, command: Command<"unblock" | "reset">, nowMs: number): Inspection {
  const { op, policy } = command;
  if (op === "reset") forgetGrants(state, policy, nowMs);
  state.dropOverride("block", policy);
  state.dropOverride("pause", policy);
  for (const bucket of state.buckets(policy))
    if (bucket.blockedUntilMs > 0) state.put({ ...bucket, blockedUntilMs: 0 });
  return inspect(state, command, nowMs);
}

/** Lifts one block, lockout or pause, and leaves the key's others. */
export function lift(state: KeyState, command: Command<"lift">, nowMs: number): Inspection {
  const { only, policy = ALL_POLICIES, client = NO_CLIENT } = command;
  const bucket = state.find(policy, client);
  if (only !== "lockout") state.dropOverride(only, policy);
  // A lockout's count goes too. Otherwise the next attempt would be over the limit, and start a new lockout.
  else if (bucket && bucket.blockedUntilMs > nowMs) state.forget([bucket]);
  return inspect(state, command, nowMs);
}

function forgetGrants(state: KeyState, policy: string | undefined, nowMs: number): void {
  forgive(state, policy, nowMs);
  state.forget(state.buckets(policy));
  if (state.ids.issued > 0) state.ids.endsAtMs = state.tables.ids.deletePolicy(policy);
  state.markChanged();
}
