import { algorithmOf, countsAlike } from "../algorithms/algorithms.ts";
import { inUse, remaining } from "../algorithms/availability.ts";
import { book, convert, freshCount, refund, type Timing, timeOf } from "../algorithms/count.ts";
import { hasSlots, isSameRate, type Rate } from "../algorithms/rate.ts";
import { MAX_FORMER_RATES } from "../bounds.ts";
import { type Bucket, type FormerCount, type NamedCount, stillInUse } from "./bucket.ts";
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

export type Refund = Timing & { bucketUid: number };

/** A refilled bucket under another rate. Its block stands, whatever the rate. */
export function changeRate(bucket: Bucket, rate: Rate, nowMs: number, newUid: () => number): Bucket {
  const { uid, count, inherited, former } = bucket;
  if (countsAlike(count.rate, rate)) return { ...bucket, count: convert(count, rate) };

  // What top-ups paid belongs to its window. That may move, but it cannot become a window of another length.
  const isSameWindow = count.rate.algorithm === rate.algorithm && count.rate.periodMs === rate.periodMs;
  const [topUps, left] = isSameWindow ? [bucket.topUps, undefined] : [undefined, bucket.topUps];
  const resumed = former.find((one) => countsAlike(one.count.rate, rate));
  const others = former.filter((one) => one !== resumed);
  const setAside = (named: NamedCount) =>
    stillInUse([{ ...named, missed: 0, topUps: left }, ...others], nowMs).slice(0, MAX_FORMER_RATES);

  if (!resumed && count.rate.algorithm === rate.algorithm) {
    // Grants name the count that made them, so the count that goes on keeps its uid, and the copy is set aside.
    const sources = withNewest([uid, count.rateChanges] as const, inherited?.sources);
    const copy = { uid: newUid(), count, inherited: { takeovers: [], ...inherited, sources } };
    return { ...bucket, count: convert(count, rate), topUps, former: setAside(copy) };
  }
  return {
    ...bucket,
    ...(resumed ? resume(resumed, rate, inUse(count)) : startFrom(bucket, rate, newUid(), nowMs)),
    drawn: Math.max(bucket.drawn, permitsIn(resumed?.topUps?.paid)),
    topUps: resumed?.topUps ?? topUps,
    provisional: [],
    former: setAside({ uid, count, inherited }),
  };
}

const withNewest = <Item>(item: Item, items: readonly Item[] = []) =>
  [item, ...items].slice(0, MAX_INHERITED);

/**
 * A count that comes back takes over the grants that it missed. Only those that the other rate still counts may put it
 * in debt, or a day at a far higher rate would lock the key out for years.
 */
function resume(former: FormerCount, rate: Rate, stillCounted: number): NamedCount {
  const count = isSameRate(former.count.rate, rate) ? former.count : convert(former.count, rate);
  return takeOver({ ...former, count }, Math.min(former.missed, Math.max(remaining(count), stillCounted)));
}

/** A count under another algorithm starts with the permits that are in use. Slots and permits do not mix. */
function startFrom({ count: before }: Bucket, rate: Rate, uid: number, nowMs: number): NamedCount {
  const count = freshCount(rate, nowMs);
  // A window forgets debt within a period, whereas a far lower steady rate could take years to pay it off.
  const most = algorithmOf(rate).continuous ? remaining(count) : Infinity;
  const permits = hasSlots(rate) || hasSlots(before.rate) ? 0 : Math.min(inUse(before), most);
  return takeOver({ uid, count }, permits);
}

function takeOver({ uid, count, inherited }: NamedCount, permits: number): NamedCount {
  if (permits === 0) return { uid, count, inherited };
  const [taken, timing] = book(count, permits, timeOf(count), timeOf(count));
  const takeovers = withNewest(timing, inherited?.takeovers);
  return { uid, count: taken, inherited: { sources: [], ...inherited, takeovers } };
}

/** Whether a count has a grant just as it was made: it made it, or was copied since from the count that did. */
export function holds({ uid, inherited }: NamedCount, { bucketUid, rateChanges }: Refund): boolean {
  if (uid === bucketUid) return true;
  return (
    inherited?.sources.some(([source, changes]) => source === bucketUid && rateChanges <= changes) ?? false
  );
}

/** Gives permits back to every count that has them. If none holds the grant, the same bucket is returned. */
export function refundEverywhere(bucket: Bucket, grant: Refund): Bucket {
  if (![bucket, ...bucket.former].some((one) => holds(one, grant))) return bucket;
  const former = bucket.former.map((one) => {
    const unmissed = holds(one, grant) ? 0 : Math.min(one.missed, grant.permits);
    return {
      ...refundTo(one, { ...grant, permits: grant.permits - unmissed }),
      missed: one.missed - unmissed,
    };
  });
  return { ...refundTo(bucket, grant), former };
}

function refundTo<Named extends NamedCount>(named: Named, grant: Refund): Named {
  let { count, inherited } = named;
  if (holds(named, grant)) return { ...named, count: refund(count, grant) };
  if (!inherited) return named;
  let owed = grant.permits;
  const takeovers = inherited.takeovers.map((takeover) => {
    const permits = Math.min(owed, takeover.permits);
    if (permits > 0) count = refund(count, { ...takeover, permits });
    owed -= permits;
    return { ...takeover, permits: takeover.permits - permits };
  });
  return { ...named, count, inherited: { ...inherited, takeovers } };
}
