import type { FixedWindowMeter } from "../algorithms/fixed-window.ts";
import { remaining } from "../algorithms/room.ts";
import { refund, type Timing, take } from "../algorithms/usage.ts";
import { type Bucket, NO_CLIENT, refill, withUsage } from "./bucket.ts";
import type { KeyState } from "./key-state.ts";
import { makeRoom } from "./occupancy.ts";
import type { Command, Grant, Reply } from "./protocol.ts";
import { requirePermits } from "./slots.ts";
import { standingOf } from "./standing.ts";
import { type Lot, permitsIn, split } from "./top-ups.ts";

/** Takes in the grants that a Worker held, after a rollback, an abandoned wait, or the origin's answer. */
export function release(state: KeyState, command: Command<"release">, nowMs: number): Reply<"release"> {
  for (const grant of command.keep) {
    const bucket = state.find(grant.policy, grant.client);
    const kept = bucket?.uid === grant.bucketUid ? withoutProvisional(bucket, grant) : bucket;
    if (kept && kept !== bucket) state.put(kept);
  }
  const standings = command.refund.map((grant) => {
    const bucket = giveBack(state, grant, nowMs);
    // A standing would replay the whole queue for each waiter that leaves, and those do not stay to read it.
    return bucket?.usage.queue.total === 0 ? standingOf(state, bucket, nowMs) : null;
  });
  return { standings };
}

/** Corrects the grant that an id stands for to its true cost, once. */
export function settle(state: KeyState, command: Command<"settle">, nowMs: number): Reply<"settle"> {
  const bucket = state.view(command, nowMs);
  const name = { policy: bucket.policy, client: bucket.client, id: command.id };
  const row = state.ids.find(name, nowMs);
  const unsettled = { settled: false, remaining: standingOf(state, bucket, nowMs).remaining };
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
  if (excess > 0) [corrected] = overspend(state, bucket, excess);
  if (excess < 0) corrected = undo(state, bucket, { ...row.grant, permits: -excess }, nowMs);
  if (corrected !== bucket) {
    state.adoptRate(bucket, command);
    state.put(corrected);
  }
  state.ids.update(name, { ...row, settledCost: command.cost });
  return { settled: true, remaining: standingOf(state, corrected, nowMs).remaining };
}

/** Takes permits for work that is done: the bucket's own while it has any, then top-ups, and the rest as debt. */
export function overspend(state: KeyState, bucket: Bucket, permits: number): [Bucket, drawn?: Lot[]] {
  const { policy, usage } = bucket;
  const extra = Math.max(0, Math.min(state.topUps.balanceOf(policy), permits - remaining(usage)));
  const spent = withUsage(bucket, take(usage, permits - extra), permits - extra);
  return extra > 0 ? [{ ...spent, drawn: bucket.drawn + extra }, state.topUps.draw(policy, extra)] : [spent];
}

/** Gives back `grant.permits` in the reverse of the order in which they were taken, so top-ups come first. */
function undo(state: KeyState, bucket: Bucket, grant: Grant, nowMs: number): Bucket {
  if (!grant.drawn) return refunded(bucket, grant);
  const extra = returnDrawn(state, grant, nowMs);
  const corrected = refunded(bucket, { ...grant, permits: grant.permits - extra });
  if (bucket.drawn === 0 || isOfEarlierWindow(bucket, grant)) return corrected;
  return { ...corrected, drawn: Math.max(0, bucket.drawn - extra) };
}

/** What top-ups paid for in a window that has ended is no part of this window's `used`. */
function isOfEarlierWindow({ usage: { meter } }: Bucket, { takenAtMs }: Grant): boolean {
  return "sinceMs" in meter && takenAtMs < (meter as FixedWindowMeter).sinceMs;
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
export function giveBack(state: KeyState, ticket: Grant, nowMs: number): Bucket | undefined {
  const grant = ticket.id === undefined ? ticket : letGo(state, { ...ticket, id: ticket.id }, nowMs);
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
function letGo(state: KeyState, ticket: Grant & { id: string }, nowMs: number): Grant | undefined {
  const row = state.ids.find(ticket, nowMs);
  // If the id was settled, the permits have come back already. It may since have been used for another grant.
  if (!row || row.settledCost !== undefined || row.grant.serial !== ticket.serial) return undefined;
  const holders = row.holders - 1;
  state.ids.update(ticket, { ...row, holders, settledCost: holders === 0 ? 0 : undefined });
  return holders === 0 ? { ...row.grant, permits: ticket.permits } : undefined;
}

/** The permits go back to the count that granted them. If that is gone, the same bucket is returned. */
export function refunded(bucket: Bucket, grant: Timing & Pick<Grant, "bucketUid">): Bucket {
  if (bucket.uid === grant.bucketUid) {
    return withUsage(withoutProvisional(bucket, grant), refund(bucket.usage, grant), -grant.permits);
  }
  const index = bucket.former.findIndex(({ uid }) => uid === grant.bucketUid);
  const count = bucket.former[index];
  if (!count) return bucket;
  return { ...bucket, former: bucket.former.with(index, { ...count, usage: refund(count.usage, grant) }) };
}

function withoutProvisional(bucket: Bucket, grant: Timing): Bucket {
  const index = bucket.provisional.findIndex(({ dueAtMs }) => dueAtMs === grant.dueAtMs);
  return index === -1 ? bucket : { ...bucket, provisional: bucket.provisional.toSpliced(index, 1) };
}
