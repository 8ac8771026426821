import { algorithmOf } from "./algorithms.ts";
import { entries, newestMs } from "./grant-log.ts";
import { advanceMeter, awaitedUntilMs, places, projected, replay, takeWhenDue } from "./replay.ts";
import type { Usage } from "./usage.ts";

/* What usage has room for, and when. Nothing here changes it. */

/** Whole milliseconds until `cost` is granted with no wait: 0 for now, `Infinity` for never. */
export function waitMs(usage: Usage, cost: number, nowMs: number): number {
  const dueAtMs = earliestDueMs(usage, cost);
  return dueAtMs <= usage.meter.atMs ? 0 : dueAtMs - nowMs;
}

/** The first vacancy from `fromMs` on that is large enough for `cost`, or `Infinity`. */
export function vacancyAtMs({ vacancies }: Usage, cost: number, fromMs: number): number {
  if (vacancies.total === 0 || cost === 0) return Infinity;
  for (const [atMs, permits] of entries(vacancies)) if (atMs >= fromMs && permits >= cost) return atMs;
  return Infinity;
}

/** Whether `cost` can be used at exactly `atMs`, leaving enough for every reservation that is due later. */
export function fitsAt(usage: Usage, cost: number, atMs: number): boolean {
  const { rate } = usage;
  const algorithm = algorithmOf(rate);
  const before = replay(usage, places(usage), atMs);
  if (algorithm.waitMs(advanceMeter(before, rate, atMs), rate, cost) > 0) return false;
  let meter = takeWhenDue(before, rate, cost, atMs);
  for (const [dueAtMs, permits] of places(usage)) {
    if (dueAtMs <= atMs) continue;
    if (algorithm.available(advanceMeter(meter, rate, dueAtMs), rate) < permits) return false;
    meter = takeWhenDue(meter, rate, permits, dueAtMs);
  }
  return true;
}

/** Whole permits that could be granted now. */
export function remaining(usage: Usage): number {
  const { rate, meter, queue } = usage;
  if (awaitedUntilMs(usage) > meter.atMs) return 0;
  return Math.max(0, algorithmOf(rate).available(meter, rate) - queue.total);
}

/** Whole permits that are spent and have not come back, or are reserved. */
export function inUse({ rate, meter, queue }: Usage): number {
  const algorithm = algorithmOf(rate);
  const whenFresh = algorithm.available(algorithm.fresh(rate, meter.atMs), rate);
  return Math.max(0, whenFresh - algorithm.available(meter, rate)) + queue.total;
}

/** Whole milliseconds until the usage is as good as fresh. */
export function resetMs(usage: Usage, nowMs: number): number {
  const { rate, meter, queue } = usage;
  const last = projected(usage);
  const freshAtMs = Math.max(newestMs(queue), last.atMs + algorithmOf(rate).resetMs(last, rate));
  return freshAtMs <= meter.atMs ? 0 : freshAtMs - nowMs;
}

function earliestDueMs(usage: Usage, cost: number): number {
  const { rate, meter, queue } = usage;
  const last = projected(usage);
  const behindQueueMs = Math.max(newestMs(queue), last.atMs + algorithmOf(rate).waitMs(last, rate, cost));
  if (behindQueueMs > newestMs(queue) || awaitedUntilMs(usage) === newestMs(queue)) return behindQueueMs;

  // The end of the queue is waiting for other buckets. This finds the first time at which there is room beside it.
  let [lowMs, highMs] = [Math.max(meter.atMs, awaitedUntilMs(usage)), behindQueueMs];
  if (spareAt(usage, lowMs) >= cost) return lowMs;
  while (highMs - lowMs > 1) {
    const middleMs = Math.floor((lowMs + highMs) / 2);
    if (spareAt(usage, middleMs) >= cost) highMs = middleMs;
    else lowMs = middleMs;
  }
  return highMs;
}

/** The permits that there will be at a time, less those set aside for later. */
export function spareAt(usage: Usage, atMs: number): number {
  const { rate, queue } = usage;
  let setAside = queue.total;
  for (const [dueAtMs, permits] of entries(queue)) {
    if (dueAtMs > atMs) break;
    setAside -= permits;
  }
  const meter = advanceMeter(replay(usage, places(usage), atMs), rate, atMs);
  return algorithmOf(rate).available(meter, rate) - setAside;
}
