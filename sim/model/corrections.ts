import {
  type Bucket,
  confirmed,
  isIdle,
  newBucket,
  refilled,
  refunded,
  stillOpen,
  windowOf,
  withCount,
} from "./bucket.ts";
import { windowAt } from "./calendar.ts";

import type { Grant, Key } from "./key.ts";
import { firstOf, type Lot, permitsIn } from "./lots.ts";
import { amountAt, SlidingWindow } from "./meters.ts";
import { ANYTHING, type BucketRef, Doubt, hasSlots, Rejection, type SentGrant } from "./terms.ts";
import { withAccount } from "./top-ups.ts";

/* What happens to grants after they were made, and to work that is paid for after it was done. */

export function handIn(key: Key, { refund, keep }: { refund: SentGrant[]; keep: SentGrant[] }) {
  for (const grant of keep.map((sent) => grantFor(key, sent))) {
    const bucket = key.find(grant.policy, grant.client);
    if (bucket) key.put(confirmed(bucket, grant));
  }
  const figures = refund.map((sent) => {
    const { policy, client } = grantFor(key, sent);
    const before = key.find(policy, client);
    const bucket = giveBack(key, sent);
    // An alarm may have dropped a bucket that was full.
    if (before && isIdle(before, key.nowMs)) return ANYTHING;
    return bucket?.count.queue.length === 0 ? key.figuresOf(bucket) : null;
  });
  return { figures };
}

function grantFor(key: Key, sent: SentGrant): Grant {
  const grant = key.grantOf(sent);
  if (!grant) throw new Doubt("a grant from before the model began to judge");
  return grant;
}

/** A grant with an id goes back only once every call that got it has let go. */
export function giveBack(key: Key, sent: SentGrant): Bucket | undefined {
  let grant = grantFor(key, sent);
  if (grant.id !== undefined) {
    const receipt = key.receiptOf(grant, grant.id);
    if (receipt?.first !== grant || receipt.settledCost !== undefined || --receipt.holders > 0)
      return undefined;
    receipt.settledCost = 0;
    grant = receipt.grant;
  }
  const known = key.find(grant.policy, grant.client);
  if (!known) return void returnToTopUps(key, grant, sent.permits);
  const bucket = refilled(known, key.nowMs);
  const corrected = undone(key, bucket, grant, sent.permits);
  if (corrected === bucket) return undefined;
  key.put(corrected);
  return corrected;
}

function returnToTopUps(key: Key, { policy, drawn }: Grant, permits: number): number {
  const lots = firstOf(drawn.toReversed(), permits);
  if (lots.length > 0) key.topUps.add(policy, lots, key.nowMs);
  return permitsIn(lots);
}

/** A refund goes to the top-ups that paid for the grant, before the policy's own permits. */
function undone(key: Key, bucket: Bucket, grant: Grant, permits: number): Bucket {
  const extra = returnToTopUps(key, grant, permits);
  const rest = { ...grant, permits: permits - extra };
  function undoneIn(window: Bucket): Bucket {
    const own =
      extra > 0
        ? { ...window, drawn: Math.max(permitsIn(window.account?.paid ?? []), window.drawn - extra) }
        : window;
    const isTaken = own.count.holds(grant) && grant.dueAtMs <= own.count.atMs;
    const [unpaid, paid] = key.topUps.unpay(own, isTaken ? rest.permits : 0, key.nowMs);
    return refunded(unpaid, { ...rest, permits: rest.permits - paid });
  }
  if (!isBeforeWindow(bucket, grant.takenAtMs)) return undoneIn(bucket);
  if (bucket.ended.length === 0) return refunded(bucket, rest);
  return correctEnded(refunded(bucket, rest), grant.takenAtMs, (ended) =>
    key.topUps.repay(undoneIn(ended), key.nowMs),
  );
}

const isBeforeWindow = (bucket: Bucket, atMs: number) => atMs < (windowOf(bucket)?.sinceMs ?? -Infinity);

/** Work belongs to the window in which it was granted, even if that has ended. */
function overspentAt(key: Key, bucket: Bucket, permits: number, atMs: number): [Bucket, Lot[]] {
  const overspend = (window: Bucket) => key.topUps.overspend(window, permits);
  if (!isBeforeWindow(bucket, atMs)) return overspend(bucket);
  const corrected = correctEnded(bucket, atMs, (ended) => overspend(ended)[0]);
  return [withCount(corrected, bucket.count, permits), []];
}

function correctEnded(bucket: Bucket, atMs: number, correct: (ended: Bucket) => Bucket): Bucket {
  const { policy, client, count, ended } = bucket;
  const known = ended.find((one) => !isBeforeWindow(one, atMs) && atMs <= one.count.atMs);
  const endMs = Math.min(windowAt(count.rate, atMs)[1], windowOf(bucket)?.sinceMs ?? Infinity);
  const window = known ?? withAccount(newBucket(policy, client, count.rate, endMs - 1));
  const all = [correct(window), ...ended.filter((one) => one !== known)];
  return {
    ...bucket,
    ended: stillOpen(
      all.sort((a, b) => b.count.atMs - a.count.atMs),
      count.atMs,
    ),
  };
}

export function settle(
  key: Key,
  command: BucketRef & { id: string; cost: number; unlessRepeated?: boolean },
) {
  const { id, cost, unlessRepeated } = command;
  const bucket = key.view(command);
  const receipt = key.receiptOf(bucket, id);
  const unsettled = { settled: false, remaining: key.figuresOf(bucket).remaining };
  if (!receipt?.holders && windowOf(bucket))
    remember(key, bucket, id, 0, { settledCost: 0, earlyCost: cost });
  if (!receipt || receipt.settledCost !== undefined) return unsettled;
  if (unlessRepeated && receipt.holders > 1) {
    receipt.holders--;
    return unsettled;
  }
  // If the scope changed between two tries, each has a grant, and nobody can tell whose this one is.
  const other = key.receiptOf(
    { policy: bucket.policy, client: bucket.client ? "" : (command.client ?? "") },
    id,
  );
  if (unlessRepeated && other && other !== receipt && other.settledCost === undefined) return unsettled;

  const excess = cost - receipt.grant.permits;
  if (excess !== 0 && cost > 0 && hasSlots(bucket.count.rate)) throw new Rejection(400);
  let corrected = bucket;
  if (excess > 0) [corrected] = overspentAt(key, bucket, excess, receipt.grant.takenAtMs);
  if (excess < 0) corrected = undone(key, bucket, receipt.grant, -excess);
  if (corrected !== bucket) {
    key.adopt(bucket, command);
    key.put(corrected);
  }
  Object.assign(receipt, { settledCost: cost, settledAtMs: key.nowMs });
  return { settled: true, remaining: key.figuresOf(corrected).remaining };
}

/** The grant that a call repeats, if its id stands for one that still holds permits. */
export function repeated(key: Key, bucket: Bucket, { id, cost }: { id?: string; cost: number }) {
  const receipt = key.receiptOf(bucket, id);
  if (!receipt || receipt.settledCost === 0) return undefined;
  if (hasSlots(bucket.count.rate) && receipt.grant.permits === 0)
    throw new Doubt("an id that stands for no slot");
  if (hasSlots(bucket.count.rate) && !isSlotHeld(bucket, receipt.grant)) return undefined;
  if (receipt.grant.permits !== cost) throw new Rejection(409);
  return receipt;
}

/** `atMs` is when the work was granted, if that was in an outage. */
export function charge(key: Key, command: BucketRef & { id?: string; cost: number; atMs?: number }) {
  const { id, atMs = Infinity } = command;
  const viewed = key.view(command);
  if (hasSlots(viewed.count.rate)) throw new Rejection(400);
  const granted = { reason: undefined, retryAfterMs: 0, waitMs: 0 };
  const earlier = repeated(key, viewed, command);
  if (earlier && earlier.settledCost === undefined) earlier.holders++;
  if (earlier) return { ...key.figuresOf(viewed), ...granted, replayed: true };

  key.adopt(viewed, command);
  const { earlyCost, settledAtMs = -Infinity } = (atMs < Infinity && key.receiptOf(viewed, id)) || {};
  const settledCost = earlyCost ?? (atMs <= settledAtMs ? 0 : undefined);
  const cost = settledCost ?? command.cost;
  const [bucket, drawn] = overspentAt(key, id === undefined ? viewed : withAccount(viewed), cost, atMs);
  if (cost > 0) key.put(bucket);
  if (id !== undefined && settledCost !== 0)
    remember(key, bucket, id, command.cost, { settledCost, drawn, atMs });
  return { ...key.figuresOf(bucket), ...granted, replayed: undefined };
}

/** Remembers the id of work that is done already. */
function remember(
  key: Key,
  bucket: Bucket,
  id: string,
  permits: number,
  {
    drawn = [],
    atMs = Infinity,
    ...settled
  }: { drawn?: Lot[]; atMs?: number; settledCost?: number; earlyCost?: number },
): void {
  const { policy, client, count } = bucket;
  const takenAtMs = isBeforeWindow(bucket, atMs) ? atMs : key.nowMs;
  const [, booking] = count.book(0, key.nowMs, key.nowMs);
  const grant = {
    ...booking,
    permits,
    takenAtMs,
    dueAtMs: takenAtMs,
    policy,
    client,
    id,
    drawn,
    own: permits,
  };
  key.remember({ grant, first: grant, usedAtMs: key.nowMs, holders: 1, ...settled }, count);
}

export function isSlotHeld({ count }: Bucket, grant: Grant): boolean {
  const { meter, queue, atMs } = count;
  const held = grant.dueAtMs > atMs ? queue : meter instanceof SlidingWindow ? meter.grants : [];
  return count.holds(grant) && amountAt(held, grant.dueAtMs) >= grant.permits;
}

/** Releases a slot, or renews it. One that has run out is neither. */
export function tendSlot(key: Key, command: BucketRef & { op: string; id: string }) {
  const bucket = key.view(command);
  if (!hasSlots(bucket.count.rate)) throw new Rejection(400);
  const receipt = key.receiptOf(bucket, command.id);
  if (!receipt || receipt.settledCost !== undefined || !isSlotHeld(bucket, receipt.grant))
    return { wasHeld: false, remaining: bucket.count.remaining };

  const { grant } = receipt;
  const freed = bucket.count.refund(grant);
  if (command.op === "endSlot") {
    key.put(refunded(bucket, grant));
    receipt.settledCost = 0;
    return { wasHeld: true, remaining: freed.remaining };
  }
  const [count, booking] = freed.book(grant.permits, key.nowMs, grant.dueAtMs);
  key.put({ ...bucket, count });
  key.remember({ ...receipt, grant: { ...grant, ...booking } }, count);
  return { wasHeld: true, remaining: count.remaining };
}
