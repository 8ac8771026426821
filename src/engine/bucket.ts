import type { FixedWindowMeter } from "../algorithms/fixed-window.ts";
import type { Rate, Scope } from "../algorithms/rate.ts";
import { resetMs } from "../algorithms/room.ts";
import { advance, freshUsage, type Timing, type Usage } from "../algorithms/usage.ts";
import { MAX_ENDED_WINDOWS } from "../bounds.ts";
import { idLifetimeMs } from "./ids.ts";
import type { Lot } from "./top-ups.ts";

/** The client of every bucket whose scope is overall, and of callers that name none. */
export const NO_CLIENT = "";

/** A Worker that has not said by now whether a grant stands never will. */
const PROVISIONAL_LIFETIME_MS = 2 * 60 * 1000;

/** The usage under one rate, or under rates that count alike. */
export interface Count {
  /** Names the count, so that a grant is never given back to a later one. */
  readonly uid: number;
  readonly usage: Usage;
  /** A fixed window has this once it has met an id or a top-up. account.ts keeps it. */
  readonly account?: Account;
  /** What it counts of other counts' grants. rate-change.ts keeps this. */
  readonly inherited?: {
    /** The counts that it is a copy of, each with how often its rate had changed by then. */
    readonly sources: readonly (readonly [uid: number, rateChanges: number])[];
    /** The permits that it took over in one piece, newest first. */
    readonly takeovers: readonly Timing[];
  };
}

/** One policy's state for one key and client. It is immutable, so a check can be tried out and then dropped. */
export interface Bucket extends Count {
  readonly policy: string;
  readonly client: string;
  /** The permits that came from top-ups since `usage` was last fresh. */
  readonly drawn: number;
  /** The bucket as it stood at the end of earlier windows that a settle may yet correct, newest first. */
  readonly ended?: readonly Bucket[];
  /** What a client has been granted since the overall count last took over its usage, if that ever did. */
  readonly unmerged?: number;
  /** The end of a block that the policy's `blockFor` started. */
  readonly blockedUntilMs: number;
  /** The scope under which that block was started, which says whom it binds. */
  readonly blockScope: Scope;
  /** Grants that may yet be given back. They are tracked only where that could change a refusal much. */
  readonly provisional: readonly Timing[];
  /** The counts under earlier rates, newest first. rate-change.ts says why they are kept. */
  readonly former: readonly FormerCount[];
  /** The isolates that have lately granted from this bucket by themselves. tabs.ts keeps these. */
  readonly leases: readonly Lease[];
  /** How late the permits of its leases were charged. leased.ts says why that matters. */
  readonly lateness?: { readonly byMs: number; readonly untilMs: number };
}

export interface Account {
  /** What top-ups have paid for the window, in the order in which the lots end. */
  readonly paid: readonly Lot[];
  /** The permits that nothing has paid for, since top-ups last did. */
  readonly debt: number;
  /** What top-ups were given back because the limit had room for it. */
  readonly repaid?: number;
}

/** What the object has heard from one isolate. The figures are those of its latest leaseUpdates. */
export interface Lease {
  readonly id: number;
  readonly overdrawn: number;
  readonly serial: number;
  readonly used: number;
  readonly lent?: Timing & { readonly bucketUid: number; readonly lentAtMs: number };
  /** From this time on no update of the lease is still on its way, so it can be forgotten. */
  readonly endsAtMs: number;
}

export interface FormerCount extends Count {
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
    leases: [],
  };
}

export function windowOf({ rate, meter }: Usage): FixedWindowMeter | undefined {
  return rate.algorithm === "fixed-window" ? (meter as FixedWindowMeter) : undefined;
}

export function refill(bucket: Bucket, nowMs: number): Bucket {
  const { policy, client, uid, blockedUntilMs, blockScope, lateness, inherited, unmerged } = bucket;
  const provisional = bucket.provisional.filter(({ dueAtMs }) => nowMs < dueAtMs + PROVISIONAL_LIFETIME_MS);
  const former = bucket.former.length === 0 ? bucket.former : stillInUse(bucket.former, nowMs);
  const leases =
    bucket.leases.length === 0 ? bucket.leases : bucket.leases.filter(({ endsAtMs }) => nowMs < endsAtMs);
  const usage = advance(bucket.usage, nowMs);
  const endMs = windowOf(bucket.usage)?.endMs ?? Infinity;
  const hasEnded = nowMs >= endMs;
  const ended =
    hasEnded && bucket.account ? [asOf(bucket, endMs - 1), ...(bucket.ended ?? [])] : bucket.ended;
  return {
    policy,
    client,
    uid,
    usage,
    inherited,
    drawn: bucket.drawn > 0 && !hasEnded && resetMs(usage, nowMs) > 0 ? bucket.drawn : 0,
    account: hasEnded ? undefined : bucket.account,
    ended: ended && stillOpen(ended, nowMs),
    unmerged,
    blockedUntilMs,
    blockScope,
    provisional,
    former,
    leases,
    lateness,
  };
}

/** The count of a bucket's window at its last instant, and its account. */
function asOf({ policy, client, uid, usage, inherited, drawn, account }: Bucket, lastMs: number): Bucket {
  const fresh = freshBucket(policy, client, uid, usage.rate, lastMs);
  return {
    ...fresh,
    usage: { ...fresh.usage, meter: advance(usage, lastMs).meter },
    inherited,
    drawn,
    account,
  };
}

/** When the last id of a window with an account has ended. */
function closesAtMs({ usage, account }: Bucket): number {
  const window = account && windowOf(usage);
  return window ? window.endMs + idLifetimeMs(window.endMs - window.sinceMs) : 0;
}

/** Short windows end by the hundred while an id lasts. So an older one is kept only if top-ups have paid for it. */
export function stillOpen(ended: readonly Bucket[], nowMs: number): Bucket[] | undefined {
  const open = ended.filter((one, index) => nowMs < closesAtMs(one) && (index === 0 || one.drawn > 0));
  return open.length > 0 ? open.slice(0, MAX_ENDED_WINDOWS) : undefined;
}

export function stillInUse(former: readonly FormerCount[], nowMs: number): FormerCount[] {
  return former
    .map((count) => ({ ...count, usage: advance(count.usage, nowMs) }))
    .filter(({ usage }) => resetMs(usage, nowMs) > 0);
}

/** The bucket with new usage, which differs from the old by `permits` granted. */
export function withUsage(bucket: Bucket, usage: Usage, permits: number): Bucket {
  if (bucket.former.length === 0 && bucket.unmerged === undefined) return { ...bucket, usage };
  const former = bucket.former.map((count) => ({ ...count, missed: Math.max(0, count.missed + permits) }));
  const unmerged = bucket.unmerged === undefined ? undefined : Math.max(0, bucket.unmerged + permits);
  return { ...bucket, usage, former, unmerged };
}

/** From this time on, the bucket is no different from one that was never used. */
function idleAtMs(bucket: Bucket, nowMs: number): number {
  const resetsMs = [bucket, ...bucket.former].map(({ usage }) => resetMs(usage, nowMs));
  return Math.max(nowMs + Math.max(...resetsMs), bucket.blockedUntilMs);
}

/** From this time on, the bucket matters to no settle either. */
export function keptUntilMs(bucket: Bucket, nowMs: number): number {
  const refilled = refill(bucket, nowMs);
  return Math.max(idleAtMs(refilled, nowMs), ...[refilled, ...(refilled.ended ?? [])].map(closesAtMs));
}

export const isIdle = (bucket: Bucket, nowMs: number) => idleAtMs(refill(bucket, nowMs), nowMs) <= nowMs;
