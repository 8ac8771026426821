import type { Meter } from "./algorithm.ts";
import { algorithmOf } from "./algorithms.ts";
import { append, dropThrough, EMPTY_LOG, entries, type GrantLog, newestMs, remove } from "./grant-log.ts";
import type { Rate } from "./rate.ts";

/**
 * Any algorithm's meter, with the reservations that are not yet due. Immutable.
 *
 * A reservation enters the meter at its due time. Until then it stands in the queue, from which it can be
 * withdrawn without a trace, and new checks are judged against the meter as it will be after the last one.
 */
export interface Usage {
  readonly rate: Rate;
  /** How often the rate has changed. */
  readonly rateChanges: number;
  /** Its time is the latest ever seen, so a clock that steps back refills nothing. */
  readonly meter: Meter;
  readonly queue: GrantLog;
  /**
   * Until this time somebody is waiting for this bucket's permits, and nobody may overtake them. What is queued
   * for later is a rider, there only for its wait on another bucket: it keeps its permits but holds up nobody.
   */
  readonly awaitedUntilMs: number;
  /** The meter after the last reservation, when there is one. It is derived, and not stored. */
  readonly projected?: Meter;
}

/** Where a grant was entered, which is all that a refund needs. */
export interface Timing {
  permits: number;
  dueAtMs: number;
  /** When the meter takes the permits. See `Algorithm.continuous`. */
  takenAtMs: number;
  rateChanges: number;
}

export function freshUsage(rate: Rate, nowMs: number): Usage {
  return {
    rate,
    rateChanges: 0,
    meter: algorithmOf(rate).fresh(rate, nowMs),
    queue: EMPTY_LOG,
    awaitedUntilMs: 0,
  };
}

/** Refills up to `nowMs`. The functions below expect usage that is up to date. */
export function advance(usage: Usage, nowMs: number): Usage {
  const { rate } = usage;
  if (nowMs <= usage.meter.atMs) return usage;
  if (usage.queue.total === 0) return { ...usage, meter: advanceMeter(usage.meter, rate, nowMs) };
  const meter = advanceMeter(takeQueued(usage, nowMs), rate, nowMs);
  const queue = dropThrough(usage.queue, nowMs);
  return { ...usage, meter, queue, projected: queue.total > 0 ? usage.projected : undefined };
}

/** Whole milliseconds until `cost` is granted with no wait: 0 for now, `Infinity` for never. */
export function waitMs(usage: Usage, cost: number, nowMs: number): number {
  const dueAtMs = earliestDueMs(usage, cost);
  return dueAtMs <= usage.meter.atMs ? 0 : dueAtMs - nowMs;
}

/** Whole permits that could be granted now. */
export function remaining(usage: Usage): number {
  return Math.max(0, unreserved(usage));
}

/** Whole milliseconds until the usage is as good as fresh. */
export function resetMs({ rate, meter, queue, projected = meter }: Usage, nowMs: number): number {
  const freshAtMs = Math.max(newestMs(queue), projected.atMs + algorithmOf(rate).resetMs(projected, rate));
  return freshAtMs <= meter.atMs ? 0 : freshAtMs - nowMs;
}

/** Takes permits now, whether or not they are there. */
export function take(usage: Usage, permits: number): Usage {
  if (permits === 0) return usage;
  return project({ ...usage, meter: algorithmOf(usage.rate).take(usage.meter, usage.rate, permits) });
}

/**
 * Enters a grant. `readyAtMs` is when this bucket has the permits, and `usedAtMs` is when the caller will use
 * them, which is later if it also waits for another bucket.
 */
export function book(usage: Usage, permits: number, readyAtMs: number, usedAtMs: number): [Usage, Timing] {
  const { rate, rateChanges, meter, queue, projected = meter } = usage;
  if (usedAtMs <= meter.atMs || permits === 0) {
    return [take(usage, permits), { permits, dueAtMs: meter.atMs, takenAtMs: meter.atMs, rateChanges }];
  }
  const dueAtMs = Math.max(usedAtMs, newestMs(queue));
  const reserved: Usage = {
    ...usage,
    queue: append(queue, dueAtMs, permits),
    awaitedUntilMs: Math.max(awaitedUntilMs(usage), readyAtMs),
    projected: takeWhenDue(projected, rate, permits, dueAtMs),
  };
  return [reserved, { permits, dueAtMs, takenAtMs: takenAtMs(rate, dueAtMs), rateChanges }];
}

export function refund(usage: Usage, { permits, dueAtMs, takenAtMs, rateChanges }: Timing): Usage {
  const { rate, meter, queue } = usage;
  const algorithm = algorithmOf(rate);
  const hasRateChanged = rateChanges !== usage.rateChanges;
  if (hasRateChanged && algorithm.bringForward) return usage;
  if (dueAtMs > meter.atMs) return project({ ...usage, queue: remove(queue, dueAtMs, permits) });
  return project({ ...usage, meter: algorithm.refund(meter, rate, permits, takenAtMs, hasRateChanged) });
}

/** Carries usage over to another rate of the same algorithm. Reservations keep their times. */
export function convert(usage: Usage, rate: Rate): Usage {
  const { meter, queue, projected } = usage;
  const algorithm = algorithmOf(rate);
  const changed = { ...usage, rate, rateChanges: usage.rateChanges + 1 };
  if (!projected || !algorithm.bringForward) {
    return project({ ...changed, meter: algorithm.convert(meter, usage.rate, rate) });
  }
  // With the queue gone only debt keeps others behind the last reservation, and a refund may have cleared it.
  const isInDebt = algorithm.waitMs(projected, usage.rate, 0) > 0;
  const last = isInDebt ? projected : advanceMeter(projected, usage.rate, newestMs(queue));
  const converted = algorithm.convert(last, usage.rate, rate);
  return project({ ...changed, meter: algorithm.bringForward(converted, meter.atMs), queue: EMPTY_LOG });
}

/** Works out `projected` afresh. */
export function project(usage: Usage): Usage {
  if (usage.queue.total === 0 && !usage.projected) return usage;
  return { ...usage, projected: usage.queue.total > 0 ? takeQueued(usage, Infinity) : undefined };
}

function earliestDueMs(usage: Usage, cost: number): number {
  const { rate, meter, queue, projected = meter } = usage;
  const behindQueueMs = Math.max(
    newestMs(queue),
    projected.atMs + algorithmOf(rate).waitMs(projected, rate, cost),
  );
  if (behindQueueMs > newestMs(queue) || awaitedUntilMs(usage) === newestMs(queue)) return behindQueueMs;

  // Only riders are last in the queue. Find the first time at which there is room beside them.
  let [lowMs, highMs] = [Math.max(meter.atMs, awaitedUntilMs(usage)), behindQueueMs];
  if (unreserved(advance(usage, lowMs)) >= cost) return lowMs;
  while (highMs - lowMs > 1) {
    const middleMs = Math.floor((lowMs + highMs) / 2);
    if (unreserved(advance(usage, middleMs)) >= cost) highMs = middleMs;
    else lowMs = middleMs;
  }
  return highMs;
}

/** Withdrawn reservations no longer hold anybody up. */
function awaitedUntilMs(usage: Usage): number {
  return Math.min(usage.awaitedUntilMs, newestMs(usage.queue));
}

function unreserved(usage: Usage): number {
  if (awaitedUntilMs(usage) > usage.meter.atMs) return -1;
  return algorithmOf(usage.rate).available(usage.meter, usage.rate) - usage.queue.total;
}

function takeQueued({ rate, meter, queue }: Usage, throughMs: number): Meter {
  let result = meter;
  for (const [dueAtMs, permits] of entries(queue)) {
    if (dueAtMs > throughMs) break;
    result = takeWhenDue(result, rate, permits, dueAtMs);
  }
  return result;
}

function takeWhenDue(meter: Meter, rate: Rate, permits: number, dueAtMs: number): Meter {
  return algorithmOf(rate).take(advanceMeter(meter, rate, takenAtMs(rate, dueAtMs)), rate, permits);
}

function takenAtMs(rate: Rate, dueAtMs: number): number {
  return algorithmOf(rate).continuous ? dueAtMs - 1 : dueAtMs;
}

function advanceMeter(meter: Meter, rate: Rate, atMs: number): Meter {
  return atMs > meter.atMs ? algorithmOf(rate).advance(meter, rate, atMs) : meter;
}
