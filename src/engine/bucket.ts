import { resetMs } from "../algorithms/availability.ts";
import { advance, type Count, freshCount, type Timing, take, timeOf, windowOf } from "../algorithms/count.ts";
import type { Rate, Scope } from "../algorithms/rate.ts";
import { MAX_ENDED_WINDOWS, MAX_ID_LIFETIME_MS, MIN_ID_LIFETIME_MS } from "../bounds.ts";
import type { BucketRef } from "./protocol.ts";
import type { WindowTopUps } from "./top-ups.ts";

/** The client of every bucket whose scope is overall, and of callers that name none. */
export const NO_CLIENT = "";

/** A Worker that has not said by now whether a grant stands never will. */
const PROVISIONAL_LIFETIME_MS = 2 * 60 * 1000;

/** One policy's state for one key and client. It is immutable, so a check can be tried out and then dropped. */
export interface Bucket extends NamedCount {
  readonly policy: string;
  readonly client: string;
  /** The permits that came from top-ups since the count was last fresh. */
  readonly drawn: number;
  /** The bucket as it stood at the end of earlier windows that a settle may yet correct, newest first. */
  readonly ended?: readonly Bucket[];
  /** A change of scope adds each client's usage to the overall count. This is what the client has been granted since. */
  readonly unmerged?: number;
  /** The end of a block that the policy's `blockFor` started. */
  readonly blockedUntilMs: number;
  /** The scope under which that block was started, which says whom it binds. */
  readonly blockScope: Scope;
  /** Grants that may yet be given back. They are tracked only where that could change a refusal much. */
  readonly provisional: readonly Timing[];
  /** The counts under earlier rates, newest first. rate-change.ts says why they are kept. */
  readonly former: readonly FormerCount[];
  /** One for each isolate that has lately granted from this bucket by itself. leases.ts keeps these. */
  readonly leases: readonly Lease[];
  /** How late the permits of its leases were charged. leased.ts says why that matters. */
  readonly lateness?: { readonly byMs: number; readonly untilMs: number };
}

export interface NamedCount {
  /** Names the count, so that a grant is never given back to a later one. */
  readonly uid: number;
  readonly count: Count;
  /** A fixed window has this once it has met an id or a top-up, and is then kept after its end. */
  readonly topUps?: WindowTopUps;
  /** What it counts of other counts' grants. rate-change.ts keeps this. */
  readonly inherited?: {
    /** The counts that it is a copy of, each with how often its rate had changed by then. */
    readonly sources: readonly (readonly [uid: number, rateChanges: number])[];
    /** The permits that it took over in one piece, newest first. */
    readonly takeovers: readonly Timing[];
  };
}

export interface FormerCount extends NamedCount {
  /** The permits that the bucket has granted since this count was set aside. */
  readonly missed: number;
}

/** What the object has heard from one isolate. The figures are those of its latest updates. */
export interface Lease {
  readonly id: number;
  readonly overdrawn: number;
  readonly serial: number;
  readonly used: number;
  readonly lent?: Timing & { readonly bucketUid: number; readonly lentAtMs: number };
  /** From this time on no update of the lease is still on its way, so it can be forgotten. */
  readonly endsAtMs: number;
}

export const clientUnder = ({ scope }: Rate, { client = NO_CLIENT }: BucketRef) =>
  scope === "per-client" ? client : NO_CLIENT;

export function freshBucket(policy: string, client: string, uid: number, rate: Rate, nowMs: number): Bucket {
  return copyOf({
    policy,
    client,
    uid,
    count: freshCount(rate, nowMs),
    drawn: 0,
    blockedUntilMs: 0,
    blockScope: rate.scope,
    provisional: [],
    former: [],
    leases: [],
  });
}

/** A copy to be altered. Every check comes through here, and naming the fields is faster than spreading them. */
export function copyOf(bucket: Bucket): { -readonly [Field in keyof Bucket]: Bucket[Field] } {
  const { policy, client, uid, count, inherited, drawn, topUps, ended, unmerged } = bucket;
  const { blockedUntilMs, blockScope, provisional, former, leases, lateness } = bucket;
  // biome-ignore format: one field to a line would hide that this only copies them.
  return {
    policy, client, uid, count, inherited, drawn, topUps, ended, unmerged,
    blockedUntilMs, blockScope, provisional, former, leases, lateness,
  };
}

/** One command views a bucket several times. This knows a plain bucket that has seen this time and holds nothing that ends by it. */
function isUpToDate({ count, drawn, topUps, ended, provisional, former, leases }: Bucket, nowMs: number) {
  const isPlain = drawn + provisional.length + former.length === 0 && !topUps && !ended;
  return nowMs <= timeOf(count) && isPlain && !hasEndedLease(leases, nowMs);
}

function hasEndedLease(leases: readonly Lease[], nowMs: number): boolean {
  for (const { endsAtMs } of leases) if (nowMs >= endsAtMs) return true;
  return false;
}

export function refill(bucket: Bucket, nowMs: number): Bucket {
  const { drawn, provisional, former, leases } = bucket;
  if (isUpToDate(bucket, nowMs)) return bucket;
  const next = copyOf(bucket);
  next.count = advance(bucket.count, nowMs);
  const endMs = windowOf(bucket.count)?.endMs ?? Infinity;
  const hasEnded = nowMs >= endMs;
  const ended = hasEnded && bucket.topUps ? [asOf(bucket, endMs - 1), ...(bucket.ended ?? [])] : bucket.ended;
  if (ended) next.ended = stillOpen(ended, nowMs);
  if (hasEnded) next.topUps = undefined;
  next.drawn = drawn > 0 && !hasEnded && resetMs(next.count, nowMs) > 0 ? drawn : 0;
  if (provisional.length > 0)
    next.provisional = provisional.filter(({ dueAtMs }) => nowMs < dueAtMs + PROVISIONAL_LIFETIME_MS);
  if (former.length > 0) next.former = stillInUse(former, nowMs);
  if (hasEndedLease(leases, nowMs)) next.leases = leases.filter(({ endsAtMs }) => nowMs < endsAtMs);
  return next;
}

/** Takes permits now, whether or not they are there. */
export const spend = (bucket: Bucket, permits: number) =>
  withCount(bucket, take(bucket.count, permits), permits);

/** The bucket with a new count, which differs from the old by `permits` granted. */
export function withCount(bucket: Bucket, count: Count, permits: number): Bucket {
  const { former, unmerged } = bucket;
  const next = copyOf(bucket);
  next.count = count;
  if (former.length > 0)
    next.former = former.map((one) => ({ ...one, missed: Math.max(0, one.missed + permits) }));
  if (unmerged !== undefined) next.unmerged = Math.max(0, unmerged + permits);
  return next;
}

export function stillInUse(former: readonly FormerCount[], nowMs: number): FormerCount[] {
  return former
    .map((one) => ({ ...one, count: advance(one.count, nowMs) }))
    .filter(({ count }) => resetMs(count, nowMs) > 0);
}

/** A bucket's window at its last instant, with what top-ups paid for it and nothing else. */
function asOf({ policy, client, uid, count, inherited, drawn, topUps }: Bucket, lastMs: number): Bucket {
  const fresh = freshBucket(policy, client, uid, count.rate, lastMs);
  return {
    ...fresh,
    count: { ...fresh.count, meter: advance(count, lastMs).meter },
    inherited,
    drawn,
    topUps,
  };
}

/** Short windows end by the hundred while an id lasts. So an older one is kept only if top-ups have paid for it. */
export function stillOpen(ended: readonly Bucket[], nowMs: number): Bucket[] | undefined {
  const open = ended.filter((one, index) => nowMs < closesAtMs(one) && (index === 0 || one.drawn > 0));
  return open.length > 0 ? open.slice(0, MAX_ENDED_WINDOWS) : undefined;
}

/** How long an id lasts, if its grant can count for `countsMs`. */
export const idLifetimeMs = (countsMs: number) =>
  Math.min(MAX_ID_LIFETIME_MS, Math.max(MIN_ID_LIFETIME_MS, countsMs));

/** When the last id of a window has ended, if it is one that is kept. */
function closesAtMs({ count, topUps }: Bucket): number {
  const window = topUps && windowOf(count);
  return window ? window.endMs + idLifetimeMs(window.endMs - window.sinceMs) : 0;
}

/** From this time on, the bucket is no different from one that was never used. */
function idleAtMs(bucket: Bucket, nowMs: number): number {
  let longestMs = resetMs(bucket.count, nowMs);
  for (const { count } of bucket.former) longestMs = Math.max(longestMs, resetMs(count, nowMs));
  return Math.max(nowMs + longestMs, bucket.blockedUntilMs);
}

/** From this time on, the bucket matters to no settle either. */
export function keptUntilMs(bucket: Bucket, nowMs: number): number {
  const refilled = refill(bucket, nowMs);
  const untilMs = Math.max(idleAtMs(refilled, nowMs), closesAtMs(refilled));
  return refilled.ended ? Math.max(untilMs, ...refilled.ended.map(closesAtMs)) : untilMs;
}

export const isIdle = (bucket: Bucket, nowMs: number) => idleAtMs(refill(bucket, nowMs), nowMs) <= nowMs;
