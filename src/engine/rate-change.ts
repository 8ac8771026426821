import { countsAlike } from "../algorithms/algorithms.ts";
import { carriesOver, isSameRate, type Rate } from "../algorithms/rate.ts";
import { inUse, remaining } from "../algorithms/room.ts";
import { convert, freshUsage, take } from "../algorithms/usage.ts";
import { MAX_FORMER_RATES } from "../bounds.ts";
import { type Bucket, type FormerCount, stillInUse } from "./bucket.ts";

/*
 * A rate that has been replaced may come back: old and new Workers alternate during a deploy, and a stored rate
 * ends. A count under another algorithm or period has forgotten what the first rate needs to know, so the first
 * rate's count is set aside until it has refilled. With a quota of 1,000 a month:
 *
 *     1,000 are spent               month: 1,000
 *     1 a minute is stored          minute: 1,000, carried over   set aside: month
 *     the minute ends, 1 is spent   minute: 1                     set aside: month, which has missed 1
 *     the stored rate ends          month: 1,001                  set aside: minute
 */

/** A refilled bucket under another rate. Its block stands, whatever the rate. */
export function changeRate(bucket: Bucket, rate: Rate, nowMs: number, newUid: () => number): Bucket {
  const { uid, usage, former } = bucket;
  if (isSameRate(usage.rate, rate)) return bucket;
  if (countsAlike(usage.rate, rate)) return { ...bucket, usage: convert(usage, rate) };

  const resumed = former.find((count) => countsAlike(count.usage.rate, rate));
  const setAside = (asUid: number): FormerCount[] =>
    stillInUse(
      [{ uid: asUid, usage, missed: 0 }, ...former.filter((count) => count !== resumed)],
      nowMs,
    ).slice(0, MAX_FORMER_RATES);

  if (resumed) {
    const own = isSameRate(resumed.usage.rate, rate) ? resumed.usage : convert(resumed.usage, rate);
    // It takes over the grants that it missed. Only those that the other rate still counts may put it in debt, or a
    // day at a far higher rate would lock the key out for years.
    const caughtUp = take(own, Math.min(resumed.missed, Math.max(remaining(own), inUse(usage))));
    return { ...bucket, uid: resumed.uid, usage: caughtUp, provisional: [], former: setAside(uid) };
  }
  // Grants are given back by uid, so the count that goes on keeps it.
  if (carriesOver(usage.rate, rate))
    return { ...bucket, usage: convert(usage, rate), former: setAside(newUid()) };
  return { ...bucket, uid: newUid(), usage: freshUsage(rate, nowMs), provisional: [], former: setAside(uid) };
}
