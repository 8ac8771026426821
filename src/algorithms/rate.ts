import type { Period } from "./calendar.ts";

/** The algorithms that count permits over time. */
export const TIMED_ALGORITHM_NAMES = ["token-bucket", "sliding-window", "fixed-window", "smooth"] as const;
export const ALGORITHM_NAMES = [...TIMED_ALGORITHM_NAMES, "concurrency"] as const;
export type AlgorithmName = (typeof ALGORITHM_NAMES)[number];

export const SCOPES = ["overall", "per-client"] as const;
export type Scope = (typeof SCOPES)[number];

interface RateOf<Name extends AlgorithmName, Length = number> {
  algorithm: Name;
  limit: number;
  periodMs: Length;
  scope: Scope;
  /** The plan that this is the rate of, in lower case. */
  plan?: string;
}

export interface TokenBucketRate extends RateOf<"token-bucket"> {
  burst: number;
}
export type SlidingWindowRate = RateOf<"sliding-window">;
export interface FixedWindowRate extends RateOf<"fixed-window", Period> {
  timeZone?: string;
  /** Windows count from this ISO date, wall time or instant. */
  anchor?: string;
  isAnchorFromCheck?: true;
}
/** Its period is `maxHold`. */
export type ConcurrencyRate = RateOf<"concurrency">;
export interface SmoothRate extends RateOf<"smooth"> {
  maxBurstMs: number;
  /** This is 0 if there is no warm-up. */
  warmupMs: number;
  coldFactor: number;
}

/** A rate with every default filled in. It travels with each call and is stored, so it may only gain optional fields. */
export type Rate = TokenBucketRate | SlidingWindowRate | FixedWindowRate | SmoothRate | ConcurrencyRate;

/** A rate as it was stated. What was left out depends on the rate that it replaces. */
export interface PartialRate {
  limit: number;
  periodMs?: Period;
  algorithm?: AlgorithmName;
  scope?: Scope;
  burst?: number;
  maxBurstMs?: number;
  warmupMs?: number;
  coldFactor?: number;
  timeZone?: string;
  anchor?: string;
  maxHoldMs?: number;
}

/** A field that does not go with the rest of its rate. */
export interface Misfit {
  field: string;
  cause: string;
}

export function isSameRate(a: Rate, b: Rate): boolean {
  if (a === b) return true;
  for (const field in a) if (a[field as keyof Rate] !== b[field as keyof Rate]) return false;
  for (const field in b) if (a[field as keyof Rate] !== b[field as keyof Rate]) return false;
  return true;
}

export function isSamePlans(a: Rate[] | undefined, b: Rate[] | undefined): boolean {
  return (
    a === b || (a?.length === b?.length && (a ?? []).every((rate, at) => isSameRate(rate, b?.[at] as Rate)))
  );
}

/** A policy's rate for a plan, or its own if it has no such plan. */
export function rateForPlan(policy: { rate?: Rate; plans?: Rate[]; plan?: string }, name = policy.plan) {
  return policy.plans?.find(({ plan }) => plan === name) ?? policy.rate;
}

export const hasSlots = (rate: Rate | undefined): rate is ConcurrencyRate =>
  rate?.algorithm === "concurrency";
