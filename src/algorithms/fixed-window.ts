import type { Algorithm, Meter } from "./algorithm.ts";
import { windowAt } from "./calendar.ts";
import type { FixedWindowRate } from "./rate.ts";

export interface FixedWindowMeter extends Meter {
  readonly used: number;
  /** `used` counts the grants since this time: the window's start, unless the period has changed since. */
  readonly sinceMs: number;
  /** When the count starts afresh. */
  readonly endMs: number;
}

const leftOfWindowMs = ({ atMs, endMs }: FixedWindowMeter) => endMs - atMs;

const hasSameWindows = (a: FixedWindowRate, b: FixedWindowRate) =>
  a.periodMs === b.periodMs && a.timeZone === b.timeZone && a.anchor === b.anchor;

/** One count per window of the calendar, like `INCR` and `EXPIRE` in Redis. */
export const fixedWindow: Algorithm<FixedWindowRate, FixedWindowMeter> = {
  continuous: false,
  grantsAnyCost: false,
  ownFields: { timeZone: "timeZone", anchor: "anchor" },

  // Another limit for one customer should not move the end of their day or month.
  complete(partial, replaced) {
    const { limit, periodMs, scope, timeZone = replaced?.timeZone, anchor = replaced?.anchor } = partial;
    const calendar = { ...(timeZone && { timeZone }), ...(anchor && { anchor }) };
    return { algorithm: "fixed-window", limit, periodMs, scope, ...calendar };
  },

  countsAlike: hasSameWindows,

  periodMsAt(rate, atMs) {
    const { startMs, endMs } = windowAt(rate, atMs);
    return endMs - startMs;
  },

  leaseSpanMs: (rate, atMs) => windowAt(rate, atMs).endMs - atMs,

  capacity: (rate) => rate.limit,

  fresh(rate, atMs) {
    const { startMs, endMs } = windowAt(rate, atMs);
    return { atMs, used: 0, sinceMs: startMs, endMs };
  },

  advance: (meter, rate, atMs) => (atMs < meter.endMs ? { ...meter, atMs } : fixedWindow.fresh(rate, atMs)),

  waitMs(meter, rate, cost) {
    if (cost > rate.limit) return Infinity;
    return meter.used + cost <= rate.limit ? 0 : leftOfWindowMs(meter);
  },

  available: (meter, rate) => rate.limit - meter.used,

  resetMs: (meter) => (meter.used === 0 ? 0 : leftOfWindowMs(meter)),

  guessResetMs: (_inUse, rate, atMs) => windowAt(rate, atMs).endMs - atMs,

  take: (meter, _rate, permits) => ({ ...meter, used: meter.used + permits }),

  refund: (meter, _rate, permits, takenAtMs) =>
    takenAtMs < meter.sinceMs ? meter : { ...meter, used: Math.max(0, meter.used - permits) },

  convert: (meter, from, to) =>
    hasSameWindows(from, to) ? meter : { ...meter, endMs: windowAt(to, meter.atMs).endMs },
};
