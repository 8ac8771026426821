import { algorithmOf, canLend } from "../algorithms/algorithms.ts";
import { remaining, resetMs } from "../algorithms/room.ts";
import { book, take, type Usage } from "../algorithms/usage.ts";
import { MAX_TABS_PER_BUCKET } from "../bounds.ts";
import { blockEndMs, pausedMs } from "./blocks.ts";
import { type Bucket, type Tab, withUsage } from "./bucket.ts";
import { decide } from "./check.ts";
import { overspend, refunded } from "./corrections.ts";
import type { KeyState } from "./key-state.ts";
import { awaitedPermits, isHeld, withLateness } from "./leased.ts";
import { makeRoom } from "./occupancy.ts";
import type { Allowance, Command, Renewal, Reply, Statement } from "./protocol.ts";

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
 * Statements give running totals, so one that is repeated, overtaken or lost is made good by any later one.
 */

/** A statement that is delayed or tried again comes within this time, as no work outlives its request for longer. */
const MAX_STATEMENT_DELAY_MS = 30_000;
/** A fixed window does not refill, so what was unused of its lease is worth waiting out an outage for. */
const MAX_HAND_IN_DELAY_MS = 15 * 60_000;

/** Takes in statements that came by themselves. */
export function reconcile(state: KeyState, command: Command<"reconcile">, nowMs: number): Reply<"reconcile"> {
  const { statements } = command;
  const renewals = statements.map((statement) => takeIn(state, statement, nowMs));
  return { allowances: statements.map((statement, at) => allow(state, statement, renewals[at], nowMs)) };
}

/** Decides checks after what their statements bring back, and before any new lease. A refusal gets no lease. */
export function decideWithTabs(state: KeyState, command: Command<"check">, nowMs: number): Reply<"check"> {
  const { statements, claims } = command;
  if (!statements) return decide(state, command, nowMs);
  const renewals = statements.map((statement) => takeIn(state, statement, nowMs));
  const { verdicts } = decide(state, command, nowMs);
  const isRefused = verdicts.some(({ reason }, at) => reason && !claims[at]?.shadow);
  const allowances = statements.map((statement, at) =>
    allow(state, statement, isRefused ? undefined : renewals[at], nowMs),
  );
  return { verdicts, allowances };
}

/** Charges what the isolate has granted since its last statement. Returns the renewal, unless that is out of date. */
function takeIn(state: KeyState, statement: Statement, nowMs: number): Renewal | undefined {
  const viewed = state.view(statement, nowMs);
  const known = tabOf(viewed, statement);
  const { overdrawn = 0, counted = 0 } = statement;
  const owed = Math.max(0, overdrawn - Math.max(counted, known.overdrawn));
  const renewal = (statement.renewal?.serial ?? 0) > known.serial ? statement.renewal : undefined;
  const returned = known.lease && renewal;
  if (owed === 0 && !returned) return renewal;

  makeRoom(state, [viewed], nowMs);
  state.adoptRate(viewed, statement);
  const tab = { ...known, overdrawn: Math.max(overdrawn, known.overdrawn) };
  const [charged] = overspend(state, viewed, owed);
  // Write-ahead credit may cover an overdraft. If a crash then loses the tab, a repeat can only be charged twice.
  if (returned) state.put(takeBack(charged, tab, returned));
  else if (charged.drawn > 0) state.put(withTab(charged, tab));
  else state.putGranted(withTab(charged, tab), owed);
  return renewal;
}

/** Cuts a lease down to what its isolate keeps, and charges what was used. */
function takeBack(bucket: Bucket, tab: Tab, { serial, used, keep }: Renewal): Bucket {
  const lease = tab.lease as NonNullable<Tab["lease"]>;
  const spent = Math.min(used - tab.used, lease.permits);
  const kept = Math.min(keep, lease.permits - spent);
  // A lease that has come due is charged already, and one from a former count will be. Only the rest goes back.
  const moved = isHeld(bucket, tab) ? spent : 0;
  const freed = refunded(bucket, { ...lease, permits: lease.permits - kept - spent + moved });
  const rest = kept > 0 ? { ...lease, permits: kept } : undefined;
  const charged = withUsage(freed, take(freed.usage, moved), moved);
  const heldMs = Math.min(bucket.usage.meter.atMs, lease.dueAtMs) - lease.lentAtMs;
  return withTab(spent > 0 ? withLateness(charged, heldMs) : charged, { ...tab, serial, used, lease: rest });
}

function allow(
  state: KeyState,
  statement: Statement,
  renewal: Renewal | undefined,
  nowMs: number,
): Allowance {
  let bucket = state.view(statement, nowMs);
  const { rate } = bucket.usage;
  const isStopped =
    blockEndMs(state, bucket, statement.client) > nowMs || pausedMs(state, bucket.policy, nowMs) > 0;
  // The rate in force may be a stored one, of an algorithm that cannot lend. And top-ups must not be spent while the
  // bucket's own permits lie in a lease.
  if (isStopped || !canLend(rate) || state.topUps.balanceOf(bucket.policy) > 0)
    return { rate, isClosed: true, remaining: 0, resetMs: 0 };

  const leased = renewal?.wanted ? lend(bucket, tabOf(bucket, statement), renewal) : undefined;
  if (leased) {
    makeRoom(state, [bucket], nowMs);
    state.adoptRate(bucket, statement);
    bucket = leased.bucket;
    state.put(bucket);
  }
  return {
    rate,
    remaining: remaining(bucket.usage),
    resetMs: resetMs(bucket.usage, nowMs),
    lease: leased?.lease,
  };
}

/** Puts a new lease in place of what the isolate has kept, if the bucket can spare one. */
function lend(bucket: Bucket, tab: Tab, renewal: Renewal) {
  const { serial, used, least, termMs } = renewal;
  const { rate, meter } = bucket.usage;
  // After a change of rate, the present count may have taken the lease over from the one that holds it.
  const kept = tab.lease && tab.lease.dueAtMs > meter.atMs ? tab.lease : undefined;
  const freed = kept ? refunded(bucket, kept) : bucket;
  const others = bucket.tabs.filter(({ id }) => id !== tab.id);
  const fewest = Math.max(least, kept?.permits ?? 0);
  const holders = others.filter((other) => isHeld(bucket, other)).length + 1;
  const lentElsewhere = awaitedPermits({ ...bucket, tabs: others });
  const permits = leaseSize(freed.usage, renewal, { holders, fewest, lentElsewhere });
  const endMs = Math.min(
    meter.atMs + termMs,
    algorithmOf(rate).lastMsOfCount?.(rate, meter.atMs) ?? Infinity,
  );
  if (permits < fewest || endMs <= meter.atMs || others.length >= MAX_TABS_PER_BUCKET) return undefined;

  // Until it has this answer, the isolate goes by the old term.
  const [usage, timing] = book(freed.usage, permits, meter.atMs, Math.max(endMs, kept?.dueAtMs ?? 0));
  const renewed = { ...tab, serial, used, lease: { ...timing, bucketUid: bucket.uid, lentAtMs: meter.atMs } };
  return {
    bucket: withTab(withUsage(freed, usage, permits), renewed),
    lease: { permits, termMs: endMs - meter.atMs },
  };
}

function leaseSize(
  usage: Usage,
  { wanted, spanMs }: Renewal,
  { holders, fewest, lentElsewhere }: { holders: number; fewest: number; lentElsewhere: number },
): number {
  const { rate, meter } = usage;
  const algorithm = algorithmOf(rate);
  const needed = wanted * Math.min(1, (algorithm.leaseSpanMs?.(rate, meter.atMs) ?? Infinity) / spanMs);
  // Lent permits may lie unused while another isolate asks, so half of the capacity is never lent.
  const lendable = algorithm.capacity(rate) / 2;
  const share = Math.max(fewest, lendable / holders);
  return Math.floor(Math.min(needed, share, lendable - lentElsewhere, remaining(usage) / 2));
}

function tabOf({ tabs }: Bucket, { tab: id }: Statement): Tab {
  return tabs.find((tab) => tab.id === id) ?? { id, overdrawn: 0, serial: 0, used: 0, endsAtMs: 0 };
}

/** A bucket that has no room for the tab goes without it. It holds no lease then, so a repeat only admits less. */
function withTab(bucket: Bucket, tab: Tab): Bucket {
  const others = bucket.tabs.filter(({ id }) => id !== tab.id);
  if (others.length >= MAX_TABS_PER_BUCKET) return bucket;
  const { rate, meter } = bucket.usage;
  const isBilled = tab.lease && rate.algorithm === "fixed-window";
  const keptMs = isBilled ? MAX_HAND_IN_DELAY_MS : MAX_STATEMENT_DELAY_MS;
  const endsAtMs = Math.max(meter.atMs, tab.lease?.dueAtMs ?? 0) + keptMs;
  return { ...bucket, tabs: [...others, { ...tab, endsAtMs }] };
}
