import { MAX_SLIDING_WINDOW_LIMIT } from "../bounds.ts";
import type { Algorithm } from "./algorithm.ts";
import type { ConcurrencyRate } from "./rate.ts";
import { type SlidingWindowMeter, slidingLog } from "./sliding-window.ts";

const DEFAULT_MAX_HOLD_MS = 10 * 60_000;

/**
 * At most `limit` slots are held at once, like nginx's `limit_conn`. It counts as a sliding window whose period is
 * `maxHold`: a slot that nobody releases comes back by itself, and a release is a refund.
 */
export const concurrency: Algorithm<ConcurrencyRate, SlidingWindowMeter> = {
  ...slidingLog,
  ownFields: { maxHoldMs: "maxHold" },

  complete({ limit, periodMs, maxHoldMs, scope }, replaced) {
    // Answers give `maxHold` as the period too, and a rate from an answer must be fit to store again.
    if (periodMs && periodMs !== maxHoldMs)
      return {
        field: "period",
        cause: "a limit on concurrency has none; maxHold says how long a slot lasts",
      };
    if (limit > MAX_SLIDING_WINDOW_LIMIT)
      return { field: "limit", cause: `expected at most ${MAX_SLIDING_WINDOW_LIMIT} slots, got ${limit}` };
    const holdMs = maxHoldMs ?? replaced?.periodMs ?? DEFAULT_MAX_HOLD_MS;
    return { algorithm: "concurrency", limit, periodMs: holdMs, scope };
  },

  countsAlike: () => true,
};
