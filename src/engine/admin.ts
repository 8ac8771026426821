import { completeRate } from "../algorithms/algorithms.ts";
import { hasSlots, type PartialRate, type Rate, rateForPlan } from "../algorithms/rate.ts";
import { scaledBurst } from "../algorithms/token-bucket.ts";
import { MAX_PERMITS, MAX_TOP_UPS_PER_POLICY, TOP_UP_ID_LIFETIME_MS } from "../bounds.ts";
import { WeirError } from "../error.ts";
import { isIdle, NO_CLIENT } from "./bucket.ts";
import { makeRoom } from "./forget.ts";
import { inspect } from "./inspect.ts";
import type { KeyState } from "./key-state.ts";
import { applyRate, endPlanOrAnchor } from "./overrides.ts";
import { ALL_POLICIES, type Command, type Inspection, type Reply } from "./protocol.ts";
import { requirePermits } from "./slots.ts";
import { addTopUps, topUpsOf } from "./top-ups.ts";

/* The commands that set and lift a key's overrides. */

/** A key's first stored rate defaults to Redisson's kind, since Redisson's users are the ones who start with none. */
const FIRST_RATE = { algorithm: "sliding-window", scope: "overall" } as const;

const TOP_UP_PREFIX = "top-up/";
type TopUpId = { permits: number; endsAtMs?: number };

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
  if (command.reset) forgetGrants(state, policy);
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

export function topUp(state: KeyState, command: Command<"topUp">, nowMs: number): Reply<"topUp"> {
  const { policy, permits, id, durationMs } = command;
  requirePermits(state.view(command, nowMs), "top-up");
  // These ids stand for money, so they have rows of their own, which no flood of checks and no reset can push out.
  const rowName = `${TOP_UP_PREFIX}${policy.toLowerCase()}/${id}`;
  const earlier = id === undefined ? undefined : state.tables.rows.get<TopUpId>(rowName)?.permits;
  if (earlier === permits) return { ...inspect(state, command, nowMs), added: false };
  if (earlier !== undefined)
    throw new WeirError(409, `id: already used for ${earlier} permits, and this top-up has ${permits}`);

  if (state.topUpsLeft(policy) + permits > MAX_PERMITS)
    throw new WeirError(400, `permits: a policy's top-ups hold at most ${MAX_PERMITS} together`);
  if (durationMs !== null && topUpsOf(state, policy).length >= MAX_TOP_UPS_PER_POLICY)
    throw new WeirError(400, `duration: a policy holds at most ${MAX_TOP_UPS_PER_POLICY} top-ups that end`);
  makeRoom(state, [{ policy }], nowMs);
  addTopUps(state, policy, [[permits, durationMs === null ? null : nowMs + durationMs]], nowMs);
  const endsAtMs = nowMs + TOP_UP_ID_LIFETIME_MS;
  if (id !== undefined) state.keepRow(rowName, { permits, endsAtMs } satisfies TopUpId, endsAtMs);
  return { ...inspect(state, command, nowMs), added: true };
}

/** Deletes the ids of top-ups that have had their time. One that states no end is given the latest that it can have. */
export function sweepTopUpIds({ tables: { rows }, rowsEndAtMs }: KeyState, nowMs: number): void {
  for (const [name, row] of [...rows.list<TopUpId>({ prefix: TOP_UP_PREFIX })]) {
    const { endsAtMs = rowsEndAtMs } = row;
    if (endsAtMs <= nowMs) rows.delete(name);
    else if (row.endsAtMs === undefined) rows.put(name, { ...row, endsAtMs });
  }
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
  if (op === "reset") forgetGrants(state, policy);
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

function forgetGrants(state: KeyState, policy: string | undefined): void {
  state.forget(state.buckets(policy));
  if (state.ids.issued > 0) state.ids.endsAtMs = state.tables.ids.deletePolicy(policy);
  state.markChanged();
}
