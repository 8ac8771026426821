import { windowAt } from "../algorithms/calendar.ts";
import { timeOf, windowOf } from "../algorithms/count.ts";
import { type Bucket, freshBucket, refill, stillOpen } from "./bucket.ts";
import { figuresOf } from "./decision.ts";
import { amend } from "./history.ts";
import { findId } from "./ids.ts";
import type { KeyState } from "./key-state.ts";
import type { Command, Grant, Reply } from "./protocol.ts";
import { holds, type Refund, refundEverywhere } from "./rate-change.ts";
import { balanced, correctable, permitsIn, returnDrawn, undraw } from "./top-ups.ts";

/** Takes in the grants that a Worker held, after a rollback, an abandoned wait, or the origin's answer. */
export function handIn(state: KeyState, command: Command<"handIn">, nowMs: number): Reply<"handIn"> {
  for (const grant of command.keep) {
    const bucket = state.find(grant.policy, grant.client);
    const kept = bucket && withoutProvisional(bucket, grant);
    if (kept && kept !== bucket) state.put(kept);
  }
  const figures = command.refund.map((grant) => {
    const bucket = giveBack(state, grant, nowMs);
    // The figures would replay the whole queue for each waiter that leaves, and those do not stay to read them.
    return bucket?.count.queue.total === 0 ? figuresOf(state, bucket, nowMs) : null;
  });
  return { figures };
}

/** Returns the bucket, if it took the permits back. */
export function giveBack(state: KeyState, sent: Grant, nowMs: number): Bucket | undefined {
  const grant = sent.id === undefined ? sent : letGo(state, sent, sent.id, nowMs);
  if (!grant) return undefined;
  amend(state, grant, { used: -grant.permits }, grant.takenAtMs, nowMs);
  const known = state.find(grant.policy, grant.client);
  if (!known) return void returnDrawn(state, grant, nowMs);
  const bucket = refill(known, nowMs);
  const undone = undo(state, bucket, grant, nowMs);
  if (undone === bucket) return undefined;
  state.put(undone);
  return undone;
}

/** One holder lets go of a grant that has an id. If it is then nobody's, this returns it as a pause may have left it. */
function letGo(state: KeyState, sent: Grant, id: string, nowMs: number): Grant | undefined {
  const known = findId(state, sent, id, nowMs);
  // If the id was settled, the permits have come back already. It may since have been used for another grant.
  if (!known || known.settledCost !== undefined || known.grant.serial !== sent.serial) return undefined;
  const holders = known.holders - 1;
  state.tables.ids.put({ ...known, holders, settledCost: holders === 0 ? 0 : undefined });
  return holders === 0 ? { ...known.grant, permits: sent.permits } : undefined;
}

/** Gives back `grant.permits` in the reverse of the order in which they were taken, so top-ups come first. */
export function undo(state: KeyState, bucket: Bucket, grant: Grant, nowMs: number): Bucket {
  const extra = returnDrawn(state, grant, nowMs);
  const rest = { ...grant, permits: grant.permits - extra };
  function undoIn(window: Bucket): Bucket {
    // A grant that waited may have drawn in an earlier window, so what top-ups paid for this one is the least that is left.
    const drawn = Math.max(permitsIn(window.topUps?.paid), window.drawn - extra);
    const own = extra > 0 ? { ...window, drawn } : window;
    // Top-ups have paid nothing for permits that are only set aside.
    const isTaken = holds(own, grant) && grant.dueAtMs <= timeOf(own.count);
    const [undrawn, paid] = undraw(state, own, isTaken ? rest.permits : 0, nowMs);
    return refunded(undrawn, { ...rest, permits: rest.permits - paid });
  }
  if (!isBeforeWindow(bucket, grant.takenAtMs)) return undoIn(bucket);
  const refundedToFormer = refunded(bucket, rest);
  if (!bucket.ended) return refundedToFormer;
  return correctEnded(refundedToFormer, grant.takenAtMs, (ended) => balanced(state, undoIn(ended), nowMs));
}

/** If the counts that had the grant are gone, the same bucket is returned. */
export const refunded = (bucket: Bucket, grant: Refund) =>
  refundEverywhere(withoutProvisional(bucket, grant), grant);

function withoutProvisional(bucket: Bucket, grant: Refund): Bucket {
  const index = bucket.provisional.findIndex(({ dueAtMs }) => dueAtMs === grant.dueAtMs);
  if (index === -1 || !holds(bucket, grant)) return bucket;
  return { ...bucket, provisional: bucket.provisional.toSpliced(index, 1) };
}

export const isBeforeWindow = ({ count }: Bucket, atMs: number) =>
  atMs < (windowOf(count)?.sinceMs ?? -Infinity);

/** Corrects the window that held `atMs`. One that has not been kept is taken to have been unused. */
export function correctEnded(bucket: Bucket, atMs: number, correct: (ended: Bucket) => Bucket): Bucket {
  const { policy, client, uid, count, ended = [] } = bucket;
  const known = ended.find((one) => !isBeforeWindow(one, atMs) && atMs <= timeOf(one.count));
  // After a change of period, the calendar's window may reach into the one that is being counted.
  const endMs = Math.min(windowAt(count.rate, atMs).endMs, windowOf(count)?.sinceMs ?? Infinity);
  const window = known ?? correctable(freshBucket(policy, client, uid, count.rate, endMs - 1));
  const all = [correct(window), ...ended.filter((one) => one !== known)];
  all.sort((a, b) => timeOf(b.count) - timeOf(a.count));
  return { ...bucket, ended: stillOpen(all, timeOf(count)) };
}
