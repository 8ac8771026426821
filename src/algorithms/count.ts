import type { Meter } from "./algorithm.ts";
import { algorithmOf } from "./algorithms.ts";
import type { FixedWindowMeter } from "./fixed-window.ts";
import * as log from "./grant-log.ts";
import type { Rate } from "./rate.ts";

/**
 * What a bucket has counted under one rate: its algorithm's meter, and the reservations that are not yet due. It is
 * immutable. This file makes new counts from old, and availability.ts asks what they can grant.
 *
 * A reservation enters the meter at its due time. Until then it stands in the queue, and new checks are judged
 * against the meter as it will be after the last one. At 1 a second, with the permit spent at 0 s:
 *
 *     A, B and C reserve   queue: 1 s, 2 s, 3 s
 *     B leaves             queue: 1 s, 3 s        vacancy: 2 s
 *     D reserves           queue: 1 s, 2 s, 3 s   D has B's place, and C waits no longer for it
 *     C leaves             queue: 1 s, 2 s        the last place needs no vacancy
 */
export interface Count {
  readonly rate: Rate;
  /** How often the rate has changed. */
  readonly rateChanges: number;
  readonly meter: Meter;
  readonly queue: log.GrantLog;
  /** Places that waiters have left. They are kept free for newcomers, and cost nothing if they pass unused. */
  readonly vacancies: log.GrantLog;
  /**
   * Until this time somebody is waiting for this bucket's permits, and nobody may overtake them. What is queued
   * for later is waiting for another bucket. Its permits are set aside, but the rest can be granted before it.
   */
  readonly awaitedUntilMs: number;
  /** This remembers the result of `projected`. Whatever would alter that result starts an empty one. */
  readonly projection: { meter?: Meter };
}

/** When a grant counts, which is all that a refund needs to know. */
export interface Timing {
  permits: number;
  dueAtMs: number;
  /** When the meter takes the permits. See `Algorithm.continuous`. */
  takenAtMs: number;
  rateChanges: number;
}

export function freshCount(rate: Rate, nowMs: number): Count {
  const meter = algorithmOf(rate).fresh(rate, nowMs);
  return withMeter({ rate, rateChanges: 0, queue: log.EMPTY_LOG, awaitedUntilMs: 0 }, meter);
}

/** Every check comes through here, and naming the fields is faster than spreading them. */
function withMeter(
  { rate, rateChanges, queue, awaitedUntilMs }: Omit<Count, "meter" | "vacancies" | "projection">,
  meter: Meter,
): Count {
  return { rate, rateChanges, meter, queue, vacancies: log.EMPTY_LOG, awaitedUntilMs, projection: {} };
}

/** The latest time that a count has seen, so that a clock that steps back refills nothing. */
export const timeOf = ({ meter }: Count) => meter.atMs;

export const windowOf = ({ rate, meter }: Count) =>
  rate.algorithm === "fixed-window" ? (meter as FixedWindowMeter) : undefined;

/** Whether a count that logs its grants still has all of this one. */
export function isLogged({ meter, queue }: Count, { permits, dueAtMs }: Timing): boolean {
  const grants = dueAtMs > meter.atMs ? queue : meter.log;
  return grants !== undefined && log.permitsAt(grants, dueAtMs) >= permits;
}

/** Refills up to `nowMs`. Every other function expects a count that is up to date. */
export function advance(count: Count, nowMs: number): Count {
  const { rate, queue } = count;
  if (nowMs <= timeOf(count)) return count;
  if (queue.total === 0) return withMeter(count, advanceMeter(count.meter, rate, nowMs));
  const meter = advanceMeter(replay(count, nowMs, log.entries(queue)), rate, nowMs);
  const vacancies = log.dropThrough(count.vacancies, nowMs);
  const projection = vacancies.total === count.vacancies.total ? count.projection : {};
  return { ...count, meter, queue: log.dropThrough(queue, nowMs), vacancies, projection };
}

/** Takes permits now, whether or not they are there. They may be those that the vacancies counted on, so those go. */
export function take(count: Count, permits: number): Count {
  const { rate, meter } = count;
  return permits === 0 ? count : withMeter(count, algorithmOf(rate).take(meter, rate, permits));
}

/**
 * Enters a grant. `dueAtMs` is when the caller will use the permits. `readyAtMs` is when this bucket has them,
 * which is earlier if the caller also waits for another bucket.
 */
export function book(count: Count, permits: number, readyAtMs: number, dueAtMs: number): [Count, Timing] {
  const { rate, rateChanges, meter, vacancies } = count;
  if (dueAtMs <= meter.atMs || permits === 0)
    return [take(count, permits), { permits, dueAtMs: meter.atMs, takenAtMs: meter.atMs, rateChanges }];
  const timing = { permits, dueAtMs, takenAtMs: takenAtMs(rate, dueAtMs), rateChanges };
  const queue = log.add(count.queue, dueAtMs, permits);
  const vacant = log.permitsAt(vacancies, dueAtMs);
  if (vacant >= permits) {
    const filled = isPlaceForOne(rate) ? vacant : permits;
    const projection = filled === permits ? count.projection : {};
    return [{ ...count, queue, vacancies: log.remove(vacancies, dueAtMs, filled), projection }, timing];
  }
  const isLast = dueAtMs >= log.newestMs(count.queue);
  const projection = isLast ? { meter: takeWhenDue(projected(count), rate, permits, dueAtMs) } : {};
  const awaitedUntilMs = Math.max(lastWaiterMs(count), readyAtMs);
  return [{ ...count, queue, awaitedUntilMs, projection }, timing];
}

export function refund(count: Count, { permits, dueAtMs, takenAtMs, rateChanges }: Timing): Count {
  const { rate, vacancies } = count;
  const algorithm = algorithmOf(rate);
  const hasRateChanged = rateChanges !== count.rateChanges;
  if (hasRateChanged && algorithm.bringForward) return count;
  if (dueAtMs <= timeOf(count)) {
    const meter = algorithm.refund(count.meter, rate, permits, takenAtMs, hasRateChanged);
    return { ...count, meter, projection: {} };
  }
  const queue = log.remove(count.queue, dueAtMs, permits);
  const freed = count.queue.total - queue.total;
  const isWaitersPlace = dueAtMs <= count.awaitedUntilMs && dueAtMs < log.newestMs(queue);
  const isFree = freed > 0 && !(isPlaceForOne(rate) && log.permitsAt(queue, dueAtMs) > 0);
  // A place that was given out under another rate may be more than this rate allows.
  if (isWaitersPlace && isFree && !hasRateChanged)
    return { ...count, queue, vacancies: log.add(vacancies, dueAtMs, freed) };
  return withShorterQueue(count, queue);
}

/** The count as it would be if nobody were waiting for other buckets. */
export function withoutSetAside(count: Count): Count {
  const queue = log.dropFrom(count.queue, count.awaitedUntilMs + 1);
  return queue === count.queue ? count : withShorterQueue(count, queue);
}

function withShorterQueue(count: Count, queue: log.GrantLog): Count {
  return { ...count, queue, vacancies: log.dropFrom(count.vacancies, log.newestMs(queue)), projection: {} };
}

/** Carries a count over to another rate of the same algorithm. Reservations keep their times. */
export function convert(count: Count, rate: Rate): Count {
  const { meter, queue } = count;
  const algorithm = algorithmOf(rate);
  const changed = { ...count, rate, rateChanges: count.rateChanges + 1 };
  if (queue.total === 0 || !algorithm.bringForward)
    return withMeter(changed, algorithm.convert(meter, count.rate, rate));

  // With the queue gone only debt keeps others behind the last reservation, and a refund may have cleared it.
  const afterQueue = replay(count, Infinity, log.entries(queue));
  const isInDebt = algorithm.waitMs(afterQueue, count.rate, 0) > 0;
  const last = isInDebt ? afterQueue : advanceMeter(afterQueue, count.rate, log.newestMs(queue));
  const converted = algorithm.convert(last, count.rate, rate);
  return withMeter({ ...changed, queue: log.EMPTY_LOG }, algorithm.bringForward(converted, meter.atMs));
}

/** Where any cost is granted at once and paid for afterwards, a large place cannot be shared out among small checks. */
const isPlaceForOne = (rate: Rate) => algorithmOf(rate).grantsAnyCost;

/** When the last waiter is due. Withdrawn reservations hold nobody up. */
export const lastWaiterMs = ({ awaitedUntilMs, queue }: Count) =>
  Math.min(awaitedUntilMs, log.newestMs(queue));

/** The reservations and the vacancies in time order. Whatever looks ahead assumes that the vacancies will be filled. */
export function places({ queue, vacancies }: Count) {
  if (vacancies.total === 0) return log.entries(queue);
  return [...log.entries(queue), ...log.entries(vacancies)].sort(([aMs], [bMs]) => aMs - bMs);
}

/** The meter as it will be after the last reservation. */
export function projected(count: Count): Meter {
  if (count.queue.total === 0) return count.meter;
  count.projection.meter ??= replay(count, Infinity);
  return count.projection.meter;
}

/** Plays the queue forward on the meter. */
export function replay(count: Count, throughMs: number, reservations = places(count)): Meter {
  let { meter } = count;
  for (const [dueAtMs, permits] of reservations) {
    if (dueAtMs > throughMs) break;
    meter = takeWhenDue(meter, count.rate, permits, dueAtMs);
  }
  return meter;
}

export function takeWhenDue(meter: Meter, rate: Rate, permits: number, dueAtMs: number): Meter {
  return algorithmOf(rate).take(advanceMeter(meter, rate, takenAtMs(rate, dueAtMs)), rate, permits);
}

const takenAtMs = (rate: Rate, dueAtMs: number) => (algorithmOf(rate).continuous ? dueAtMs - 1 : dueAtMs);

export function advanceMeter(meter: Meter, rate: Rate, atMs: number): Meter {
  return atMs > meter.atMs ? algorithmOf(rate).advance(meter, rate, atMs) : meter;
}
