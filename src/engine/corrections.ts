import { windowAt } from "../algorithms/calendar.ts";
import { remaining } from "../algorithms/room.ts";
import { type Timing, take } from "../algorithms/usage.ts";
import { balanced, draw, undraw, withAccount, withDebt } from "./account.ts";
import { type Bucket, freshBucket, NO_CLIENT, refill, stillOpen, windowOf, withUsage } from "./bucket.ts";
import { figuresOf } from "./figures.ts";
import type { KeyState } from "./key-state.ts";
import { makeRoom } from "./occupancy.ts";
import type { Command, Grant, Reply } from "./protocol.ts";
import { holds, refundEverywhere } from "./rate-change.ts";
import { requirePermits } from "./slots.ts";
import { type Lot, permitsIn, split } from "./top-ups.ts";

/** Takes in the grants that a Worker held, after a rollback, an abandoned wait, or the origin's answer. */
export function handIn(state: KeyState, command: Command<"handIn">, nowMs: number): Reply<"handIn"> {
  for (const grant of command.keep) {
    const bucket = state.find(grant.policy, grant.client);
    const kept = bucket && holds(bucket, grant) ? withoutProvisional(bucket, grant) : bucket;
    if (kept && kept !== bucket) state.put(kept);
  }
  const figures = command.refund.map((grant) => {
    const bucket = giveBack(state, grant, nowMs);
    // A figures would replay the whole queue for each waiter that leaves, and those do not stay to read it.
    return bucket?.usage.queue.total === 0 ? figuresOf(state, bucket, nowMs) : null;
  });
  return { figures };
}

/** Corrects the grant that an id stands for to its true cost, once. */
export function settle(state: KeyState, command: Command<"settle">, nowMs: number): Reply<"settle"> {
  const bucket = state.view(command, nowMs);
  const name = { policy: bucket.policy, client: bucket.client, id: command.id };
  const row = state.ids.find(name, nowMs);
  const unsettled = { settled: false, remaining: figuresOf(state, bucket, nowMs).remaining };
  if (!row?.holders && windowOf(bucket.usage)) noteEarlySettle(state, bucket, command, nowMs);
  if (!row || row.settledCost !== undefined) return unsettled;
  if (command.unlessRepeated && row.holders > 1) {
    state.ids.update(name, { ...row, holders: row.holders - 1 });
    return unsettled;
  }
  if (command.unlessRepeated && isGrantedUnderOtherScope(state, command, bucket, nowMs)) return unsettled;

  const excess = command.cost - row.grant.permits;
  if (excess !== 0 && command.cost > 0) requirePermits(bucket, "another cost");
  if (excess > 0) makeRoom(state, [bucket], nowMs);
  let corrected = bucket;
  if (excess > 0) [corrected] = overspendAt(state, bucket, excess, row.grant.takenAtMs);
  if (excess < 0) corrected = undo(state, bucket, { ...row.grant, permits: -excess }, nowMs);
  if (corrected !== bucket) {
    state.adoptRate(bucket, command);
    state.put(corrected);
  }
  state.ids.update(name, { ...row, settledCost: command.cost, settledAtMs: nowMs });
  return { settled: true, remaining: figuresOf(state, corrected, nowMs).remaining };
}

/** A grant that was made in an outage may be settled through one isolate before another has told of it. */
function noteEarlySettle(
  state: KeyState,
  bucket: Bucket,
  { id, cost }: Command<"settle">,
  nowMs: number,
): void {
  // To every other command, the row is that of a grant that was undone.
  const row = { grant: grantOf(bucket, id, 0), usedAtMs: nowMs, holders: 1, settledCost: 0, earlyCost: cost };
  state.ids.add({ ...row.grant, id }, row, bucket.usage, nowMs);
  state.markChanged();
}

/** A grant for work that is done already, by default just now. */
export function grantOf(bucket: Bucket, id: string, permits: number, atMs = Infinity): Grant {
  const { policy, client, uid, usage } = bucket;
  const takenAtMs = isBeforeWindow(bucket, atMs) ? atMs : usage.meter.atMs;
  const { rateChanges } = usage;
  return { permits, dueAtMs: takenAtMs, takenAtMs, rateChanges, policy, client, bucketUid: uid, id };
}

/** Takes permits for work that is done: the bucket's own while it has any, then top-ups, and the rest as debt. */
export function overspend({ topUps }: KeyState, bucket: Bucket, permits: number): [Bucket, drawn?: Lot[]] {
  const { policy, usage } = bucket;
  const lacking = Math.max(0, permits - remaining(usage));
  const balance = topUps.balanceOf(policy);
  const extra = Math.min(balance, lacking);
  const spent = withUsage(
    balance > 0 ? withAccount(bucket) : bucket,
    take(usage, permits - extra),
    permits - extra,
  );
  const [paid, drawn] = draw(topUps, spent, extra);
  return [withDebt(paid, lacking - extra), drawn];
}

/** Takes permits for work that was done at `atMs`. If that was in an earlier window, they are no part of this one. */
export function overspendAt(
  state: KeyState,
  bucket: Bucket,
  permits: number,
  atMs: number,
): [Bucket, drawn?: Lot[]] {
  if (!isBeforeWindow(bucket, atMs)) return overspend(state, bucket, permits);
  const corrected = correctEnded(bucket, atMs, (ended) => overspend(state, ended, permits)[0]);
  // A former count may have a longer period, which has not ended.
  return [withUsage(corrected, corrected.usage, permits)];
}

const isBeforeWindow = ({ usage }: Bucket, atMs: number) => atMs < (windowOf(usage)?.sinceMs ?? -Infinity);

/** Corrects the window that held `atMs`. One that has not been kept is taken to have been unused. */
function correctEnded(bucket: Bucket, atMs: number, correct: (ended: Bucket) => Bucket): Bucket {
  const { policy, client, uid, usage, ended = [] } = bucket;
  const known = ended.find((one) => !isBeforeWindow(one, atMs) && atMs <= one.usage.meter.atMs);
  // After a change of period, the calendar's window may reach into the one that is being counted.
  const endMs = Math.min(windowAt(usage.rate, atMs).endMs, windowOf(usage)?.sinceMs ?? Infinity);
  const window = known ?? withAccount(freshBucket(policy, client, uid, usage.rate, endMs - 1));
  const all = [correct(window), ...ended.filter((one) => one !== known)];
  all.sort((a, b) => b.usage.meter.atMs - a.usage.meter.atMs);
  return { ...bucket, ended: stillOpen(all, usage.meter.atMs) };
}

/** Gives back `grant.permits` in the reverse of the order in which they were taken, so top-ups come first. */
function undo(state: KeyState, bucket: Bucket, grant: Grant, nowMs: number): Bucket {
  const extra = returnDrawn(state, grant, nowMs);
  const rest = { ...grant, permits: grant.permits - extra };
  function undoIn(window: Bucket): Bucket {
    // A grant that waited may have drawn its lots in an earlier window, so this one's account is the least that is left.
    const drawn = Math.max(permitsIn(window.account?.paid), window.drawn - extra);
    const own = extra > 0 ? { ...window, drawn } : window;
    // Top-ups have paid nothing for permits that are only set aside.
    const isTaken = holds(own, grant) && grant.dueAtMs <= own.usage.meter.atMs;
    const [undrawn, paid] = undraw(state.topUps, own, isTaken ? rest.permits : 0, nowMs);
    return refunded(undrawn, { ...rest, permits: rest.permits - paid });
  }
  if (!isBeforeWindow(bucket, grant.takenAtMs)) return undoIn(bucket);
  const refundedToFormer = refunded(bucket, rest);
  if (!bucket.ended) return refundedToFormer;
  return correctEnded(refundedToFormer, grant.takenAtMs, (ended) =>
    balanced(state.topUps, undoIn(ended), nowMs),
  );
}

function returnDrawn({ topUps }: KeyState, { policy, permits, drawn = [] }: Grant, nowMs: number): number {
  const [lots] = split(drawn.toReversed(), permits);
  if (lots.length > 0) topUps.add(policy, lots, nowMs);
  return permitsIn(lots);
}

/** If the scope changed between two tries, each has a grant of its own, and nobody can tell whose this one is. */
function isGrantedUnderOtherScope(
  state: KeyState,
  command: Command<"settle">,
  bucket: Bucket,
  nowMs: number,
): boolean {
  if (command.client === undefined) return false;
  const client = bucket.client === NO_CLIENT ? command.client : NO_CLIENT;
  const row = state.ids.find({ policy: bucket.policy, client, id: command.id }, nowMs);
  return row !== undefined && row.settledCost === undefined;
}

/** Returns the bucket, if it took the permits back. */
export function giveBack(state: KeyState, sent: Grant, nowMs: number): Bucket | undefined {
  const grant = sent.id === undefined ? sent : letGo(state, { ...sent, id: sent.id }, nowMs);
  if (!grant) return undefined;
  const known = state.find(grant.policy, grant.client);
  if (!known) return void returnDrawn(state, grant, nowMs);
  const bucket = refill(known, nowMs);
  const corrected = undo(state, bucket, grant, nowMs);
  if (corrected === bucket) return undefined;
  state.put(corrected);
  return corrected;
}

/** One holder lets go of a grant that has an id. If it is now nobody's, this returns it as a pause may have left it. */
function letGo(state: KeyState, sent: Grant & { id: string }, nowMs: number): Grant | undefined {
  const row = state.ids.find(sent, nowMs);
  // If the id was settled, the permits have come back already. It may since have been used for another grant.
  if (!row || row.settledCost !== undefined || row.grant.serial !== sent.serial) return undefined;
  const holders = row.holders - 1;
  state.ids.update(sent, { ...row, holders, settledCost: holders === 0 ? 0 : undefined });
  return holders === 0 ? { ...row.grant, permits: sent.permits } : undefined;
}

/** If the counts that had the grant are gone, the same bucket is returned. */
export function refunded(bucket: Bucket, grant: Timing & Pick<Grant, "bucketUid">): Bucket {
  return refundEverywhere(holds(bucket, grant) ? withoutProvisional(bucket, grant) : bucket, grant);
}

function withoutProvisional(bucket: Bucket, grant: Timing): Bucket {
  const index = bucket.provisional.findIndex(({ dueAtMs }) => dueAtMs === grant.dueAtMs);
  return index === -1 ? bucket : { ...bucket, provisional: bucket.provisional.toSpliced(index, 1) };
}
