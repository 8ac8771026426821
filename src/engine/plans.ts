import { longestMs } from "../algorithms/calendar.ts";
import type { FixedWindowRate, Rate } from "../algorithms/rate.ts";
import type { BucketRef } from "./protocol.ts";

/* How a key's plan and anchor, and those that a command names, turn a policy into one rate. */

export interface StoredPlan {
  name: string;
  endsAtMs: number;
  /** The plan without an end that this one interrupts, as a trial does. */
  after?: string;
  /** The policies that have plans, whose buckets change rate at the end. */
  ownRates: BucketRef[];
}

export interface StoredAnchor {
  anchor: string;
  endsAtMs: number;
  /** The anchor without an end that this one interrupts. */
  after?: string;
}

const DAY_MS = 24 * 60 * 60 * 1000;

/**
 * The policy's rate for the plan that applies. A check always says which plan it means, whereas a command that corrects
 * or reads a bucket may leave it at the `last`.
 */
export function rateForPlan(ref: BucketRef, stored: StoredPlan | undefined, last?: string): Rate | undefined {
  const name = stored?.name ?? ref.plan ?? last;
  return ref.plans?.find(({ plan }) => plan === name) ?? ref.rate;
}

/** The rate with its windows counted from the key's own anchor: the stored one, or else the one that was `named`. */
export function withAnchor(rate: FixedWindowRate, stored: StoredAnchor | undefined, named?: string): Rate {
  // A billing instant says when months begin. It has no say over a day that states when it begins itself.
  if ((rate.timeZone || rate.anchor) && longestMs(rate.periodMs) <= DAY_MS) return rate;
  if (stored) return { ...rate, anchor: stored.anchor };
  return named ? { ...rate, anchor: named, isAnchorFromCheck: true } : rate;
}
