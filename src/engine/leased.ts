import { resetMs, waitMs } from "../algorithms/availability.ts";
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

/** What is lent and may yet come back unused. */
export function awaited(bucket: Bucket, leases = bucket.leases) {
  return leases.flatMap(({ lent }) =>
    lent && holds(bucket, lent) && lent.dueAtMs + HAND_IN_MS > timeOf(bucket.count) ? [lent] : [],
  );
}

/** The wait if the leases came back unused. A wait of an hour would be wrong for permits that are back in seconds. */
export function waitForLeasesMs(bucket: Bucket, permits: number, nowMs: number): number {
  const handInMs = Math.min(...awaited(bucket).map(({ dueAtMs }) => dueAtMs + HAND_IN_MS)) - nowMs;
  if (handInMs === Infinity) return Infinity;
  return Math.max(handInMs, waitMs(withoutLeases(bucket, bucket.count), permits, nowMs));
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
