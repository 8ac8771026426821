import * as v from "valibot";
import { completeRate } from "../algorithms/algorithms.ts";
import {
  ALGORITHM_NAMES,
  type AlgorithmName,
  type PartialRate,
  type Rate,
  SCOPES,
} from "../algorithms/rate.ts";
import { MAX_PERIOD_MS, MAX_PERMITS, MIN_HOLD_MS } from "../bounds.ts";
import { Invalid } from "../invalid.ts";
import { anchor, timeZone } from "./calendar.ts";
import { duration, formatDuration, isUnit, monthsOf, period } from "./duration.ts";
import { expected, readWith } from "./parse.ts";
import { choice, fields, numberOrText, tidied, wholeNumber } from "./values.ts";

const permits = numberOrText(wholeNumber(1, MAX_PERMITS));
const factorRange = expected("a number from 1 to 1000");
const factor = v.pipe(v.number(factorRange), v.minValue(1, factorRange), v.maxValue(1000, factorRange));

export const rateEntries = {
  limit: permits,
  period: v.optional(period),
  algorithm: v.optional(choice(ALGORITHM_NAMES)),
  burst: v.optional(permits),
  maxBurst: v.optional(duration(0, MAX_PERIOD_MS)),
  warmup: v.optional(duration(0, MAX_PERIOD_MS)),
  coldFactor: v.optional(numberOrText(factor)),
  scope: v.optional(choice(SCOPES)),
  timeZone: v.optional(timeZone),
  anchor: v.optional(anchor),
  maxHold: v.optional(duration(MIN_HOLD_MS, MAX_PERIOD_MS)),
};

const SHORTHAND = /^([\d.,]+)\s*(?:(?:(?:r|reqs?|requests?)\s*)?(?:\/|per\s)\s*(\S.*)|rp([smh]))$/i;

/** Spells out a rate such as "100/minute", "10r/s" or "5 per 15 min" as its fields. */
export function tidyShorthand(input: unknown): unknown {
  const [, limit, per, initial] = (typeof input === "string" && SHORTHAND.exec(input.trim())) || [];
  const unit = per ?? initial?.toLowerCase();
  if (!unit) return input;
  // Only a fixed window can follow the calendar.
  if (monthsOf(unit) !== undefined) return { limit, period: unit, algorithm: "fixed-window" };
  return { limit, period: isUnit(unit) ? `1${unit}` : unit };
}

type Fields<Entries extends v.ObjectEntries> = v.StrictObjectSchema<Entries, undefined>;

/** An object with these fields, or a rate in shorthand. */
export function rateOr<Entries extends v.ObjectEntries>(
  entries: Entries,
): v.GenericSchema<v.InferInput<Fields<Entries>> | string, v.InferOutput<Fields<Entries>>> {
  return tidied(fields(entries, 'an object, or a rate such as "100/minute"'), tidyShorthand);
}

export const rateFields = rateOr(rateEntries);
/** A rate's fields, or shorthand such as `"100/minute"`. */
export type RateInput = v.InferInput<typeof rateFields>;

export function toPartialRate(stated: v.InferOutput<typeof rateFields>): PartialRate {
  const { limit, period, algorithm, scope, burst, maxBurst, warmup, coldFactor, timeZone, anchor } = stated;
  const durations = { periodMs: period, maxBurstMs: maxBurst, warmupMs: warmup, maxHoldMs: stated.maxHold };
  return { limit, algorithm, scope, burst, coldFactor, timeZone, anchor, ...durations };
}

export const partialRate = v.pipe(rateFields, readWith(toPartialRate));

export function readRate(partial: PartialRate, defaultAlgorithm: AlgorithmName): Rate {
  const rate = completeRate(partial, { algorithm: defaultAlgorithm, scope: "overall" });
  if ("cause" in rate) throw new Invalid(rate.cause, rate.field);
  return rate;
}

/** A rate as answers show it, and as `set-rate` takes it. It is made in a function so that a bundler can drop it. */
export const statedRate = /* @__PURE__ */ (() =>
  v.object({
    algorithm: v.picklist(ALGORITHM_NAMES),
    limit: v.number(),
    period: v.pipe(v.string(), v.description("Under a limit on concurrency this repeats `maxHold`.")),
    scope: v.picklist(SCOPES),
    burst: v.optional(v.number()),
    maxBurst: v.optional(v.string()),
    warmup: v.optional(v.string()),
    coldFactor: v.optional(v.number()),
    timeZone: v.optional(v.string()),
    anchor: v.optional(v.string()),
    maxHold: v.optional(v.string()),
  }))();
export type StatedRate = v.InferOutput<typeof statedRate>;

export function stateRate(rate: Rate): StatedRate {
  const { algorithm, limit, periodMs, scope } = rate;
  const period = typeof periodMs === "number" ? formatDuration(periodMs) : periodMs;
  const common = { algorithm, limit, period, scope };
  if ("burst" in rate) return { ...common, burst: rate.burst };
  if (rate.algorithm === "concurrency") return { ...common, maxHold: period };
  if (rate.algorithm === "fixed-window") {
    const { timeZone, anchor } = rate;
    return { ...common, ...(timeZone && { timeZone }), ...(anchor && { anchor }) };
  }
  if (!("warmupMs" in rate)) return common;
  if (rate.warmupMs === 0) return { ...common, maxBurst: formatDuration(rate.maxBurstMs) };
  return { ...common, warmup: formatDuration(rate.warmupMs), coldFactor: rate.coldFactor };
}

export function statePlans(plans: Rate[] | undefined): Record<string, StatedRate> | undefined {
  return plans && Object.fromEntries(plans.map((rate) => [rate.plan, stateRate(rate)]));
}
