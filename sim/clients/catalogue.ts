import { capacityOf } from "../model/meters.ts";
import type { PartialRate, Rate } from "../model/terms.ts";
import type { Terms } from "../oracle/desk.ts";
import type { Random } from "../random.ts";

/* Draws policies and rates, each as the model knows it and as a user would write it. */

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const PERIODS_MS = [100, 1000, 1000, 3000, 7001, 10_000, 60_000, HOUR_MS];
const CALENDAR_PERIODS = [
  2000,
  15_000,
  HOUR_MS,
  6 * HOUR_MS,
  7 * HOUR_MS,
  DAY_MS,
  DAY_MS,
  7 * DAY_MS,
  "month",
  "month",
  "3 months",
];
const ZONES = ["America/New_York", "Asia/Kolkata", "Australia/Lord_Howe", "Europe/Berlin"];
/** Among them are a day that short months lack, and times of day that the clocks of those zones skip or repeat. */
export const ANCHORS = [
  "2029-01-31",
  "2029-06-15",
  "2029-08-30T02:30:00.000",
  "2029-05-03T01:30:00.000",
  "2031-03-29T14:37:05.250Z",
];
/** In the year of a run, February ends and those zones change their clocks on these days. */
export const ODD_DAYS = ["02-28", "03-10", "03-31", "04-07", "10-06", "10-27", "11-03"].map((day) =>
  Date.parse(`2030-${day}`),
);
const TIMED = ["token-bucket", "sliding-window", "fixed-window", "smooth"] as const;

export function drawRate(
  random: Random,
  algorithm: Rate["algorithm"] = random.pick(TIMED),
  isLarge = false,
): Rate {
  const limit = isLarge
    ? 20 * random.upTo(150)
    : random.chance(0.3)
      ? random.integer(20, 400)
      : random.upTo(12);
  const scope = random.chance(0.25) ? "per-client" : "overall";
  const rate: Rate = { algorithm, scope, limit, periodMs: random.pick(PERIODS_MS) };
  if (algorithm === "concurrency")
    return { ...rate, limit: random.upTo(5), periodMs: random.pick([1000, 5000, HOUR_MS]) };
  if (algorithm === "token-bucket")
    rate.burst = random.chance(0.5) ? limit : random.integer(limit >> 2 || 1, 2 * limit);
  if (algorithm === "smooth") {
    const warmupMs = random.pick([0, 0, 3000]);
    const maxBurstMs = warmupMs ? 1000 : random.pick([0, 1000, 5000]);
    Object.assign(rate, { maxBurstMs, warmupMs, coldFactor: warmupMs ? random.pick([2, 3]) : 3 });
  }
  return algorithm === "fixed-window" && random.chance(0.6)
    ? { ...rate, ...drawCalendar(random, 0.4) }
    : rate;
}

/** `share` is the chance of a zone, and that of an anchor. */
export function drawCalendar(random: Random, share: number): Pick<Rate, "periodMs" | "timeZone" | "anchor"> {
  return {
    periodMs: random.pick(CALENDAR_PERIODS),
    ...(random.chance(share) && { timeZone: random.pick(ZONES) }),
    ...(random.chance(share) && { anchor: random.pick(ANCHORS) }),
  };
}

/** A rate that follows another is most often the same with one thing changed. */
export function varyRate(random: Random, rate: Rate): Rate {
  const other = drawRate(random, rate.algorithm);
  if (rate.algorithm === "concurrency" || random.chance(0.2)) return { ...other, scope: rate.scope };
  return random.pick([
    { ...rate, limit: other.limit, ...(rate.burst && { burst: other.burst }) },
    { ...rate, limit: rate.limit * 2 },
    { ...rate, periodMs: other.periodMs },
    { ...rate, scope: other.scope },
    { ...drawRate(random), scope: rate.scope },
  ]);
}

/** A rate as `set-rate` takes it. What it leaves out comes from the rate that it replaces. */
export function drawPartialRate(random: Random, like: Rate): PartialRate {
  const partial = draftOf(varyRate(random, like));
  // A field of one algorithm, which may not be the one in force.
  if (random.chance(0.1))
    return { limit: partial.limit, ...random.pick([{ burst: 7 }, { maxBurstMs: 2000 }, { warmupMs: 2000 }]) };
  if (partial.algorithm !== like.algorithm || random.chance(0.5)) return partial;
  return { limit: partial.limit, periodMs: random.chance(0.7) ? partial.periodMs : undefined };
}

function draftOf({ plan: _plan, ...rate }: Rate): PartialRate {
  if (rate.algorithm === "concurrency")
    return { ...rate, periodMs: undefined, maxHoldMs: rate.periodMs as number };
  return rate.warmupMs
    ? { ...rate, maxBurstMs: undefined }
    : { ...rate, warmupMs: undefined, coldFactor: undefined };
}

export const stateDuration = (duration: number | string | undefined) =>
  typeof duration === "number" ? `${duration}ms` : duration;

export function statePartialRate({ periodMs, maxBurstMs, warmupMs, maxHoldMs, ...rest }: PartialRate) {
  const [period, maxBurst, warmup, maxHold] = [periodMs, maxBurstMs, warmupMs, maxHoldMs].map(stateDuration);
  return { ...rest, period, maxBurst, warmup, maxHold };
}

export function drawTerms(random: Random, name: string, rate: Rate, hasLeases: boolean): Terms {
  const mayLend = hasLeases && rate.algorithm !== "smooth" && rate.algorithm !== "concurrency";
  const mayBlock = rate.algorithm !== "concurrency";
  const blockForMs = mayBlock && random.chance(0.25) ? random.pick([500, 3000, 100_000]) : undefined;
  const overdraft = mayLend && !blockForMs && random.chance(0.4) ? random.upTo(capacityOf(rate)) : undefined;
  return {
    policy: name,
    rate,
    plans: random.chance(0.4)
      ? [
          { ...rate, plan: "free" },
          { ...rate, limit: 3 * rate.limit, plan: "pro" },
        ]
      : undefined,
    blockForMs,
    leaseMs: mayLend && random.chance(0.85) ? random.pick([1000, 3000, 10_000]) : undefined,
    overdraft,
    shadow: random.chance(0.08),
    onError: random.pick(["allow", "deny", "local"]),
  };
}

export function stateTerms({ rate, plans, blockForMs, leaseMs, overdraft, shadow, onError }: Terms) {
  return {
    ...statePartialRate(draftOf(rate as Rate)),
    plans: plans && Object.fromEntries(plans.map(({ plan, limit }) => [plan, { limit }])),
    blockFor: stateDuration(blockForMs),
    lease: stateDuration(leaseMs),
    overdraft,
    shadow,
    onError,
  };
}
