import type { Rate } from "../algorithms/rate.ts";
import type { BucketRef } from "./protocol.ts";

/* How a key's plan and anchor, and those that a command names, turn a policy into one rate. */

export interface StoredPlan {
  name: string;
  endsAtMs: number;
  /** The plan without an end that this one interrupts, as a trial does. */
  after?: string;
  /** The rates that take over at the end, for the policies that have plans. */
  ownRates: { policy: string; rate?: Rate }[];
}

export interface StoredAnchor {
  anchor: string;
  endsAtMs: number;
  /** The anchor without an end that this one interrupts. */
  after?: string;
}

/**
 * The policy's rate for the plan that applies. `last` is the rate of the bucket, if that is in use. A check always says
 * which plan it means, whereas a command that corrects or reads a bucket may leave it as it is.
 */
export function rateForPlan(ref: BucketRef, stored: StoredPlan | undefined, last?: Rate): Rate | undefined {
  const name = stored?.name ?? ref.plan ?? last?.plan;
  return ref.plans?.find(({ plan }) => plan === name) ?? ref.rate;
}

/**
 * The rate with its windows counted from the key's own anchor. One that a check gave stays for as long as the bucket is
 * in use, so that a caller who leaves it out cannot move the end of a billing month.
 */
export function withAnchor(rate: Rate, ref: BucketRef, stored: StoredAnchor | undefined, last?: Rate): Rate {
  if (rate.algorithm !== "fixed-window") return rate;
  if (stored) return { ...rate, anchor: stored.anchor };
  const anchor = ref.anchor ?? (last && "isAnchorFromCheck" in last ? last.anchor : undefined);
  return anchor ? { ...rate, anchor, isAnchorFromCheck: true } : rate;
}
