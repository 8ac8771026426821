/* Policies as types that refuse what the parser would. They take one spelling of each word, where it takes many. */

type Unit = "ms" | "s" | "m" | "h" | "d" | "w";

/** A number and its unit, such as `"250ms"`, `"1.5s"` or `"30d"`, or a word such as `"minute"`. */
export type Duration = `${number}${Unit}` | "second" | "minute" | "hour" | "day" | "week";

/** Calendar months, which only a fixed window can follow. There can be at most twelve. */
type Months = "month" | `${number} months` | "quarter" | "year";

/** A rate such as `"100/minute"`, `"10/s"` or `"5/15m"`. */
export type RateShorthand = `${number}/${Unit | Duration | Months}`;

interface AnyRate {
  /** The permits in each period, or under `"concurrency"` the slots. */
  limit: number;
  /** Under `"per-client"`, each `client` of a key has its own bucket. The default is `"overall"`. */
  scope?: "overall" | "per-client";
}

interface TokenBucketRate extends AnyRate {
  /** A policy that names no algorithm is a token bucket. */
  algorithm?: "token-bucket";
  period: Duration;
  /** The most permits that can be saved up. The default is `limit`. */
  burst?: number;
}

interface SlidingWindowRate extends AnyRate {
  algorithm: "sliding-window";
  period: Duration;
}

interface FixedWindowRate extends AnyRate {
  algorithm: "fixed-window";
  period: Duration | Months;
  /** An IANA name such as `"Asia/Shanghai"`. The default is UTC. */
  timeZone?: `${string}/${string}` | "UTC";
  /** Where windows count from: a date such as `"2026-01-31"`, a time in the zone, or an instant. */
  anchor?: `${number}-${number}-${string}` | Date;
}

interface SmoothRate extends AnyRate {
  algorithm: "smooth";
  period: Duration;
  /** How much idle time is saved up as permits. It does not go with `warmup`. */
  maxBurst?: Duration | 0;
  /** How long a cold bucket takes to reach its full rate. */
  warmup?: Duration | 0;
  /** How many times slower a cold bucket is. */
  coldFactor?: number;
}

interface ConcurrencyRate extends AnyRate {
  algorithm: "concurrency";
  /** How long a slot lasts unless it is released or renewed. */
  maxHold?: Duration;
}

interface AnyPolicy<Rate> {
  /** Another rate for each named plan. A plan has only the fields in which it differs. */
  plans?: Record<string, Partial<Rate> | RateShorthand>;
  /** Counts and reports, but refuses nothing. */
  shadow?: boolean;
  /** What decides when the key's object fails. The default is `"local"`, or `"deny"` with `blockFor`. */
  onError?: "allow" | "deny" | "local";
}

interface Blocking {
  /** How long a key that goes over the limit is then refused. */
  blockFor?: Duration | 0;
}

interface Lending {
  /** For how long a Worker may hold permits, which it grants without a round trip. */
  lease?: Duration | 0;
  /** How many permits a Worker may grant before the key's object has answered. */
  overdraft?: number;
}

/** With no `algorithm` the compiler accepts the fields of every algorithm, unless they are ruled out by name. */
interface NoOtherFields {
  timeZone?: never;
  anchor?: never;
  maxBurst?: never;
  warmup?: never;
  coldFactor?: never;
  maxHold?: never;
  history?: never;
}

interface TokenBucketPolicy
  extends TokenBucketRate,
    AnyPolicy<TokenBucketRate>,
    Blocking,
    Lending,
    NoOtherFields {}
interface SlidingWindowPolicy extends SlidingWindowRate, AnyPolicy<SlidingWindowRate>, Blocking, Lending {}
interface FixedWindowPolicy extends FixedWindowRate, AnyPolicy<FixedWindowRate>, Blocking, Lending {
  /** How long a window's usage is kept after it ends, such as `"400d"`. It does not go with `lease` or `overdraft`. */
  history?: Duration | 0;
}
interface SmoothPolicy extends SmoothRate, AnyPolicy<SmoothRate>, Blocking {}
interface ConcurrencyPolicy extends ConcurrencyRate, AnyPolicy<ConcurrencyRate> {}

/**
 * A policy in which a misspelt word, a duration with no unit or a field of another algorithm does not compile. Use it
 * with `satisfies`. Bounds are still checked only when the policy is read.
 *
 * @example
 * ```ts
 * import type { StrictPolicy } from "edge-weir";
 *
 * const policies = {
 *   api: "100/minute",
 *   quota: { algorithm: "fixed-window", limit: 10_000, period: "month", plans: { pro: { limit: 1_000_000 } } },
 * } satisfies Record<string, StrictPolicy>;
 * ```
 */
export type StrictPolicy =
  | TokenBucketPolicy
  | SlidingWindowPolicy
  | FixedWindowPolicy
  | SmoothPolicy
  | ConcurrencyPolicy
  | RateShorthand;
