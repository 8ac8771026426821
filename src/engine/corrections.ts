import { remaining } from "../algorithms/room.ts";
import { refund, type Timing, take } from "../algorithms/usage.ts";
import { type Bucket, NO_CLIENT, refill, standingOf, withUsage } from "./bucket.ts";
import type { KeyState } from "./key-state.ts";
import { makeRoom } from "./occupancy.ts";
import type { Command, Grant, Reply } from "./protocol.ts";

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
    return bucket?.usage.queue.total === 0 ? standingOf(bucket, nowMs) : null;
  });
  return { standings };
}

/** Corrects the grant that an id stands for to its true cost, once. */
export function settle(state: KeyState, command: Command<"settle">, nowMs: number): Reply<"settle"> {
  const bucket = state.view(command, nowMs);
  const name = { policy: bucket.policy, client: bucket.client, id: command.id };
  const row = state.ids.find(name, nowMs);
  const unsettled = { settled: false, remaining: remaining(bucket.usage) };
  if (!row || row.settledCost !== undefined) return unsettled;
  if (command.unlessRepeated && row.holders > 1) {
    state.ids.update(name, { ...row, holders: row.holders - 1 });
    return unsettled;
  }
  if (command.unlessRepeated && isGrantedUnderOtherScope(state, command, bucket, nowMs)) return unsettled;

  const excess = command.cost - row.grant.permits;
  let corrected = bucket;
  if (excess > 0) corrected = withUsage(bucket, take(bucket.usage, excess), excess);
  if (excess < 0) corrected = refunded(bucket, { ...row.grant, permits: -excess });
  if (corrected !== bucket) {
    makeRoom(state, [bucket], nowMs);
    state.adoptRate(bucket, command.rate);
    state.put(corrected);
  }
  state.ids.update(name, { ...row, settledCost: command.cost });
  return { settled: true, remaining: remaining(corrected.usage) };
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
export function giveBack(state: KeyState, grant: Grant, nowMs: number): Bucket | undefined {
  if (grant.id !== undefined && !letGo(state, { ...grant, id: grant.id }, nowMs)) return undefined;
  const known = state.find(grant.policy, grant.client);
  if (!known) return undefined;
  const bucket = refill(known, nowMs);
  const corrected = refunded(bucket, grant);
  if (corrected === bucket) return undefined;
  state.put(corrected);
  return corrected;
}

/** One holder lets go of a grant that has an id. Returns whether its permits are now nobody's. */
function letGo(state: KeyState, grant: Grant & { id: string }, nowMs: number): boolean {
  const row = state.ids.find(grant, nowMs);
  // If the id was settled, the permits have come back already. It may since have been used for another grant.
  if (!row || row.settledCost !== undefined || row.grant.serial !== grant.serial) return false;
  const holders = row.holders - 1;
  state.ids.update(grant, { ...row, holders, settledCost: holders === 0 ? 0 : undefined });
  return holders === 0;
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
