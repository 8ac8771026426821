import {
  type Bucket,
  charged,
  isHeld,
  lateMsOf,
  leasesOut,
  refunded,
  type Tab,
  windowOf,
  withCount,
} from "./bucket.ts";
import { windowAt } from "./calendar.ts";
import { check } from "./checks.ts";
import type { Key } from "./key.ts";
import { capacityOf } from "./meters.ts";
import { type Check, hasSlots, type Renewal, type Reply, type Statement, sum } from "./terms.ts";

/* The object's side of docs/leases.md. */

/** A tab is remembered for this long, after which no statement of it can be on its way. */
const TAB_MS = 30_000;
/** What was unused of a fixed window's lease can be handed in for this long, as after an outage. */
const BILLED_TAB_MS = 15 * 60_000;

/** Statements are taken in first, then the checks are decided, and only a grant brings a lease. */
export function checkWithStatements(
  key: Key,
  command: { claims?: Check[]; statements?: Statement[] },
  heard: Reply,
) {
  const { claims = [], statements } = command;
  const renewals = statements?.map((statement) => takeIn(key, statement));
  const { verdicts } = check(key, { ...command, claims }, heard.verdicts);
  const isRefused = verdicts.some(({ reason }, index) => reason && !claims[index]?.shadow);
  return {
    verdicts: command.claims && verdicts,
    allowances: statements?.map((statement, index) =>
      allow(key, statement, isRefused ? undefined : renewals?.[index]),
    ),
  };
}

const tabOf = ({ tabs }: Bucket, { tab: id }: Statement): Tab =>
  tabs.find((tab) => tab.id === id) ?? { id, overdrawn: 0, serial: 0, used: 0, endsAtMs: 0 };

function withTab(bucket: Bucket, tab: Tab): Bucket {
  const keptMs = tab.lease && windowOf(bucket) ? BILLED_TAB_MS : TAB_MS;
  const endsAtMs = Math.max(bucket.count.atMs, tab.lease?.dueAtMs ?? 0) + keptMs;
  return { ...bucket, tabs: [...bucket.tabs.filter(({ id }) => id !== tab.id), { ...tab, endsAtMs }] };
}

/** Charges what is new in a statement, and takes back what it hands in. Returns its renewal, if that is the newest. */
function takeIn(key: Key, statement: Statement): Renewal | undefined {
  const { overdrawn = 0, counted = 0 } = statement;
  let bucket = key.view(statement);
  let tab = tabOf(bucket, statement);
  const { lease } = tab;
  const owed = Math.max(0, overdrawn - Math.max(counted, tab.overdrawn));
  const renewal = statement.renewal && statement.renewal.serial > tab.serial ? statement.renewal : undefined;
  if (owed === 0 && !(lease && renewal)) return renewal;

  key.adopt(bucket, statement);
  [bucket] = key.topUps.overspend(bucket, owed);
  tab = { ...tab, overdrawn: Math.max(overdrawn, tab.overdrawn) };
  if (lease && renewal) {
    const spent = Math.min(renewal.used - tab.used, lease.permits);
    const kept = Math.min(renewal.keep, lease.permits - spent);
    // What was used of a lease that is still set aside is charged now. One that has come due is charged already.
    const early = isHeld(bucket, tab) ? spent : 0;
    bucket = charged(refunded(bucket, { ...lease, permits: lease.permits - spent - kept + early }), early);
    if (spent > 0) {
      const byMs = Math.max(Math.min(key.nowMs, lease.dueAtMs) - lease.lentAtMs, lateMsOf(bucket));
      bucket = { ...bucket, lateness: { byMs, untilMs: key.nowMs + bucket.count.withoutSetAside.resetMs } };
    }
    tab = {
      ...tab,
      serial: renewal.serial,
      used: renewal.used,
      lease: kept > 0 ? { ...lease, permits: kept } : undefined,
    };
  }
  key.put(withTab(bucket, tab));
  return renewal;
}

function allow(key: Key, statement: Statement, renewal: Renewal | undefined) {
  const viewed = key.view(statement);
  const { policy } = viewed;
  const { rate } = viewed.count;
  const isStopped = key.blockedMs(viewed, statement.client) + key.pausedMs(policy) > 0;
  if (isStopped || rate.algorithm === "smooth" || hasSlots(rate) || key.topUps.balanceOf(policy) > 0)
    return { rate, isClosed: true, remaining: 0, resetMs: 0, lease: undefined };

  const { bucket = viewed, lease } =
    (renewal?.wanted && lend(viewed, tabOf(viewed, statement), renewal)) || {};
  if (lease) {
    key.adopt(viewed, statement);
    key.put(bucket);
  }
  return {
    rate,
    isClosed: undefined,
    remaining: bucket.count.remaining,
    resetMs: bucket.count.resetMs,
    lease,
  };
}

function lend(bucket: Bucket, tab: Tab, { serial, used, wanted, least, spanMs, termMs }: Renewal) {
  const { rate, atMs } = bucket.count;
  const kept = tab.lease && tab.lease.dueAtMs > atMs ? tab.lease : undefined;
  const freed = kept ? refunded(bucket, kept) : bucket;
  const fewest = Math.max(least, kept?.permits ?? 0);
  const others = { ...bucket, tabs: bucket.tabs.filter(({ id }) => id !== tab.id) };
  const holders = others.tabs.filter((other) => isHeld(bucket, other)).length + 1;
  // Half of the capacity is never lent.
  const lendable = capacityOf(rate) / 2;
  const windowEndMs = rate.algorithm === "fixed-window" ? windowAt(rate, atMs)[1] : Infinity;
  const usefulMs = rate.algorithm === "sliding-window" ? (rate.periodMs as number) / 2 : windowEndMs - atMs;
  const permits = Math.floor(
    Math.min(
      wanted * Math.min(1, usefulMs / spanMs),
      Math.max(fewest, lendable / holders),
      lendable - sum(leasesOut(others), (lease) => lease.permits),
      freed.count.remaining / 2,
    ),
  );
  const endMs = Math.min(atMs + termMs, windowEndMs - 1);
  if (permits < fewest || endMs <= atMs) return undefined;

  const [count, booking] = freed.count.book(permits, atMs, Math.max(endMs, kept?.dueAtMs ?? 0));
  const lease = { ...booking, lentAtMs: atMs };
  return {
    bucket: withTab(withCount(freed, count, permits), { ...tab, serial, used, lease }),
    lease: { permits, termMs: endMs - atMs },
  };
}
