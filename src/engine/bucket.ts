import type { Rate, Scope } from "../algorithms/rate.ts";
import { resetMs } from "../algorithms/room.ts";
import { advance, freshUsage, type Timing, type Usage } from "../algorithms/usage.ts";

/** The client of every bucket whose scope is overall, and of callers that name none. */
export const NO_CLIENT = "";

/** A Worker that has not said by now whether a grant stands never will. */
const PROVISIONAL_LIFETIME_MS = 2 * 60 * 1000;

/** One policy's state for one key and client. It is immutable, so a check can be tried out and then dropped. */
export interface Bucket {
  readonly policy: string;
  readonly client: string;
  /** Names the count in `usage`, so that a grant is never given back to a later count. */
  readonly uid: number;
  readonly usage: Usage;
  /** The permits that came from top-ups since `usage` was last fresh. */
  readonly drawn: number;
  /** The end of a block that the policy's `blockFor` started. */
  readonly blockedUntilMs: number;
  /** The scope under which that block was started, which says whom it binds. */
  readonly blockScope: Scope;
  /** Grants that may yet be given back. They are tracked only where that could change a refusal much. */
  readonly provisional: readonly Timing[];
  /** The counts under earlier rates, newest first. rate-change.ts says why they are kept. */
  readonly former: readonly FormerCount[];
  /** The isolates that have lately granted from this bucket by themselves. tabs.ts keeps these. */
  readonly tabs: readonly Tab[];
  /** How late the permits of its leases were charged. leased.ts says why that matters. */
  readonly lateness?: { readonly byMs: number; readonly untilMs: number };
}

/** What the object has heard from one isolate. The figures are those of its latest statements. */
export interface Tab {
  readonly id: number;
  readonly overdrawn: number;
  readonly serial: number;
  readonly used: number;
  readonly lease?: Timing & { readonly bucketUid: number; readonly lentAtMs: number };
  /** From this time on no statement of the tab is still on its way, so it can be forgotten. */
  readonly endsAtMs: number;
}

export interface FormerCount {
  readonly uid: number;
  readonly usage: Usage;
  /** The permits that the bucket has granted since this count was set aside. */
  readonly missed: number;
}

export function freshBucket(policy: string, client: string, uid: number, rate: Rate, nowMs: number): Bucket {
  return {
    policy,
    client,
    uid,
    usage: freshUsage(rate, nowMs),
    drawn: 0,
    blockedUntilMs: 0,
    blockScope: rate.scope,
    provisional: [],
    former: [],
    tabs: [],
  };
}

export function refill(bucket: Bucket, nowMs: number): Bucket {
  const { policy, client, uid, blockedUntilMs, blockScope, lateness } = bucket;
  const provisional = bucket.provisional.filter(({ dueAtMs }) => nowMs < dueAtMs + PROVISIONAL_LIFETIME_MS);
  const former = bucket.former.length === 0 ? bucket.former : stillInUse(bucket.former, nowMs);
  const tabs =
    bucket.tabs.length === 0 ? bucket.tabs : bucket.tabs.filter(({ endsAtMs }) => nowMs < endsAtMs);
  const usage = advance(bucket.usage, nowMs);
  return {
    policy,
    client,
    uid,
    usage,
    drawn: bucket.drawn > 0 && resetMs(usage, nowMs) > 0 ? bucket.drawn : 0,
    blockedUntilMs,
    blockScope,
    provisional,
    former,
    tabs,
    lateness,
  };
}

export function stillInUse(former: readonly FormerCount[], nowMs: number): FormerCount[] {
  return former
    .map((count) => ({ ...count, usage: advance(count.usage, nowMs) }))
    .filter(({ usage }) => resetMs(usage, nowMs) > 0);
}

/** The bucket with new usage, which differs from the old by `permits` granted. They are negative for a refund. */
export function withUsage(bucket: Bucket, usage: Usage, permits: number): Bucket {
  if (bucket.former.length === 0) return { ...bucket, usage };
  const former = bucket.former.map((count) => ({ ...count, missed: Math.max(0, count.missed + permits) }));
  return { ...bucket, usage, former };
}

/** From this time on, the bucket is no different from one that was never used. */
export function idleAtMs(bucket: Bucket, nowMs: number): number {
  const resetsMs = [bucket, ...bucket.former].map(({ usage }) => resetMs(usage, nowMs));
  return Math.max(nowMs + Math.max(...resetsMs), bucket.blockedUntilMs);
}

export const isIdle = (bucket: Bucket, nowMs: number) => idleAtMs(refill(bucket, nowMs), nowMs) <= nowMs;
