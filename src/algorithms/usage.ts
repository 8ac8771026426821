import type { Meter } from "./algorithm.ts";
import { algorithmOf } from "./algorithms.ts";
import {
  add,
  dropFrom,
  dropThrough,
  EMPTY_LOG,
  entries,
  type GrantLog,
  newestMs,
  permitsAt,
  remove,
} from "./grant-log.ts";
import type { Rate } from "./rate.ts";
import { advanceMeter, awaitedUntilMs, projected, replay, takenAtMs, takeWhenDue } from "./replay.ts";

/**
 * Any algorithm's meter, with the reservations that are not yet due. It is immutable. This file makes new usage
 * from old, and room.ts asks what it has room for.
 *
 * A reservation enters the meter at its due time. Until then it stands in the queue, and new checks are judged
 * against the meter as it will be after the last one. At 1 a second, with the permit spent at 0 s:
 *
 *     A, B and C reserve   queue: 1 s, 2 s, 3 s
 *     B leaves             queue: 1 s, 3 s        vacancy: 2 s
 *     D reserves           queue: 1 s, 2 s, 3 s   D has B's place, and C waits no longer for it
 *     C leaves             queue: 1 s, 2 s        the last place needs no vacancy
 */
export interface Usage {
  readonly rate: Rate;
  /** How often the rate has changed. */
  readonly rateChanges: number;
  /** Its time is the latest ever seen, so a clock that steps back refills nothing. */
  readonly meter: Meter;
  readonly queue: GrantLog;
  /** Places that waiters have left. They are kept free for newcomers, and cost nothing if they pass unused. */
  readonly vacancies: GrantLog;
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

export function freshUsage(rate: Rate, nowMs: number): Usage {
  const meter = algorithmOf(rate).fresh(rate, nowMs);
  return {
    rate,
    rateChanges: 0,
    meter,
    queue: EMPTY_LOG,
    vacancies: EMPTY_LOG,
    awaitedUntilMs: 0,
    projection: {},
  };
}

/** Refills up to `nowMs`. Every other function expects usage that is up to date. */
export function advance(usage: Usage, nowMs: number): Usage {
  const { rate } = usage;
  if (nowMs <= usage.meter.atMs) return usage;
  if (usage.queue.total === 0)
    return withMeter(usage, advanceMeter(usage.meter, rate, nowMs), usage.vacancies, usage.projection);
  const meter = advanceMeter(replay(usage, entries(usage.queue), nowMs), rate, nowMs);
  const vacancies = dropThrough(usage.vacancies, nowMs);
  const projection = vacancies.total === usage.vacancies.total ? usage.projection : {};
  return { ...usage, meter, queue: dropThrough(usage.queue, nowMs), vacancies, projection };
}

/** Takes permits now, whether or not they are there. They may be those that the vacancies counted on. */
export function take(usage: Usage, permits: number): Usage {
  if (permits === 0) return usage;
  const meter = algorithmOf(usage.rate).take(usage.meter, usage.rate, permits);
  return withMeter(usage, meter, EMPTY_LOG, {});
}

/** Every check comes through here, and naming the fields is faster than spreading them. */
function withMeter(usage: Usage, meter: Meter, vacancies: GrantLog, projection: Usage["projection"]): Usage {
  const { rate, rateChanges, queue, awaitedUntilMs } = usage;
  return { rate, rateChanges, meter, queue, vacancies, awaitedUntilMs, projection };
}

/**
 * Enters a grant. `dueAtMs` is when the caller will use the permits. `readyAtMs` is when this bucket has them,
 * which is earlier if the caller also waits for another bucket.
 */
export function book(usage: Usage, permits: number, readyAtMs: number, dueAtMs: number): [Usage, Timing] {
  const { rate, rateChanges, meter, vacancies } = usage;
  if (dueAtMs <= meter.atMs || permits === 0) {
    return [take(usage, permits), { permits, dueAtMs: meter.atMs, takenAtMs: meter.atMs, rateChanges }];
  }
  const timing = { permits, dueAtMs, takenAtMs: takenAtMs(rate, dueAtMs), rateChanges };
  const queue = add(usage.queue, dueAtMs, permits);
  const vacant = permitsAt(vacancies, dueAtMs);
  if (vacant >= permits) {
    const filled = isPlaceForOne(rate) ? vacant : permits;
    const projection = filled === permits ? usage.projection : {};
    return [{ ...usage, queue, vacancies: remove(vacancies, dueAtMs, filled), projection }, timing];
  }
  const isLast = dueAtMs >= newestMs(usage.queue);
  const projection = isLast ? { meter: takeWhenDue(projected(usage), rate, permits, dueAtMs) } : {};
  return [
    { ...usage, queue, awaitedUntilMs: Math.max(awaitedUntilMs(usage), readyAtMs), projection },
    timing,
  ];
}

export function refund(usage: Usage, { permits, dueAtMs, takenAtMs, rateChanges }: Timing): Usage {
  const { rate, meter, vacancies } = usage;
  const algorithm = algorithmOf(rate);
  const hasRateChanged = rateChanges !== usage.rateChanges;
  if (hasRateChanged && algorithm.bringForward) return usage;
  if (dueAtMs <= meter.atMs) {
    return {
      ...usage,
      meter: algorithm.refund(meter, rate, permits, takenAtMs, hasRateChanged),
      projection: {},
    };
  }
  const queue = remove(usage.queue, dueAtMs, permits);
  const freed = usage.queue.total - queue.total;
  const isWaitersPlace = dueAtMs <= usage.awaitedUntilMs && dueAtMs < newestMs(queue);
  const isFree = freed > 0 && !(isPlaceForOne(rate) && permitsAt(queue, dueAtMs) > 0);
  // A place that was given out under another rate may be more than this rate allows.
  if (isWaitersPlace && isFree && !hasRateChanged)
    return { ...usage, queue, vacancies: add(vacancies, dueAtMs, freed) };
  return { ...usage, queue, vacancies: dropFrom(vacancies, newestMs(queue)), projection: {} };
}

/** The usage as it would be if nobody were waiting for other buckets. */
export function withoutSetAside(usage: Usage): Usage {
  const queue = dropFrom(usage.queue, usage.awaitedUntilMs + 1);
  return queue === usage.queue
    ? usage
    : { ...usage, queue, vacancies: dropFrom(usage.vacancies, newestMs(queue)), projection: {} };
}

/** Carries usage over to another rate of the same algorithm. Reservations keep their times. */
export function convert(usage: Usage, rate: Rate): Usage {
  const { meter, queue } = usage;
  const algorithm = algorithmOf(rate);
  const unconverted = { ...usage, vacancies: EMPTY_LOG, projection: {} };
  const changed = { ...unconverted, rate, rateChanges: usage.rateChanges + 1, projection: {} };
  if (queue.total === 0 || !algorithm.bringForward)
    return { ...changed, meter: algorithm.convert(meter, usage.rate, rate) };

  // With the queue gone only debt keeps others behind the last reservation, and a refund may have cleared it.
  const afterQueue = projected(unconverted);
  const isInDebt = algorithm.waitMs(afterQueue, usage.rate, 0) > 0;
  const last = isInDebt ? afterQueue : advanceMeter(afterQueue, usage.rate, newestMs(queue));
  const converted = algorithm.convert(last, usage.rate, rate);
  return { ...changed, meter: algorithm.bringForward(converted, meter.atMs), queue: EMPTY_LOG };
}

/** Where any cost is granted at once and paid for afterwards, a large place cannot be shared out among small checks. */
const isPlaceForOne = (rate: Rate) => algorithmOf(rate).grantsAnyCost;
