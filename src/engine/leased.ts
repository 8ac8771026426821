import { resetMs } from "../algorithms/room.ts";
import { refund, type Usage, withoutSetAside } from "../algorithms/usage.ts";
import type { Bucket, Lease } from "./bucket.ts";
import { holds } from "./rate-change.ts";

/* What a bucket's leases mean for the checks that it decides beside them. tabs.ts lends and takes back. */

/** A lease is handed in as its term ends, which the object learns within about this time. */
const HAND_IN_MS = 1000;

/** Whether a lease's lease is set aside in the bucket's present count. */
export function isHeld(bucket: Bucket, { lent }: Lease): boolean {
  return lent !== undefined && holds(bucket, lent) && lent.dueAtMs > bucket.usage.meter.atMs;
}

export function leasedPermits(bucket: Bucket): number {
  return bucket.leases.reduce(
    (sum, lease) => sum + (isHeld(bucket, lease) ? (lease.lent?.permits ?? 0) : 0),
    0,
  );
}

/** The leases that may yet come back unused. */
function awaited(bucket: Bucket) {
  return bucket.leases.flatMap(({ lent }) =>
    lent && holds(bucket, lent) && lent.dueAtMs + HAND_IN_MS > bucket.usage.meter.atMs ? [lent] : [],
  );
}

export function awaitedPermits(bucket: Bucket): number {
  return awaited(bucket).reduce((sum, { permits }) => sum + permits, 0);
}

/** When the first of those will have been handed in, or `Infinity`. */
export function firstHandInMs(bucket: Bucket): number {
  return Math.min(...awaited(bucket).map(({ dueAtMs }) => dueAtMs + HAND_IN_MS));
}

/** The bucket's `usage` as it would be with nothing set aside, and with every lease handed in unused. */
export function withoutLeases(bucket: Bucket, usage: Usage): Usage {
  const due = awaited(bucket).filter(({ dueAtMs }) => dueAtMs <= usage.meter.atMs);
  return withoutSetAside(due.reduce(refund, usage));
}

/**
 * Notes that permits were charged up to `byMs` after they were used. They come back that much later than the caller
 * could expect, for as long as the bucket takes to refill.
 */
export function withLateness(bucket: Bucket, byMs: number): Bucket {
  const nowMs = bucket.usage.meter.atMs;
  const untilMs = nowMs + resetMs(withoutSetAside(bucket.usage), nowMs);
  return { ...bucket, lateness: { byMs: Math.max(byMs, lateMs(bucket)), untilMs } };
}

/** A wait of up to this long may be due only to permits that were charged late. */
export function lateMs({ lateness, usage }: Bucket): number {
  return lateness && usage.meter.atMs < lateness.untilMs ? lateness.byMs : 0;
}
