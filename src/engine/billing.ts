import { MAX_LOTS_PER_POLICY, MAX_PERMITS, TOP_UP_ID_LIFETIME_MS } from "../bounds.ts";
import { WeirError } from "../error.ts";
import { withAccount } from "./account.ts";
import { inspect } from "./admin.ts";
import { type Bucket, NO_CLIENT } from "./bucket.ts";
import { grantOf, overspendAt } from "./corrections.ts";
import { findEarlier } from "./draft.ts";
import { figuresOf } from "./figures.ts";
import type { KeyState } from "./key-state.ts";
import { makeRoom } from "./occupancy.ts";
import { rateForPlan, type StoredAnchor, type StoredPlan } from "./plans.ts";
import type { Command, Reply } from "./protocol.ts";
import { requirePermits } from "./slots.ts";

/* The commands of a paid API: what a key has used after the fact, what it has bought, and which plan it is on. */

const TOP_UP_PREFIX = "top-up/";

interface TopUpRow {
  permits: number;
  endsAtMs?: number;
}

/** The work is done already, so nothing refuses it: not the limit, a block or a pause. */
export function charge(state: KeyState, command: Command<"charge">, nowMs: number): Reply<"charge"> {
  const { id, atMs } = command;
  const viewed = state.view(command, nowMs);
  requirePermits(viewed, "charge");
  const granted = { retryAfterMs: 0, waitMs: 0 };
  const earlier = findEarlier(state, viewed, command, nowMs);
  if (earlier) {
    state.ids.share(earlier);
    return { ...figuresOf(state, viewed, nowMs), ...granted, replayed: true };
  }

  makeRoom(state, [viewed], nowMs);
  state.adoptRate(viewed, command);
  const settledCost = settledMeanwhile(state, viewed, command, nowMs);
  const cost = settledCost ?? command.cost;
  const opened = id === undefined ? viewed : withAccount(viewed);
  const [bucket, drawn] = overspendAt(state, opened, cost, atMs ?? Infinity);
  if (cost > 0) state.put(bucket);
  if (id !== undefined && settledCost !== 0) {
    const grant = { ...grantOf(bucket, id, command.cost, atMs), id, serial: state.newUid(), drawn };
    state.ids.add(grant, { grant, usedAtMs: nowMs, holders: 1, settledCost }, bucket.usage, nowMs);
    state.markChanged();
  }
  return { ...figuresOf(state, bucket, nowMs), ...granted };
}

/** The true cost of a grant from an outage, if its settle came first. One from before that grant was of an earlier use. */
function settledMeanwhile(
  state: KeyState,
  { policy, client }: Bucket,
  { id, atMs }: Command<"charge">,
  nowMs: number,
) {
  if (id === undefined || atMs === undefined) return undefined;
  const row = state.ids.find({ policy, client, id }, nowMs);
  return row?.earlyCost ?? (atMs <= (row?.settledAtMs ?? -Infinity) ? row?.settledCost : undefined);
}

export function topUp(state: KeyState, command: Command<"topUp">, nowMs: number): Reply<"topUp"> {
  const { policy, permits, id, durationMs } = command;
  requirePermits(state.view(command, nowMs), "top-up");
  // These ids stand for money, so they have rows of their own, which no flood of checks and no reset can push out.
  const rowName = `${TOP_UP_PREFIX}${policy.toLowerCase()}/${id}`;
  const earlier = id === undefined ? undefined : state.rows.get<TopUpRow>(rowName);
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
  const endsAtMs = nowMs + TOP_UP_ID_LIFETIME_MS;
  if (id !== undefined) state.keepRow(rowName, { permits, endsAtMs } satisfies TopUpRow, endsAtMs);
  return { ...inspect(state, command, nowMs), added: true };
}

/** Deletes the ids of top-ups that have had their time. One that states no end is given the latest that it can have. */
export function sweepTopUpIds({ rows, rowsEndAtMs }: KeyState, nowMs: number): void {
  for (const [name, row] of [...rows.list<TopUpRow>({ prefix: TOP_UP_PREFIX })]) {
    const { endsAtMs = rowsEndAtMs } = row;
    if (endsAtMs <= nowMs) rows.delete(name);
    else if (row.endsAtMs === undefined) rows.put(name, { ...row, endsAtMs });
  }
}

export function setPlan(state: KeyState, command: Command<"setPlan">, nowMs: number): Reply<"setPlan"> {
  const { plan, anchor, durationMs, policies } = command;
  const endsAtMs = nowMs + (durationMs ?? Infinity);
  /** What has no end comes back after what has one, so that a trial cannot cost a customer the plan that they pay for. */
  function interrupted(stored: StoredPlan | StoredAnchor | undefined, value: string | undefined) {
    if (durationMs === null) return undefined;
    return stored?.endsAtMs === Infinity ? value : stored?.after;
  }
  if (plan === null) state.endPlan(policies, nowMs);
  else if (plan !== undefined) {
    const after = interrupted(state.plan, state.plan?.name);
    const ownRates = policies
      .filter(({ plans }) => plans && durationMs !== null)
      .map((ref) => ({ ...ref, rate: rateForPlan({ ...ref, plan: after }, undefined) }));
    state.plan = { name: plan, endsAtMs, after, ownRates };
  }
  if (anchor === null) state.endAnchor();
  else if (anchor !== undefined)
    state.anchor = { anchor, endsAtMs, after: interrupted(state.anchor, state.anchor?.anchor) };
  state.markChanged();
  for (const ref of policies) state.applyRate(ref, nowMs);
  return inspect(state, command, nowMs);
}
