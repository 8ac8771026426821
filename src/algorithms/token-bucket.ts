import { MAX_PERMITS } from "../bounds.ts";
import type { Algorithm, Meter } from "./algorithm.ts";
import { divideUp, max, min, subtract } from "./bigints.ts";
import { type LowWater, lowerSince, lowestSince, mark } from "./low-water.ts";
import { monthMisfit, type TokenBucketRate } from "./rate.ts";

/**
 * Amounts are whole numbers of parts, `periodMs` parts to a permit. One millisecond then refills exactly
 * `limit` parts, so nothing is ever rounded, at any rate.
 */
export interface TokenBucketMeter extends Meter {
  /** Parts missing from a full bucket. More than the burst is debt. */
  readonly used: bigint;
  readonly lowWater: LowWater;
}

const parts = (permits: number, rate: TokenBucketRate) => BigInt(permits) * BigInt(rate.periodMs);
const refillOver = (durationMs: number, rate: TokenBucketRate) => BigInt(durationMs) * BigInt(rate.limit);

/** A burst that stayed would undo half of a change of rate: a page's parts would still be refused, or a flood still pass. */
export function scaledBurst(before: TokenBucketRate, after: { limit: number; periodMs: number }): number {
  const scaled = (before.burst * (after.limit / after.periodMs)) / (before.limit / before.periodMs);
  return Math.min(MAX_PERMITS, Math.max(1, Math.round(scaled)));
}

/** Holds `burst` permits and refills steadily, like Go's `x/time/rate`. */
export const tokenBucket: Algorithm<TokenBucketRate, TokenBucketMeter> = {
  continuous: true,
  grantsAnyCost: false,
  ownFields: { burst: "burst" },

  complete({ limit, periodMs, scope, burst }, replaced) {
    const algorithm = "token-bucket";
    if (typeof periodMs === "string") return monthMisfit(algorithm, periodMs);
    const hasOwnBurst = replaced && replaced.burst !== replaced.limit;
    burst ??= hasOwnBurst ? scaledBurst(replaced, { limit, periodMs }) : limit;
    return { algorithm, limit, periodMs, scope, burst };
  },

  // A longer period divides the rate evenly, whatever the limit.
  share: (rate, shards, split) => ({ ...rate, periodMs: rate.periodMs * shards, burst: split(rate.burst) }),

  capacity: (rate) => rate.burst,

  fresh: (_rate, atMs) => ({ atMs, used: 0n, lowWater: [] }),

  advance: (meter, rate, atMs) => ({
    atMs,
    used: subtract(meter.used, refillOver(atMs - meter.atMs, rate)),
    lowWater: meter.lowWater,
  }),

  waitMs(meter, rate, cost) {
    if (cost > rate.burst) return Infinity;
    return Number(divideUp(subtract(meter.used, parts(rate.burst - cost, rate)), rate.limit));
  },

  available: (meter, rate) => rate.burst - Number(divideUp(meter.used, rate.periodMs)),

  resetMs: (meter, rate) => Number(divideUp(meter.used, rate.limit)),

  guessResetMs: (inUse, rate) => Math.ceil((inUse * rate.periodMs) / rate.limit),

  take: (meter, rate, permits) => ({
    atMs: meter.atMs,
    used: meter.used + parts(permits, rate),
    lowWater: mark(meter.lowWater, meter.atMs, meter.used),
  }),

  refund(meter, rate, permits, takenAtMs, hasRateChanged) {
    const taken = parts(permits, rate);
    // Marks that were merged understate what is owed. But time cannot have returned more than it has refilled.
    const unrefilled = hasRateChanged ? 0n : subtract(taken, refillOver(meter.atMs - takenAtMs, rate));
    const owed = min(taken, max(lowestSince(meter.lowWater, takenAtMs, meter.used), unrefilled));
    return {
      ...meter,
      used: subtract(meter.used, owed),
      lowWater: lowerSince(meter.lowWater, takenAtMs, owed),
    };
  },

  convert: (meter, from, to) => ({
    atMs: meter.atMs,
    used: divideUp(meter.used * BigInt(to.periodMs), from.periodMs),
    lowWater: meter.lowWater.map(([atMs, used]) => [
      atMs,
      (used * BigInt(to.periodMs)) / BigInt(from.periodMs),
    ]),
  }),
};
