import { algorithmOf, countsAlike } from "../algorithms/algorithms.ts";
import { hasSlots, isSameRate, type Rate } from "../algorithms/rate.ts";
import { inUse, remaining } from "../algorithms/room.ts";
import { book, convert, freshUsage, refund, type Timing } from "../algorithms/usage.ts";
import { MAX_FORMER_RATES } from "../bounds.ts";
import { type Bucket, type Count, type FormerCount, stillInUse } from "./bucket.ts";
import type { Grant } from "./protocol.ts";
import { permitsIn } from "./top-ups.ts";

/*
 * A rate that has been replaced may come back: old and new Workers alternate during a deploy, and a stored rate
 * ends. A count under another algorithm or period has forgotten what the first rate needs to know, so the first
 * rate's count is set aside until it has refilled. With a quota of 1,000 a month:
 *
 *     1,000 are spent               month: 1,000
 *     1 a minute is stored          minute: 1,000, carried over   set aside: month
 *     the minute ends, 1 is spent   minute: 1                     set aside: month, which has missed 1
 *     the stored rate ends          month: 1,001                  set aside: minute
 *
 * So one grant may stand in several counts, and its refund must reach them all.
 */

/** A count remembers this many of its sources, and of its takeovers. Beyond that, a refund falls short. */
const MAX_INHERITED = 8;

type Refund = Timing & Pick<Grant, "bucketUid">;

/** A refilled bucket under another rate. Its block stands, whatever the rate. */
export function changeRate(bucket: Bucket, rate: Rate, nowMs: number, newUid: () => number): Bucket {
  const { uid, usage, inherited, former } = bucket;
  if (isSameRate(usage.rate, rate)) return bucket;
  if (countsAlike(usage.rate, rate)) return { ...bucket, usage: convert(usage, rate) };

  // What top-ups paid belongs to its window. That may move, but it cannot become a window of another length.
  const isSameWindow = usage.rate.algorithm === rate.algorithm && usage.rate.periodMs === rate.periodMs;
  const [account, left] = isSameWindow ? [bucket.account, undefined] : [undefined, bucket.account];
  const resumed = former.find((count) => countsAlike(count.usage.rate, rate));
  const setAside = (count: Count): FormerCount[] =>
    stillInUse(
      [{ ...count, missed: 0, account: left }, ...former.filter((other) => other !== resumed)],
      nowMs,
    ).slice(0, MAX_FORMER_RATES);

  if (!resumed && usage.rate.algorithm === rate.algorithm) {
    // Grants name the count that made them, so the count that goes on keeps its uid, and the copy is set aside.
    const sources = [[uid, usage.rateChanges] as const, ...(inherited?.sources ?? [])].slice(
      0,
      MAX_INHERITED,
    );
    const copy = { uid: newUid(), usage, inherited: { takeovers: [], ...inherited, sources } };
    return { ...bucket, usage: convert(usage, rate), account, former: setAside(copy) };
  }
  return {
    ...bucket,
    ...(resumed ? resume(resumed, rate, inUse(usage)) : startFrom(bucket, rate, newUid(), nowMs)),
    drawn: Math.max(bucket.drawn, permitsIn(resumed?.account?.paid)),
    account: resumed?.account ?? account,
    provisional: [],
    former: setAside({ uid, usage, inherited }),
  };
}

/**
 * A count that comes back takes over the grants that it missed. Only those that the other rate still counts may put it
 * in debt, or a day at a far higher rate would lock the key out for years.
 */
function resume(count: FormerCount, rate: Rate, stillCounted: number): Count {
  const usage = isSameRate(count.usage.rate, rate) ? count.usage : convert(count.usage, rate);
  return takeOver({ ...count, usage }, Math.min(count.missed, Math.max(remaining(usage), stillCounted)));
}

/** A count under another algorithm starts with the permits that are in use. Slots and permits do not mix. */
function startFrom({ usage: before }: Bucket, rate: Rate, uid: number, nowMs: number): Count {
  const usage = freshUsage(rate, nowMs);
  // A window forgets debt within a period, whereas a far lower steady rate could take years to pay it off.
  const most = algorithmOf(rate).continuous ? remaining(usage) : Infinity;
  return takeOver(
    { uid, usage },
    hasSlots(rate) || hasSlots(before.rate) ? 0 : Math.min(inUse(before), most),
  );
}

function takeOver({ uid, usage, inherited }: Count, permits: number): Count {
  if (permits === 0) return { uid, usage, inherited };
  const [taken, timing] = book(usage, permits, usage.meter.atMs, usage.meter.atMs);
  const takeovers = [timing, ...(inherited?.takeovers ?? [])].slice(0, MAX_INHERITED);
  return { uid, usage: taken, inherited: { sources: [], ...inherited, takeovers } };
}

/** Whether a count has a grant just as it was made: it made it, or was copied since from the count that did. */
export function holds({ uid, inherited }: Count, { bucketUid, rateChanges }: Refund): boolean {
  return (
    uid === bucketUid ||
    (inherited?.sources.some(([source, changes]) => source === bucketUid && rateChanges <= changes) ?? false)
  );
}

/** Gives permits back to every count that has them. If none holds the grant, the same bucket is returned. */
export function refundEverywhere(bucket: Bucket, grant: Refund): Bucket {
  if (![bucket, ...bucket.former].some((count) => holds(count, grant))) return bucket;
  const former = bucket.former.map((count) => {
    const unmissed = holds(count, grant) ? 0 : Math.min(count.missed, grant.permits);
    const rest = { ...grant, permits: grant.permits - unmissed };
    return { ...refundTo(count, rest), missed: count.missed - unmissed };
  });
  return { ...refundTo(bucket, grant), former };
}

function refundTo<C extends Count>(count: C, grant: Refund): C {
  if (holds(count, grant)) return { ...count, usage: refund(count.usage, grant) };
  if (!count.inherited) return count;
  let { usage } = count;
  let owed = grant.permits;
  const takeovers = count.inherited.takeovers.map((takeover) => {
    const permits = Math.min(owed, takeover.permits);
    if (permits > 0) usage = refund(usage, { ...takeover, permits });
    owed -= permits;
    return { ...takeover, permits: takeover.permits - permits };
  });
  return { ...count, usage, inherited: { ...count.inherited, takeovers } };
}
