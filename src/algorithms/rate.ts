export const ALGORITHM_NAMES = ["token-bucket", "sliding-window", "fixed-window", "smooth"] as const;
export type AlgorithmName = (typeof ALGORITHM_NAMES)[number];

export const SCOPES = ["overall", "per-client"] as const;
export type Scope = (typeof SCOPES)[number];

interface RateOf<Name extends AlgorithmName, Period = number> {
  algorithm: Name;
  limit: number;
  periodMs: Period;
  scope: Scope;
}

export interface TokenBucketRate extends RateOf<"token-bucket"> {
  burst: number;
}
export type SlidingWindowRate = RateOf<"sliding-window">;
export type FixedWindowRate = RateOf<"fixed-window", number | "month">;
export interface SmoothRate extends RateOf<"smooth"> {
  maxBurstMs: number;
  /** This is 0 if there is no warm-up. */
  warmupMs: number;
  coldFactor: number;
}

/** A rate with every default filled in. It travels with each call and is stored, so its shape is frozen. */
export type Rate = TokenBucketRate | SlidingWindowRate | FixedWindowRate | SmoothRate;

/** A rate as it was stated. What was left out depends on the rate that it replaces. */
export interface RateDraft {
  limit: number;
  periodMs: number | "month";
  algorithm?: AlgorithmName;
  scope?: Scope;
  burst?: number;
  maxBurstMs?: number;
  warmupMs?: number;
  coldFactor?: number;
}

/** A field that does not go with the rest of its rate. */
export interface Misfit {
  field: string;
  cause: string;
}

export function isSameRate(a: Rate, b: Rate): boolean {
  return (Object.keys(a) as (keyof Rate)[]).every((field) => a[field] === b[field]);
}

/** Usage carries over from one rate to another, unless the algorithm or the scope changes. */
export function carriesOver(from: Rate, to: Rate): boolean {
  return from.algorithm === to.algorithm && from.scope === to.scope;
}

/** Only a fixed window follows the calendar, so this is what the other algorithms say to "month". */
export function monthMisfit(algorithm: AlgorithmName): Misfit {
  return { field: "period", cause: `"month" needs algorithm "fixed-window"; for ${algorithm} write "30d"` };
}
