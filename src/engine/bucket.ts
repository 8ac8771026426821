import { periodMsAt } from "../algorithms/algorithms.ts";
import type { Rate } from "../algorithms/rate.ts";
import { advance, freshUsage, remaining, resetMs, type Timing, type Usage } from "../algorithms/usage.ts";
import type { Standing } from "./protocol.ts";

/** The client of every bucket whose scope is overall, and of callers that name none. */
export const NO_CLIENT = "";

/** A Worker that has not reported a status by now never will. */
const PROVISIONAL_LIFETIME_MS = 2 * 60 * 1000;

/** One policy's state for one key and client. Immutable, so a check can be tried out and then dropped. */
export interface Bucket {
  readonly policy: string;
  readonly client: string;
  /** Tells this bucket from earlier ones of the same name. */
  readonly uid: number;
  readonly usage: Usage;
  /** The end of a block that the policy's `blockFor` started. */
  readonly blockedUntilMs: number;
  /** Grants that still await the origin's status. Tracked only where a refusal could start a block. */
  readonly provisional: readonly Timing[];
}

export function freshBucket(policy: string, client: string, uid: number, rate: Rate, nowMs: number): Bucket {
  return { policy, client, uid, usage: freshUsage(rate, nowMs), blockedUntilMs: 0, provisional: [] };
}

export function refill(bucket: Bucket, nowMs: number): Bucket {
  const provisional = bucket.provisional.filter(({ dueAtMs }) => nowMs < dueAtMs + PROVISIONAL_LIFETIME_MS);
  return { ...bucket, usage: advance(bucket.usage, nowMs), provisional };
}

/** From this time on, the bucket is no different from one that was never used. */
export function idleAtMs(bucket: Bucket, nowMs: number): number {
  return Math.max(nowMs + resetMs(bucket.usage, nowMs), bucket.blockedUntilMs);
}

export function standingOf({ usage }: Bucket, nowMs: number): Standing {
  return {
    limit: usage.rate.limit,
    periodMs: periodMsAt(usage.rate, nowMs),
    remaining: remaining(usage),
    resetMs: resetMs(usage, nowMs),
  };
}
