import { algorithmOf } from "./algorithms.ts";
import { advanceMeter, type Count, lastWaiterMs, places, projected, replay, takeWhenDue } from "./count.ts";
import { entries, newestMs } from "./grant-log.ts";

/* What a count can grant, and when. Nothing here changes it. */

/** Whole milliseconds until `cost` is granted with no wait: 0 for now, `Infinity` for never. */
export function waitMs(count: Count, cost: number, nowMs: number): number {
  const { rate, meter, queue } = count;
  const last = projected(count);
  const readyAtMs = last.atMs + algorithmOf(rate).waitMs(last, rate, cost);
  const dueAtMs = queue.total === 0 || readyAtMs > newestMs(queue) ? readyAtMs : firstSpareMs(count, cost);
  return dueAtMs <= meter.atMs ? 0 : dueAtMs - nowMs;
}

/** The first time at which `cost` fits beside the end of the queue, if that is only waiting for other buckets. */
function firstSpareMs(count: Count, cost: number): number {
  let [lowMs, highMs] = [Math.max(count.meter.atMs, lastWaiterMs(count)), newestMs(count.queue)];
  if (lowMs === highMs || spareAt(count, lowMs) >= cost) return lowMs;
  while (highMs - lowMs > 1) {
    const middleMs = Math.floor((lowMs + highMs) / 2);
    if (spareAt(count, middleMs) >= cost) highMs = middleMs;
    else lowMs = middleMs;
  }
  return highMs;
}

/** The permits that there will be at a time, less those set aside for later. */
export function spareAt(count: Count, atMs: number): number {
  const { rate, queue } = count;
  let setAside = queue.total;
  for (const [dueAtMs, permits] of entries(queue)) {
    if (dueAtMs > atMs) break;
    setAside -= permits;
  }
  return algorithmOf(rate).available(advanceMeter(replay(count, atMs), rate, atMs), rate) - setAside;
}

/** The first vacancy from `fromMs` on that is large enough for `cost`, or `Infinity`. */
export function vacancyAtMs({ vacancies }: Count, cost: number, fromMs: number): number {
  if (vacancies.total === 0 || cost === 0) return Infinity;
  for (const [atMs, permits] of entries(vacancies)) if (atMs >= fromMs && permits >= cost) return atMs;
  return Infinity;
}

/** Whether `cost` can be used at exactly `atMs`, leaving enough for every reservation that is due later. */
export function fitsAt(count: Count, cost: number, atMs: number): boolean {
  const { rate } = count;
  const algorithm = algorithmOf(rate);
  const before = replay(count, atMs);
  if (algorithm.waitMs(advanceMeter(before, rate, atMs), rate, cost) > 0) return false;
  let meter = takeWhenDue(before, rate, cost, atMs);
  for (const [dueAtMs, permits] of places(count)) {
    if (dueAtMs <= atMs) continue;
    if (algorithm.available(advanceMeter(meter, rate, dueAtMs), rate) < permits) return false;
    meter = takeWhenDue(meter, rate, permits, dueAtMs);
  }
  return true;
}

/** Whole permits that could be granted now. */
export function remaining(count: Count): number {
  const { rate, meter, queue } = count;
  if (queue.total > 0 && lastWaiterMs(count) > meter.atMs) return 0;
  return Math.max(0, algorithmOf(rate).available(meter, rate) - queue.total);
}

/** Whole permits that are spent and have not come back, or are reserved. */
export function inUse({ rate, meter, queue }: Count): number {
  const algorithm = algorithmOf(rate);
  const whenFresh = algorithm.available(algorithm.fresh(rate, meter.atMs), rate);
  return Math.max(0, whenFresh - algorithm.available(meter, rate)) + queue.total;
}

/** Whole milliseconds until the count is as good as fresh. */
export function resetMs(count: Count, nowMs: number): number {
  const { rate, meter, queue } = count;
  const last = projected(count);
  const refilledAtMs = last.atMs + algorithmOf(rate).resetMs(last, rate);
  const freshAtMs = queue.total === 0 ? refilledAtMs : Math.max(newestMs(queue), refilledAtMs);
  return freshAtMs <= meter.atMs ? 0 : freshAtMs - nowMs;
}
