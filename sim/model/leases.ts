import {
  type Bucket,
  charged,
  isForgettable,
  isHeld,
  type Lease,
  lateMsOf,
  leasesOut,
  refunded,
  windowOf,
  withCount,
} from "./bucket.ts";
import { longestMs, windowAt } from "./calendar.ts";
import { check } from "./checks.ts";
import type { Key } from "./key.ts";
import { capacityOf } from "./meters.ts";
import { type Check, hasSlots, type LeaseUpdate, type Renewal, type Reply, sum } from "./terms.ts";

/* The object's side of docs/leases.md. */

/** A lease is remembered for this long, after which no update of it can be on its way. */
const LEASE_KEPT_MS = 30_000;
/** What was unused of a fixed window's lease can be handed in for this long, as after an outage. */
const BILLED_LEASE_KEPT_MS = 15 * 60_000;
/** What is overdrawn need not be stored if it is back within this time. */
export const FLEETING_MS = 10_000;

/** Updates are taken in first, then the checks are decided, and only a grant brings a lease. */
export function checkWithLeases(
  key: Key,
  command: { checks?: Check[]; leaseUpdates?: LeaseUpdate[] },
  heard: Reply,
) {
  const { checks = [], leaseUpdates } = command;
  const renewals = leaseUpdates?.map((update) => takeIn(key, update));
  const { decisions } = check(key, { ...command, checks }, heard.decisions);
  const isRefused = decisions.some(({ reason }, index) => reason && !checks[index]?.shadow);
  return {
    decisions: command.checks && decisions,
    leaseStates: leaseUpdates?.map((update, index) =>
      allow(key, update, isRefused ? undefined : renewals?.[index]),
    ),
  };
}

const leaseOf = ({ leases }: Bucket, { leaseId: id }: LeaseUpdate): Lease =>
  leases.find((lease) => lease.id === id) ?? { id, overdrawn: 0, serial: 0, used: 0, endsAtMs: 0 };

function withLease(bucket: Bucket, lease: Lease): Bucket {
  const keptMs = lease.lent && windowOf(bucket) ? BILLED_LEASE_KEPT_MS : LEASE_KEPT_MS;
  const endsAtMs = Math.max(bucket.count.atMs, lease.lent?.dueAtMs ?? 0) + keptMs;
  return {
    ...bucket,
    leases: [...bucket.leases.filter(({ id }) => id !== lease.id), { ...lease, endsAtMs }],
  };
}

/** Charges what is new in a update, and takes back what it hands in. Returns its renewal, if that is the newest. */
function takeIn(key: Key, update: LeaseUpdate): Renewal | undefined {
  const { overdrawn = 0, counted = 0 } = update;
  let bucket = key.view(update);
  let lease = leaseOf(bucket, update);
  const { lent } = lease;
  const owed = Math.max(0, overdrawn - Math.max(counted, lease.overdrawn));
  const renewal = update.renewal && update.renewal.serial > lease.serial ? update.renewal : undefined;
  if (owed === 0 && !(lent && renewal)) return renewal;

  key.adopt(bucket, update);
  [bucket] = key.topUps.overspend(bucket, owed);
  lease = { ...lease, overdrawn: Math.max(overdrawn, lease.overdrawn) };
  if (lent && renewal) {
    const spent = Math.min(renewal.used - lease.used, lent.permits);
    const kept = Math.min(renewal.keep, lent.permits - spent);
    // What was used of a lease that is still set aside is charged now. One that has come due is charged already.
    const early = isHeld(bucket, lease) ? spent : 0;
    bucket = charged(refunded(bucket, { ...lent, permits: lent.permits - spent - kept + early }), early);
    if (spent > 0) {
      const byMs = Math.max(Math.min(key.nowMs, lent.dueAtMs) - lent.lentAtMs, lateMsOf(bucket));
      bucket = { ...bucket, lateness: { byMs, untilMs: key.nowMs + bucket.count.withoutSetAside.resetMs } };
    }
    lease = {
      ...lease,
      serial: renewal.serial,
      used: renewal.used,
      lent: kept > 0 ? { ...lent, permits: kept } : undefined,
    };
  } else if (isFleeting(key, bucket)) bucket = { ...bucket, fleeting: bucket.fleeting + owed };
  key.put(withLease(bucket, lease));
  return renewal;
}

function isFleeting({ nowMs }: Key, bucket: Bucket): boolean {
  const { rate } = bucket.count;
  const isLongWindow = rate.algorithm.endsWith("window") && longestMs(rate) > FLEETING_MS;
  return !isLongWindow && isForgettable(bucket, nowMs + FLEETING_MS);
}

function allow(key: Key, update: LeaseUpdate, renewal: Renewal | undefined) {
  const viewed = key.view(update);
  const { policy } = viewed;
  const { rate } = viewed.count;
  const isStopped = key.blockedMs(viewed, update.client) + key.pausedMs(policy) > 0;
  if (isStopped || rate.algorithm === "smooth" || hasSlots(rate) || key.topUps.balanceOf(policy) > 0)
    return { rate, isClosed: true, remaining: 0, resetMs: 0, lent: undefined };

  const { bucket = viewed, lent } = (renewal?.wanted && lend(viewed, leaseOf(viewed, update), renewal)) || {};
  if (lent) {
    key.adopt(viewed, update);
    key.put(bucket);
  }
  return {
    rate,
    isClosed: undefined,
    remaining: bucket.count.remaining,
    resetMs: bucket.count.resetMs,
    lent,
  };
}

function lend(bucket: Bucket, lease: Lease, { serial, used, wanted, least, spanMs, termMs }: Renewal) {
  const { rate, atMs } = bucket.count;
  const kept = lease.lent && lease.lent.dueAtMs > atMs ? lease.lent : undefined;
  const freed = kept ? refunded(bucket, kept) : bucket;
  const fewest = Math.max(least, kept?.permits ?? 0);
  const others = { ...bucket, leases: bucket.leases.filter(({ id }) => id !== lease.id) };
  const holders = others.leases.filter((other) => isHeld(bucket, other)).length + 1;
  // Half of the capacity is never lent.
  const lendable = capacityOf(rate) / 2;
  const windowEndMs = rate.algorithm === "fixed-window" ? windowAt(rate, atMs)[1] : Infinity;
  const usefulMs = rate.algorithm === "sliding-window" ? (rate.periodMs as number) / 2 : windowEndMs - atMs;
  const permits = Math.floor(
    Math.min(
      wanted * Math.min(1, usefulMs / spanMs),
      Math.max(fewest, lendable / holders),
      lendable - sum(leasesOut(others), (lent) => lent.permits),
      freed.count.remaining / 2,
    ),
  );
  const endMs = Math.min(atMs + termMs, windowEndMs - 1);
  if (permits < fewest || endMs <= atMs) return undefined;

  const [count, booking] = freed.count.book(permits, atMs, Math.max(endMs, kept?.dueAtMs ?? 0));
  const lent = { ...booking, lentAtMs: atMs };
  return {
    bucket: withLease(withCount(freed, count, permits), { ...lease, serial, used, lent }),
    lent: { permits, termMs: endMs - atMs },
  };
}
