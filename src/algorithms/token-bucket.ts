import { MAX_PERMITS } from "../bounds.ts";
import type { Algorithm, Meter } from "./algorithm.ts";
import type { TokenBucketRate } from "./rate.ts";

/**
 * Amounts are whole numbers of parts, `periodMs` parts to a permit. One millisecond then refills exactly
 * `limit` parts, so nothing is ever rounded, at any rate.
 */
interface TokenBucketMeter extends Meter {
  /** Parts missing from a full bucket. More than the burst is debt. */
  readonly used: bigint;
  /**
   * How low `used` has been since each past grant. Had a grant never been made, `used` would have been lower by its
   * cost ever since, but never below zero. So the lowest since the grant is how much of it time has not yet returned.
   */
  readonly lowWater: readonly Low[];
}

/** What was in use just before the first grant of one millisecond. */
type Low = readonly [atMs: number, used: bigint];

const MAX_LOWS = 32;

const min = (a: bigint, b: bigint) => (a < b ? a : b);
const max = (a: bigint, b: bigint) => (a > b ? a : b);
/** `a - b`, but not below zero. */
const subtract = (a: bigint, b: bigint) => (a > b ? a - b : 0n);
const divideUp = (amount: bigint, by: number) => (amount + BigInt(by - 1)) / BigInt(by);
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
    const hasOwnBurst = replaced && replaced.burst !== replaced.limit;
    burst ??= hasOwnBurst ? scaledBurst(replaced, { limit, periodMs }) : limit;
    return { algorithm: "token-bucket", limit, periodMs, scope, burst };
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
    lowWater: lowsBeforeGrant(meter),
  }),

  refund({ atMs, used, lowWater }, rate, permits, takenAtMs, hasRateChanged) {
    const taken = parts(permits, rate);
    const lowest = lowWater.reduce((least, [ms, low]) => (ms > takenAtMs ? min(low, least) : least), used);
    // Lows that were merged understate what is owed. But time cannot have returned more than it has refilled.
    const unrefilled = hasRateChanged ? 0n : subtract(taken, refillOver(atMs - takenAtMs, rate));
    const owed = min(taken, max(lowest, unrefilled));
    const lowered = lowWater.map(([ms, low]): Low => [ms, ms > takenAtMs ? subtract(low, owed) : low]);
    return { atMs, used: subtract(used, owed), lowWater: lowered };
  },

  convert: ({ atMs, used, lowWater }, from, to) => ({
    atMs,
    used: divideUp(used * BigInt(to.periodMs), from.periodMs),
    lowWater: lowWater.map(([ms, low]) => [ms, (low * BigInt(to.periodMs)) / BigInt(from.periodMs)]),
  }),
};

function lowsBeforeGrant({ atMs, used, lowWater }: TokenBucketMeter): readonly Low[] {
  if (lowWater.at(-1)?.[0] === atMs) return lowWater;
  // Most grants find the bucket full, and nothing is lower than that.
  if (used === 0n) return [[atMs, used]];
  const lows = lowWater.filter(([, earlier]) => earlier < used);
  lows.push([atMs, used]);
  return lows.length <= MAX_LOWS ? lows : withClosestMerged(lows);
}

/** The closest two become one with the later time and the lower figure, which can only make a refund smaller. */
function withClosestMerged(lows: Low[]): Low[] {
  const gaps = lows.slice(1).map(([, low], index) => low - (lows[index] as Low)[1]);
  const closest = gaps.indexOf(gaps.reduce(min));
  const [[, earlier], [laterMs, later]] = lows.slice(closest) as [Low, Low];
  return lows.toSpliced(closest, 2, [laterMs, min(earlier, later)]);
}
