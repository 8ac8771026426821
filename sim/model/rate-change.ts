import { type Bucket, isInUse } from "./bucket.ts";
import { Count } from "./count.ts";
import { permitsIn } from "./lots.ts";
import { hasSlots, type Rate } from "./terms.ts";

/* "Changing a rate" in docs/algorithms.md. */

const MAX_FORMER_RATES = 3;

export function isSameRate(a: Rate, b: Rate): boolean {
  const fields = Object.keys({ ...a, ...b }) as (keyof Rate)[];
  return fields.every((field) => a[field] === b[field]);
}

function countsAlike(a: Rate, b: Rate): boolean {
  if (a.algorithm !== b.algorithm || a.scope !== b.scope) return false;
  if (a.algorithm === "smooth") return a.maxBurstMs === b.maxBurstMs && a.warmupMs === b.warmupMs;
  return hasSlots(a) || (a.periodMs === b.periodMs && a.timeZone === b.timeZone && a.anchor === b.anchor);
}

export function underRate(bucket: Bucket, rate: Rate): Bucket {
  const { count } = bucket;
  if (isSameRate(count.rate, rate)) return bucket;
  if (countsAlike(count.rate, rate)) return { ...bucket, count: count.under(rate) };

  const hasSameAlgorithm = count.rate.algorithm === rate.algorithm;
  // What top-ups paid belongs to its window, which may move but cannot change its length.
  const [account, left] =
    hasSameAlgorithm && count.rate.periodMs === rate.periodMs
      ? [bucket.account]
      : [undefined, bucket.account];
  const found = bucket.former.find((one) => countsAlike(one.count.rate, rate));
  const goesOn = !found && hasSameAlgorithm;
  const former = [{ count: goesOn ? count.copy : count, missed: 0, account: left }, ...bucket.former]
    .filter((one) => one !== found && isInUse(one))
    .slice(0, MAX_FORMER_RATES);
  if (goesOn) return { ...bucket, count: count.under(rate), account, former };
  return {
    ...bucket,
    count: found ? resumed(found.count, rate, found.missed, count.used) : startedFrom(count, rate),
    drawn: Math.max(bucket.drawn, permitsIn(found?.account?.paid ?? [])),
    account: found?.account ?? account,
    provisional: [],
    former,
  };
}

/** Only the grants that the other rate still counts may put a count that comes back in debt. */
function resumed(count: Count, rate: Rate, missed: number, stillCounted: number): Count {
  const own = isSameRate(count.rate, rate) ? count : count.under(rate);
  return own.takeOver(Math.min(missed, Math.max(own.remaining, stillCounted)));
}

/** Usage carries over to another algorithm, but only a window goes into debt for it. Slots and permits do not mix. */
function startedFrom(before: Count, rate: Rate): Count {
  const full = Count.full(rate, before.atMs);
  const most = rate.algorithm.endsWith("window") ? Infinity : full.remaining;
  return full.takeOver(hasSlots(rate) || hasSlots(before.rate) ? 0 : Math.min(before.used, most));
}
