import { type Booking, Count } from "./count.ts";
import type { Lot } from "./lots.ts";
import { FixedWindow } from "./meters.ts";
import { type Rate, sum } from "./terms.ts";

const PROVISIONAL_MS = 120_000;
const MAX_ENDED_WINDOWS = 15;

/** What the object has heard from one isolate. */
export interface Lease {
  id: number;
  overdrawn: number;
  serial: number;
  used: number;
  lent?: Booking & { lentAtMs: number };
  endsAtMs: number;
}

/** What top-ups have paid for a fixed window, and what has been taken since with nothing to pay for it. */
export interface Account {
  paid: Lot[];
  debt: number;
  /** What they got back because the limit had room. */
  repaid?: number;
  /** The limit when they last got anything back, or paid it again. */
  limit?: number;
}

/** One policy's state for one key and client. It is immutable. */
export interface Bucket {
  policy: string;
  client: string;
  count: Count;
  /** What top-ups have paid for since the count was last full. */
  drawn: number;
  account?: Account;
  /** The bucket as it stood at the end of earlier windows, newest first. */
  ended: Bucket[];
  /** All that it has ever been asked for. */
  granted: number;
  /** Those of them that were overdrawn, and need not have been stored. */
  fleeting: number;
  /** What a client has been granted since an overall count took over its usage. */
  unmerged: number;
  lockout: { untilMs: number; scope: Rate["scope"] };
  provisional: Booking[];
  /** The counts of earlier rates, each with what has been granted since it was set aside. */
  former: { count: Count; missed: number; account?: Account }[];
  leases: Lease[];
  /** How late the permits of leases were charged, and until when that shows. */
  lateness?: { byMs: number; untilMs: number };
}

export function newBucket(policy: string, client: string, rate: Rate, nowMs: number): Bucket {
  return {
    policy,
    client,
    count: Count.full(rate, nowMs),
    drawn: 0,
    ended: [],
    granted: 0,
    fleeting: 0,
    unmerged: Infinity,
    lockout: { untilMs: 0, scope: rate.scope },
    provisional: [],
    former: [],
    leases: [],
  };
}

export const windowOf = ({ count: { meter } }: Bucket) => (meter instanceof FixedWindow ? meter : undefined);

/** An id lasts while its grant counts, from 15 minutes to 3 days. */
export const idLifeMs = (countsMs: number) => Math.min(Math.max(countsMs, 15 * 60_000), 3 * 86_400_000);

export function refilled(bucket: Bucket, nowMs: number): Bucket {
  const count = bucket.count.at(nowMs);
  const lastMs = (windowOf(bucket)?.endMs ?? Infinity) - 1;
  const hasEnded = nowMs > lastMs;
  const closed =
    hasEnded && bucket.account
      ? [{ ...bucket, count: bucket.count.at(lastMs).withoutQueue, ended: [], former: [], provisional: [] }]
      : [];
  return {
    ...bucket,
    count,
    drawn: bucket.drawn > 0 && !hasEnded && count.resetMs > 0 ? bucket.drawn : 0,
    account: hasEnded ? undefined : bucket.account,
    ended: stillOpen([...closed, ...bucket.ended], nowMs),
    provisional: bucket.provisional.filter(({ dueAtMs }) => nowMs < dueAtMs + PROVISIONAL_MS),
    former: bucket.former.map((one) => ({ ...one, count: one.count.at(nowMs) })).filter(isInUse),
    leases: bucket.leases.filter(({ endsAtMs }) => nowMs < endsAtMs),
  };
}

/** Whether an id of the window may still be settled. */
function isOpen(bucket: Bucket, nowMs: number): boolean {
  const window = bucket.account && windowOf(bucket);
  return window !== undefined && nowMs < window.endMs + idLifeMs(window.endMs - window.sinceMs);
}

/** Of ended windows a bucket keeps the last, and those that drew on top-ups. */
export const stillOpen = (ended: Bucket[], nowMs: number) =>
  ended
    .filter((one, index) => isOpen(one, nowMs) && (index === 0 || one.drawn > 0))
    .slice(0, MAX_ENDED_WINDOWS);

export const isInUse = ({ count }: { count: Count }) => count.resetMs > 0;

export function isIdle(bucket: Bucket, nowMs: number): boolean {
  const now = refilled(bucket, nowMs);
  return !isInUse(now) && now.former.length === 0 && bucket.lockout.untilMs <= nowMs;
}

export function isForgettable(bucket: Bucket, nowMs: number): boolean {
  const now = refilled(bucket, nowMs);
  return isIdle(now, nowMs) && !isOpen(now, nowMs) && now.ended.length === 0;
}

/** The bucket with a count that has granted `permits` more. */
export function withCount(bucket: Bucket, count: Count, permits: number): Bucket {
  const former = bucket.former.map((one) => ({ ...one, missed: Math.max(0, one.missed + permits) }));
  return {
    ...bucket,
    count,
    former,
    granted: bucket.granted + permits,
    unmerged: Math.max(0, bucket.unmerged + permits),
  };
}

export const charged = (bucket: Bucket, permits: number) =>
  withCount(bucket, bucket.count.take(permits), permits);

/** A refund reaches every count that has the grant. If none of them made it, the same bucket is returned. */
export function refunded(bucket: Bucket, grant: Booking): Bucket {
  if (![bucket, ...bucket.former].some(({ count }) => count.holds(grant))) return bucket;
  const former = bucket.former.map((one) => {
    const unmissed = one.count.holds(grant) ? 0 : Math.min(one.missed, grant.permits);
    const count = one.count.refundAny({ ...grant, permits: grant.permits - unmissed });
    return { ...one, count, missed: one.missed - unmissed };
  });
  return { ...confirmed(bucket, grant), count: bucket.count.refundAny(grant), former };
}

export function confirmed(bucket: Bucket, grant: Booking): Bucket {
  const own =
    bucket.count.holds(grant) && bucket.provisional.find(({ dueAtMs }) => dueAtMs === grant.dueAtMs);
  return { ...bucket, provisional: bucket.provisional.filter((one) => one !== own) };
}

export const isHeld = ({ count }: Bucket, { lent }: Lease) =>
  lent !== undefined && count.holds(lent) && lent.dueAtMs > count.atMs;

export const leasedOf = (bucket: Bucket) =>
  sum(bucket.leases, (lease) => (isHeld(bucket, lease) ? (lease.lent?.permits ?? 0) : 0));

/** The object learns within this time that a lease was handed in. */
export const HAND_IN_MS = 1000;

/** The leases that may yet come back unused. */
export const leasesOut = ({ leases, count }: Bucket) =>
  leases.flatMap(({ lent }) =>
    lent && count.holds(lent) && lent.dueAtMs + HAND_IN_MS > count.atMs ? [lent] : [],
  );

export const lateMsOf = ({ lateness, count }: Bucket) =>
  lateness && count.atMs < lateness.untilMs ? lateness.byMs : 0;
