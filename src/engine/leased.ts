import { resetMs } from "../algorithms/availability.ts";
import { type Count, refund, timeOf, withoutSetAside } from "../algorithms/count.ts";
import type { Bucket, Lease } from "./bucket.ts";
import { holds } from "./rate-change.ts";

/* What a bucket's leases mean for the checks that it decides beside them. leases.ts lends and takes back. */

/** A lease is handed in as its term ends, which the object learns within about this time. */
const HAND_IN_MS = 1000;

/** Whether what a lease was lent is set aside in the bucket's present count. */
export function isHeld(bucket: Bucket, { lent }: Lease): boolean {
  return lent !== undefined && holds(bucket, lent) && lent.dueAtMs > timeOf(bucket.count);
}

export function leasedPermits(bucket: Bucket): number {
  const held = bucket.leases.filter((lease) => isHeld(bucket, lease));
  return held.reduce((sum, { lent }) => sum + (lent?.permits ?? 0), 0);
}

/** The leases that may yet come back unused. */
function awaited(bucket: Bucket) {
  return bucket.leases.flatMap(({ lent }) =>
    lent && holds(bucket, lent) && lent.dueAtMs + HAND_IN_MS > timeOf(bucket.count) ? [lent] : [],
  );
}

export function awaitedPermits(bucket: Bucket): number {
  return awaited(bucket).reduce((sum, { permits }) => sum + permits, 0);
}

/** When the first of those will have been handed in, or `Infinity`. */
export function firstHandInMs(bucket: Bucket): number {
  return Math.min(...awaited(bucket).map(({ dueAtMs }) => dueAtMs + HAND_IN_MS));
}

/** The bucket's `count` as it would be with nothing set aside, and with every lease handed in unused. */
export function withoutLeases(bucket: Bucket, count: Count): Count {
  const due = awaited(bucket).filter(({ dueAtMs }) => dueAtMs <= timeOf(count));
  return withoutSetAside(due.reduce(refund, count));
}

/**
 * Notes that permits were charged up to `byMs` after they were used. They come back that much later than the caller
 * could expect, for as long as the bucket takes to refill.
 */
export function withLateness(bucket: Bucket, byMs: number): Bucket {
  const nowMs = timeOf(bucket.count);
  const untilMs = nowMs + resetMs(withoutSetAside(bucket.count), nowMs);
  return { ...bucket, lateness: { byMs: Math.max(byMs, lateMs(bucket)), untilMs } };
}

/** A wait of up to this long may be due only to permits that were charged late. */
export function lateMs({ lateness, count }: Bucket): number {
  return lateness && timeOf(count) < lateness.untilMs ? lateness.byMs : 0;
}
