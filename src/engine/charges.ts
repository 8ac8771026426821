import { timeOf, windowOf } from "../algorithms/count.ts";
import { type Bucket, NO_CLIENT, withCount } from "./bucket.ts";
import { figuresOf } from "./decision.ts";
import { makeRoom } from "./forget.ts";
import { bill } from "./history.ts";
import { addId, findId, findRepeated, share } from "./ids.ts";
import type { KeyState } from "./key-state.ts";
import type { Command, Reply } from "./protocol.ts";
import { correctEnded, isBeforeWindow, undo } from "./refunds.ts";
import { requirePermits } from "./slots.ts";
import { correctable, overspend, type Paid } from "./top-ups.ts";

/* The commands that count work after it is done. Nothing refuses them: not the limit, a block or a pause. */

export function charge(state: KeyState, command: Command<"charge">, nowMs: number): Reply<"charge"> {
  const { id, atMs } = command;
  const viewed = state.view(command, nowMs);
  requirePermits(viewed, "charge");
  const answer = (bucket: Bucket) => ({ ...figuresOf(state, bucket, nowMs), retryAfterMs: 0, waitMs: 0 });
  const repeats = id !== undefined && findRepeated(state, viewed, id, command.cost, nowMs);
  if (repeats) {
    share(state, repeats);
    return { ...answer(viewed), replayed: true };
  }

  makeRoom(state, [viewed], nowMs);
  state.adoptRate(viewed, command);
  const settledCost = settledMeanwhile(state, viewed, command, nowMs);
  const cost = settledCost ?? command.cost;
  bill(state, command, viewed, cost, Math.min(atMs ?? Infinity, timeOf(viewed.count)));
  const [bucket, drawn] = overspendAt(state, id === undefined ? viewed : correctable(viewed), cost, atMs);
  if (cost > 0) state.put(bucket);
  if (id !== undefined && settledCost !== 0) {
    const grant = { ...grantOf(bucket, id, command.cost, atMs), serial: state.newUid(), drawn };
    addId(state, bucket, { grant, usedAtMs: nowMs, holders: 1, settledCost }, nowMs);
  }
  return answer(bucket);
}

/** The true cost of a grant from an outage, if its settle came first. One from before that grant was of an earlier use. */
function settledMeanwhile(state: KeyState, bucket: Bucket, { id, atMs }: Command<"charge">, nowMs: number) {
  if (id === undefined || atMs === undefined) return undefined;
  const known = findId(state, bucket, id, nowMs);
  return known?.earlyCost ?? (atMs <= (known?.settledAtMs ?? -Infinity) ? known?.settledCost : undefined);
}

/** Corrects the grant that an id stands for to its true cost, once. */
export function settle(state: KeyState, command: Command<"settle">, nowMs: number): Reply<"settle"> {
  const { id, cost, unlessRepeated } = command;
  const bucket = state.view(command, nowMs);
  const known = findId(state, bucket, id, nowMs);
  const unsettled = { settled: false, remaining: figuresOf(state, bucket, nowMs).remaining };
  if (!known?.holders && windowOf(bucket.count)) {
    // A grant that was made in an outage may be settled through one isolate before another has told of it. To every
    // command but that charge, this is a grant that was undone.
    const grant = grantOf(bucket, id, 0);
    addId(state, bucket, { grant, usedAtMs: nowMs, holders: 1, settledCost: 0, earlyCost: cost }, nowMs);
  }
  if (!known || known.settledCost !== undefined) return unsettled;
  if (unlessRepeated && known.holders > 1) {
    state.tables.ids.put({ ...known, holders: known.holders - 1 });
    return unsettled;
  }
  if (unlessRepeated && command.client !== undefined) {
    // If the scope changed between two tries, each has a grant of its own, and nobody can tell whose this one is.
    const client = bucket.client === NO_CLIENT ? command.client : NO_CLIENT;
    const other = findId(state, { policy: bucket.policy, client }, id, nowMs);
    if (other && other.settledCost === undefined) return unsettled;
  }

  const excess = cost - known.grant.permits;
  if (excess !== 0 && cost > 0) requirePermits(bucket, "another cost");
  if (excess > 0) makeRoom(state, [bucket], nowMs);
  bill(state, command, bucket, excess, known.grant.takenAtMs);
  let corrected = bucket;
  if (excess > 0) [corrected] = overspendAt(state, bucket, excess, known.grant.takenAtMs);
  if (excess < 0) corrected = undo(state, bucket, { ...known.grant, permits: -excess }, nowMs);
  if (corrected !== bucket) {
    state.adoptRate(bucket, command);
    state.put(corrected);
  }
  state.tables.ids.put({ ...known, settledCost: cost, settledAtMs: nowMs });
  return { settled: true, remaining: figuresOf(state, corrected, nowMs).remaining };
}

/** A grant for work that is done already, by default just now. */
function grantOf(bucket: Bucket, id: string, permits: number, atMs = Infinity) {
  const { policy, client, uid, count } = bucket;
  const takenAtMs = isBeforeWindow(bucket, atMs) ? atMs : timeOf(count);
  const { rateChanges } = count;
  return { permits, dueAtMs: takenAtMs, takenAtMs, rateChanges, policy, client, bucketUid: uid, id };
}

/** Takes permits for work that was done at `atMs`. If that was in an earlier window, they are no part of this one. */
function overspendAt(state: KeyState, bucket: Bucket, permits: number, atMs = Infinity): Paid {
  if (!isBeforeWindow(bucket, atMs)) return overspend(state, bucket, permits);
  const corrected = correctEnded(bucket, atMs, (ended) => overspend(state, ended, permits)[0]);
  // A former count may have a longer period, which has not ended.
  return [withCount(corrected, corrected.count, permits)];
}
