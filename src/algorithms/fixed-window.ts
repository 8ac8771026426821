import type { Algorithm, Meter } from "./algorithm.ts";
import type { FixedWindowRate } from "./rate.ts";

export interface FixedWindowMeter extends Meter {
  readonly used: number;
  /** `used` counts the grants since this time: the window's start, unless the period has changed since. */
  readonly sinceMs: number;
}

/** The window that holds `atMs`. It includes its start and excludes its end. */
function windowAt({ periodMs }: FixedWindowRate, atMs: number): { startMs: number; endMs: number } {
  if (periodMs === "month") {
    const date = new Date(atMs);
    const [year, month] = [date.getUTCFullYear(), date.getUTCMonth()];
    return { startMs: Date.UTC(year, month), endMs: Date.UTC(year, month + 1) };
  }
  const startMs = Math.floor(atMs / periodMs) * periodMs;
  return { startMs, endMs: startMs + periodMs };
}

const leftOfWindowMs = (meter: Meter, rate: FixedWindowRate) => windowAt(rate, meter.atMs).endMs - meter.atMs;

/** One count per window of the UTC clock, like `INCR` and `EXPIRE` in Redis. */
export const fixedWindow: Algorithm<FixedWindowRate, FixedWindowMeter> = {
  continuous: false,
  grantsAnyCost: false,
  ownFields: {},

  complete: ({ limit, periodMs, scope }) => ({ algorithm: "fixed-window", limit, periodMs, scope }),

  periodMsAt(rate, atMs) {
    const { startMs, endMs } = windowAt(rate, atMs);
    return endMs - startMs;
  },

  lastMsOfCount: (rate, atMs) => windowAt(rate, atMs).endMs - 1,

  leaseSpanMs: (rate, atMs) => windowAt(rate, atMs).endMs - atMs,

  capacity: (rate) => rate.limit,

  fresh: (rate, atMs) => ({ atMs, used: 0, sinceMs: windowAt(rate, atMs).startMs }),

  advance: (meter, rate, atMs) =>
    atMs < windowAt(rate, meter.atMs).endMs ? { ...meter, atMs } : fixedWindow.fresh(rate, atMs),

  waitMs(meter, rate, cost) {
    if (cost > rate.limit) return Infinity;
    return meter.used + cost <= rate.limit ? 0 : leftOfWindowMs(meter, rate);
  },

  available: (meter, rate) => rate.limit - meter.used,

  resetMs: (meter, rate) => (meter.used === 0 ? 0 : leftOfWindowMs(meter, rate)),

  guessResetMs: (_inUse, rate, atMs) => windowAt(rate, atMs).endMs - atMs,

  take: (meter, _rate, permits) => ({ ...meter, used: meter.used + permits }),

  refund: (meter, _rate, permits, takenAtMs) =>
    takenAtMs < meter.sinceMs ? meter : { ...meter, used: Math.max(0, meter.used - permits) },

  convert: (meter) => meter,
};
