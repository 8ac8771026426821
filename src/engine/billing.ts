import { MAX_LOTS_PER_POLICY, MAX_PERMITS, TOP_UP_ID_LIFETIME_MS } from "../bounds.ts";
import { WeirError } from "../error.ts";
import { inspect } from "./admin.ts";
import { NO_CLIENT } from "./bucket.ts";
import { overspend } from "./corrections.ts";
import { findEarlier } from "./draft.ts";
import type { KeyState } from "./key-state.ts";
import { makeRoom } from "./occupancy.ts";
import { rateForPlan, type StoredAnchor, type StoredPlan } from "./plans.ts";
import type { Command, Grant, Reply } from "./protocol.ts";
import { requirePermits } from "./slots.ts";
import { standingOf } from "./standing.ts";

/* The commands of a paid API: what a key has used after the fact, what it has bought, and which plan it is on. */

/** The work is done already, so nothing refuses it: not the limit, a block or a pause. */
export function charge(state: KeyState, command: Command<"charge">, nowMs: number): Reply<"charge"> {
  const { id, cost } = command;
  const viewed = state.view(command, nowMs);
  requirePermits(viewed, "charge");
  const granted = { retryAfterMs: 0, waitMs: 0 };
  if (findEarlier(state, viewed, command, nowMs))
    return { ...standingOf(state, viewed, nowMs), ...granted, replayed: true };

  makeRoom(state, [viewed], nowMs);
  state.adoptRate(viewed, command);
  const [bucket, drawn] = overspend(state, viewed, cost);
  if (cost > 0) state.put(bucket);
  if (id !== undefined) {
    const { policy, client, uid, usage } = bucket;
    const { atMs } = usage.meter;
    const timing = { permits: cost, dueAtMs: atMs, takenAtMs: atMs, rateChanges: usage.rateChanges };
    const grant: Grant = { ...timing, policy, client, bucketUid: uid, id, drawn };
    state.ids.add({ policy, client, id }, { grant, usedAtMs: nowMs, holders: 1 }, nowMs);
    state.markChanged();
  }
  return { ...standingOf(state, bucket, nowMs), ...granted };
}

export function topUp(state: KeyState, command: Command<"topUp">, nowMs: number): Reply<"topUp"> {
  const { policy, permits, id, durationMs } = command;
  requirePermits(state.view(command, nowMs), "top-up");
  // These ids stand for money, so they have rows of their own, which no flood of checks and no reset can push out.
  const rowName = `top-up/${policy.toLowerCase()}/${id}`;
  const earlier = id === undefined ? undefined : state.rows.get<{ permits: number }>(rowName);
  if (earlier && earlier.permits !== permits)
    throw new WeirError(
      409,
      `id: already used for ${earlier.permits} permits, and this top-up has ${permits}`,
    );
  if (earlier) return { ...inspect(state, command, nowMs), added: false };

  if (state.topUps.balanceOf(policy) + permits > MAX_PERMITS)
    throw new WeirError(400, `permits: a policy's top-ups hold at most ${MAX_PERMITS} together`);
  if (durationMs !== null && state.topUps.lotsOf(policy).length >= MAX_LOTS_PER_POLICY)
    throw new WeirError(400, `duration: a policy holds at most ${MAX_LOTS_PER_POLICY} top-ups that end`);
  makeRoom(state, [{ policy, client: NO_CLIENT }], nowMs);
  state.topUps.add(policy, [[permits, durationMs === null ? null : nowMs + durationMs]], nowMs);
  if (id !== undefined) state.keepRow(rowName, { permits }, nowMs + TOP_UP_ID_LIFETIME_MS);
  return { ...inspect(state, command, nowMs), added: true };
}

export function setPlan(state: KeyState, command: Command<"setPlan">, nowMs: number): Reply<"setPlan"> {
  const { plan, anchor, durationMs, policies } = command;
  const endsAtMs = nowMs + (durationMs ?? Infinity);
  /** What has no end comes back after what has one, so that a trial cannot cost a customer the plan that they pay for. */
  function interrupted(stored: StoredPlan | StoredAnchor | undefined, value: string | undefined) {
    if (durationMs === null) return undefined;
    return stored?.endsAtMs === Infinity ? value : stored?.after;
  }
  if (plan === null) state.plan = undefined;
  else if (plan !== undefined) {
    const after = interrupted(state.plan, state.plan?.name);
    const ownRates = policies
      .filter(({ plans }) => plans)
      .map((ref) => ({ policy: ref.policy, rate: rateForPlan({ ...ref, plan: after }, undefined) }));
    state.plan = { name: plan, endsAtMs, after, ownRates };
  }
  if (anchor === null) state.anchor = undefined;
  else if (anchor !== undefined)
    state.anchor = { anchor, endsAtMs, after: interrupted(state.anchor, state.anchor?.anchor) };
  state.markChanged();
  for (const ref of policies) state.applyRate(plan === null ? { ...ref, plan: "" } : ref, nowMs);
  return inspect(state, command, nowMs);
}
