import type { Meter } from "./algorithm.ts";
import { algorithmOf } from "./algorithms.ts";
import { type Entry, entries, merged, newestMs } from "./grant-log.ts";
import type { Rate } from "./rate.ts";
import type { Usage } from "./usage.ts";

/* Plays a queue of reservations forward on its meter. */

/** The reservations and the vacancies together, in time order. Every plan assumes that the vacancies will be filled. */
export function places({ queue, vacancies }: Usage): Iterable<Entry> {
  return vacancies.total === 0 ? entries(queue) : merged(queue, vacancies);
}

/** The meter as it will be after the last reservation. */
export function projected(usage: Usage): Meter {
  if (usage.queue.total === 0) return usage.meter;
  usage.projection.meter ??= replay(usage, places(usage), Infinity);
  return usage.projection.meter;
}

/** Withdrawn reservations no longer hold anybody up. */
export function awaitedUntilMs(usage: Usage): number {
  return Math.min(usage.awaitedUntilMs, newestMs(usage.queue));
}

export function replay({ rate, meter }: Usage, reservations: Iterable<Entry>, throughMs: number): Meter {
  let result = meter;
  for (const [dueAtMs, permits] of reservations) {
    if (dueAtMs > throughMs) break;
    result = takeWhenDue(result, rate, permits, dueAtMs);
  }
  return result;
}

export function takeWhenDue(meter: Meter, rate: Rate, permits: number, dueAtMs: number): Meter {
  return algorithmOf(rate).take(advanceMeter(meter, rate, takenAtMs(rate, dueAtMs)), rate, permits);
}

export function takenAtMs(rate: Rate, dueAtMs: number): number {
  return algorithmOf(rate).continuous ? dueAtMs - 1 : dueAtMs;
}

export function advanceMeter(meter: Meter, rate: Rate, atMs: number): Meter {
  return atMs > meter.atMs ? algorithmOf(rate).advance(meter, rate, atMs) : meter;
}
