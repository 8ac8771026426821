import { MAX_SLIDING_WINDOW_LIMIT } from "../bounds.ts";
import type { Algorithm, Meter } from "./algorithm.ts";
import { add, dropThrough, EMPTY_LOG, entries, type GrantLog, newestMs, remove } from "./grant-log.ts";
import type { ConcurrencyRate, SlidingWindowRate } from "./rate.ts";

export interface SlidingWindowMeter extends Meter {
  readonly log: GrantLog;
}

/** Counts the grants of the last period, one by one. */
export const slidingLog: Omit<
  Algorithm<SlidingWindowRate | ConcurrencyRate, SlidingWindowMeter>,
  "ownFields" | "complete" | "share"
> = {
  continuous: false,
  grantsAnyCost: false,

  capacity: (rate) => rate.limit,

  fresh: (_rate, atMs) => ({ atMs, log: EMPTY_LOG }),

  advance: (meter, rate, atMs) => ({ atMs, log: dropThrough(meter.log, atMs - rate.periodMs) }),

  waitMs(meter, rate, cost) {
    if (cost > rate.limit) return Infinity;
    let missing = meter.log.total + cost - rate.limit;
    if (missing <= 0) return 0;
    for (const [grantedAtMs, permits] of entries(meter.log)) {
      missing -= permits;
      if (missing <= 0) return grantedAtMs + rate.periodMs - meter.atMs;
    }
    return Infinity;
  },

  available: (meter, rate) => rate.limit - meter.log.total,

  resetMs: (meter, rate) => Math.max(0, newestMs(meter.log) + rate.periodMs - meter.atMs),

  take: (meter, _rate, permits) => ({ ...meter, log: add(meter.log, meter.atMs, permits) }),

  refund: (meter, _rate, permits, takenAtMs) => ({ ...meter, log: remove(meter.log, takenAtMs, permits) }),

  convert: (meter, _from, to) => slidingLog.advance(meter, to, meter.atMs),
};

/** Each permit comes back exactly one period after it was granted, like Redisson's `RRateLimiter`. */
export const slidingWindow: Algorithm<SlidingWindowRate, SlidingWindowMeter> = {
  ...slidingLog,
  ownFields: {},

  complete({ limit, periodMs, scope }) {
    if (limit <= MAX_SLIDING_WINDOW_LIMIT) return { algorithm: "sliding-window", limit, periodMs, scope };
    const cause = `expected at most ${MAX_SLIDING_WINDOW_LIMIT} for a sliding window, got ${limit}`;
    return { field: "limit", cause: `${cause}; algorithm "token-bucket" takes more` };
  },

  leaseSpanMs: (rate) => rate.periodMs / 2,

  guessResetMs: (_inUse, rate) => rate.periodMs,
};
