import { algorithmOf, canLend } from "../algorithms/algorithms.ts";
import { remaining, resetMs } from "../algorithms/availability.ts";
import { book, type Count, timeOf, windowOf } from "../algorithms/count.ts";
import { MAX_LEASES_PER_BUCKET } from "../bounds.ts";
import { type Bucket, copyOf, type Lease, spend, withCount } from "./bucket.ts";
import { decideChecks } from "./check.ts";
import { blockEndMs, pauseLeftMs } from "./decision.ts";
import { isSoonForgotten, makeRoom } from "./forget.ts";
import type { KeyState } from "./key-state.ts";
import { awaited, isHeld, withLateness } from "./leased.ts";
import type { Command, LeaseState, LeaseUpdate, Renewal } from "./protocol.ts";
import { refunded } from "./refunds.ts";
import { overspend } from "./top-ups.ts";

/*
 * The object's side of leases and overdrafts.
 *
 * A lease is a reservation that is due at the end of its term. Like any permits that are set aside, it does not refill
 * before then, and the rest of the bucket can be granted beside it. If the isolate is never heard of again, it simply
 * comes due. With a bucket of 100 and a term of 10 s:
 *
 *      0 s   a lease of 40                                   free: 60   set aside: 40, due at 10 s
 *      4 s   renewed: 25 were used, and are charged now      free: 38   set aside: 37, due at 14 s
 *     14 s   the lease comes due, and all 37 are charged     free: 38   and what has refilled since 4 s
 *     14 s   it is handed in with 7 used, and 30 go back     free: 68   and the same
 *
 * Updates give running totals, so one that is repeated, overtaken or lost is made good by any later one.
 */

/** An update that is delayed or tried again comes within this time, as no work outlives its request for longer. */
const MAX_UPDATE_DELAY_MS = 30_000;
/** A fixed window does not refill, so what was unused of its lease is worth waiting out an outage for. */
const MAX_HAND_IN_DELAY_MS = 15 * 60_000;

/** Takes in updates that came by themselves. */
export function updateLeases(state: KeyState, { leaseUpdates }: Command<"updateLeases">, nowMs: number) {
  const renewals = leaseUpdates.map((update) => takeIn(state, update, nowMs));
  return { leaseStates: leaseUpdates.map((update, at) => answer(state, update, renewals[at], nowMs)) };
}

/** Decides checks after what their updates bring back, and before any new lease. A refusal gets no lease. */
export function decideWithLeases(state: KeyState, command: Command<"check">, nowMs: number) {
  const { leaseUpdates = [], checks } = command;
  const renewals = leaseUpdates.map((update) => takeIn(state, update, nowMs));
  const { decisions } = decideChecks(state, command, nowMs);
  const isRefused = decisions.some(({ reason }, at) => reason && !checks[at]?.shadow);
  const leaseStates = leaseUpdates.map((update, at) =>
    answer(state, update, isRefused ? undefined : renewals[at], nowMs),
  );
  return { decisions, leaseStates };
}

/** Charges what the isolate has granted since its last update. Returns the renewal, unless that is out of date. */
function takeIn(state: KeyState, update: LeaseUpdate, nowMs: number): Renewal | undefined {
  const viewed = state.view(update, nowMs);
  const known = leaseOf(viewed, update);
  const { overdrawn = 0, counted = 0 } = update;
  const owed = Math.max(0, overdrawn - Math.max(counted, known.overdrawn));
  const renewal = (update.renewal?.serial ?? 0) > known.serial ? update.renewal : undefined;
  const returned = known.lent && renewal;
  if (owed === 0 && !returned) return renewal;

  makeRoom(state, [viewed], nowMs);
  state.adoptRate(viewed, update);
  const { id, serial, used, lent, endsAtMs } = known;
  const lease = { id, overdrawn: Math.max(overdrawn, known.overdrawn), serial, used, lent, endsAtMs };
  const hasTopUps = viewed.topUps || state.topUpsLeft(viewed.policy) > 0;
  const charged = hasTopUps ? overspend(state, viewed, owed)[0] : spend(viewed, owed);
  // An overdraft may go unwritten, or be covered by credit. If the lease is then lost, a repeat can only be charged twice.
  if (returned) state.put(takeBack(charged, lease, returned));
  else if (charged.drawn > 0) state.put(withLease(charged, lease));
  else if (isSoonForgotten(state, charged, nowMs)) state.restore(withLease(charged, lease));
  else state.putGranted(withLease(charged, lease), owed);
  return renewal;
}

/** Cuts a lease down to what its isolate keeps, and charges what was used. */
function takeBack(bucket: Bucket, lease: Lease, { serial, used, keep }: Renewal): Bucket {
  const lent = lease.lent as NonNullable<Lease["lent"]>;
  const spent = Math.min(used - lease.used, lent.permits);
  const kept = Math.min(keep, lent.permits - spent);
  // A lease that has come due is charged already, and one from a former count will be. Only the rest goes back.
  const moved = isHeld(bucket, lease) ? spent : 0;
  const freed = refunded(bucket, { ...lent, permits: lent.permits - kept - spent + moved });
  const rest = kept > 0 ? { ...lent, permits: kept } : undefined;
  const charged = spend(freed, moved);
  const heldMs = Math.min(timeOf(bucket.count), lent.dueAtMs) - lent.lentAtMs;
  const late = spent > 0 ? withLateness(charged, heldMs) : charged;
  return withLease(late, { ...lease, serial, used, lent: rest });
}

function answer(
  state: KeyState,
  update: LeaseUpdate,
  renewal: Renewal | undefined,
  nowMs: number,
): LeaseState {
  let bucket = state.view(update, nowMs);
  const { rate } = bucket.count;
  const isStopped =
    blockEndMs(state, bucket, update.client) > nowMs || pauseLeftMs(state, bucket.policy, nowMs) > 0;
  // The rate in force may be a stored one, of an algorithm that cannot lend. And top-ups must not be spent while the
  // bucket's own permits lie in a lease.
  if (isStopped || !canLend(rate) || state.topUpsLeft(bucket.policy) > 0)
    return { rate, isClosed: true, remaining: 0, resetMs: 0 };

  const leased = renewal?.wanted ? lend(bucket, leaseOf(bucket, update), renewal) : undefined;
  if (leased) {
    makeRoom(state, [bucket], nowMs);
    state.adoptRate(bucket, update);
    bucket = leased.bucket;
    state.put(bucket);
  }
  const { count } = bucket;
  return { rate, remaining: remaining(count), resetMs: resetMs(count, nowMs), lent: leased?.lent };
}

/** Puts a new lease in place of what the isolate has kept, if the bucket can spare one. */
function lend(bucket: Bucket, lease: Lease, renewal: Renewal) {
  const { serial, used, least, termMs } = renewal;
  const atMs = timeOf(bucket.count);
  // After a change of rate, the present count may have taken the lease over from the one that holds it.
  const kept = lease.lent && lease.lent.dueAtMs > atMs ? lease.lent : undefined;
  const freed = kept ? refunded(bucket, kept) : bucket;
  const others = bucket.leases.filter(({ id }) => id !== lease.id);
  const fewest = Math.max(least, kept?.permits ?? 0);
  const holders = others.filter((other) => isHeld(bucket, other)).length + 1;
  const lentElsewhere = awaited(bucket, others).reduce((sum, { permits }) => sum + permits, 0);
  const permits = leaseSize(freed.count, renewal, { holders, fewest, lentElsewhere });
  const endMs = Math.min(atMs + termMs, (windowOf(bucket.count)?.endMs ?? Infinity) - 1);
  if (permits < fewest || endMs <= atMs || others.length >= MAX_LEASES_PER_BUCKET) return undefined;

  // Until it has this answer, the isolate goes by the old term.
  const [count, timing] = book(freed.count, permits, atMs, Math.max(endMs, kept?.dueAtMs ?? 0));
  const renewed = { ...lease, serial, used, lent: { ...timing, bucketUid: bucket.uid, lentAtMs: atMs } };
  return {
    bucket: withLease(withCount(freed, count, permits), renewed),
    lent: { permits, termMs: endMs - atMs },
  };
}

function leaseSize(
  count: Count,
  { wanted, spanMs }: Renewal,
  { holders, fewest, lentElsewhere }: { holders: number; fewest: number; lentElsewhere: number },
): number {
  const { rate } = count;
  const algorithm = algorithmOf(rate);
  const needed = wanted * Math.min(1, (algorithm.leaseSpanMs?.(rate, timeOf(count)) ?? Infinity) / spanMs);
  // Lent permits may lie unused while another isolate asks, so half of the capacity is never lent.
  const lendable = algorithm.capacity(rate) / 2;
  const share = Math.max(fewest, lendable / holders);
  return Math.floor(Math.min(needed, share, lendable - lentElsewhere, remaining(count) / 2));
}

function leaseOf({ leases }: Bucket, { leaseId: id }: LeaseUpdate): Lease {
  return leases.find((lease) => lease.id === id) ?? { id, overdrawn: 0, serial: 0, used: 0, endsAtMs: 0 };
}

/** A bucket that has no room for the lease goes without it. Nothing is lent to it then, so a repeat only admits less. */
function withLease(bucket: Bucket, lease: Lease): Bucket {
  const { id, overdrawn, serial, used, lent } = lease;
  const at = bucket.leases.findIndex((other) => other.id === id);
  const others = at < 0 ? bucket.leases : bucket.leases.toSpliced(at, 1);
  if (others.length >= MAX_LEASES_PER_BUCKET) return bucket;
  const isBilled = lent && windowOf(bucket.count);
  const keptMs = isBilled ? MAX_HAND_IN_DELAY_MS : MAX_UPDATE_DELAY_MS;
  const endsAtMs = Math.max(timeOf(bucket.count), lent?.dueAtMs ?? 0) + keptMs;
  const next = copyOf(bucket);
  const kept = { id, overdrawn, serial, used, lent, endsAtMs };
  next.leases = others.length === 0 ? [kept] : [...others, kept];
  return next;
}
