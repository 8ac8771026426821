import type { Algorithm, Meter } from "./algorithm.ts";
import type { SmoothRate } from "./rate.ts";

interface Balance extends Meter {
  /** Time still owed for earlier grants. It is relative to `atMs`, where a float keeps its precision. */
  readonly debtMs: number;
  /** Permits saved up by resting. They are free when bursty, and dearer than fresh ones under warm-up. */
  readonly stored: number;
}

interface SmoothMeter extends Balance {
  /** The newest grant and the balance before it, from which a refund is worked out exactly. */
  readonly newest?: { readonly before: Balance; readonly permits: number };
}

const DEFAULTS = { maxBurstMs: 1000, warmupMs: 0, coldFactor: 3 };

/** The constants that a rate implies. */
function shapeOf({ limit, periodMs, maxBurstMs, warmupMs, coldFactor }: SmoothRate) {
  const intervalMs = periodMs / limit;
  // Rounding must not turn an exact tie into a wait, nor ever be worth a whole permit.
  const toleranceMs = Math.min(1e-6, intervalMs / 1000);
  if (warmupMs === 0) {
    return { intervalMs, toleranceMs, maxStored: maxBurstMs / intervalMs, restPerPermitMs: intervalMs };
  }
  const maxStored = warmupMs / (2 * intervalMs) + (2 * warmupMs) / (intervalMs * (1 + coldFactor));
  return { intervalMs, toleranceMs, maxStored, restPerPermitMs: warmupMs / maxStored };
}

/** The time that `permits` cost when `stored` are saved up. */
function chargeMs(stored: number, rate: SmoothRate, permits: number): number {
  const { intervalMs, maxStored } = shapeOf(rate);
  const drawn = Math.min(permits, stored);
  if (rate.warmupMs === 0) return (permits - drawn) * intervalMs;

  // Above the threshold a permit's price climbs in a straight line, to `coldFactor` intervals at the top.
  const threshold = rate.warmupMs / (2 * intervalMs);
  const slopeMs = ((rate.coldFactor - 1) * intervalMs) / (maxStored - threshold);
  const above = Math.max(0, stored - threshold);
  const drawnAbove = Math.min(drawn, above);
  return permits * intervalMs + slopeMs * drawnAbove * (above - drawnAbove / 2);
}

const wholeMs = (durationMs: number, rate: SmoothRate) =>
  Math.max(0, Math.ceil(durationMs - shapeOf(rate).toleranceMs));

/** Grants any cost once earlier grants are paid for, and makes the next caller wait, like Guava's `RateLimiter`. */
export const smooth: Algorithm<SmoothRate, SmoothMeter> = {
  continuous: true,
  grantsAnyCost: true,
  ownFields: { maxBurstMs: "maxBurst", warmupMs: "warmup", coldFactor: "coldFactor" },

  complete(partial, replaced) {
    const { limit, periodMs, scope } = partial;
    if (partial.warmupMs && partial.maxBurstMs !== undefined)
      return { field: "maxBurst", cause: "does not go with warmup, which allows no burst" };
    // As with Guava's setRate, a new number of permits alone keeps the limiter's character.
    const kept = (!partial.algorithm && replaced) || DEFAULTS;
    const { maxBurstMs = kept.maxBurstMs, coldFactor = kept.coldFactor } = partial;
    const { warmupMs = partial.maxBurstMs === undefined ? kept.warmupMs : 0 } = partial;
    return { algorithm: "smooth", limit, periodMs, scope, maxBurstMs, warmupMs, coldFactor };
  },

  // The store is carried over by how full it is, and a small one fills sooner than a large one.
  countsAlike: (a, b) => a.maxBurstMs === b.maxBurstMs && a.warmupMs === b.warmupMs,

  capacity: (rate) => (rate.warmupMs === 0 ? Math.floor(shapeOf(rate).maxStored) : 0),

  fresh: (rate, atMs) => ({ atMs, debtMs: 0, stored: shapeOf(rate).maxStored }),

  advance(meter, rate, atMs) {
    const restMs = atMs - meter.atMs - meter.debtMs;
    if (restMs < 0) return { ...meter, atMs, debtMs: -restMs };
    const { maxStored, restPerPermitMs } = shapeOf(rate);
    const stored = Math.min(maxStored, meter.stored + restMs / restPerPermitMs);
    return { ...meter, atMs, debtMs: 0, stored };
  },

  waitMs: (meter, rate) => wholeMs(meter.debtMs, rate),

  available(meter, rate) {
    const { intervalMs, toleranceMs } = shapeOf(rate);
    const free = rate.warmupMs === 0 && meter.debtMs <= toleranceMs ? meter.stored : 0;
    // One more permit is granted than has been saved up, and the next caller waits for it.
    return Math.floor(free + (toleranceMs - meter.debtMs) / intervalMs) + 1;
  },

  resetMs(meter, rate) {
    const { maxStored, restPerPermitMs } = shapeOf(rate);
    return wholeMs(meter.debtMs + (maxStored - meter.stored) * restPerPermitMs, rate);
  },

  take(meter, rate, permits) {
    const { atMs, debtMs, stored, newest } = meter;
    return {
      ...meter,
      debtMs: debtMs + chargeMs(stored, rate, permits),
      stored: Math.max(0, stored - permits),
      newest:
        newest?.before.atMs === atMs
          ? { before: newest.before, permits: newest.permits + permits }
          : { before: { atMs, debtMs, stored }, permits },
    };
  },

  refund(meter, rate, permits, takenAtMs) {
    const { newest } = meter;
    if (newest?.before.atMs === takenAtMs) {
      const retaken = smooth.take(newest.before, rate, Math.max(0, newest.permits - permits));
      return smooth.advance(retaken, rate, meter.atMs);
    }
    // Under warm-up a later grant means that time has paid for this one.
    if (rate.warmupMs > 0) return meter;
    const unpaidMs = permits * shapeOf(rate).intervalMs - (meter.atMs - takenAtMs);
    if (unpaidMs <= 0) return meter;
    const { debtMs, stored } = smooth.advance({ ...meter, atMs: 0 }, rate, unpaidMs);
    return { atMs: meter.atMs, debtMs, stored };
  },

  // Debt stays as time, and the store stays as full as it was.
  convert({ atMs, debtMs, stored }, from, to) {
    const { maxStored } = shapeOf(from);
    const fullness = maxStored > 0 ? stored / maxStored : Number(wholeMs(debtMs, from) === 0);
    return { atMs, debtMs, stored: fullness * shapeOf(to).maxStored };
  },

  bringForward: (meter, atMs) => ({ ...meter, atMs, debtMs: meter.debtMs + (meter.atMs - atMs) }),
};
