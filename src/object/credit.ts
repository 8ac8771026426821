import { algorithmOf } from "../algorithms/algorithms.ts";
import { longestMs } from "../algorithms/calendar.ts";
import type { Rate } from "../algorithms/rate.ts";
import { type Bucket, refill, spend } from "../engine/bucket.ts";
import type { Changes } from "../engine/key-state.ts";

/** This is stored beside a bucket, and says that up to `permits` more may be granted until `untilMs`, with no further write. */
export interface Credit {
  permits: number;
  untilMs: number;
}

/**
 * Credit needs a timer, and an object that waits on one for 625 ms is billed as much as for writing a row. With
 * grants at most this far apart, and at least two of them covered by each write, credit saves more than that.
 */
export const BUSY_GAP_MS = 400;
const MIN_GRANTS_COVERED = 2;
/** This many granting calls in a row make a bucket busy. */
const BUSY_STREAK = 5;
const CREDIT_MS = 10_000;
const MIN_LIMIT = 20;
const MAX_SHARE_OF_CAPACITY = 0.1;
/** A crash charges all of a credit, and nobody may be the poorer for it for longer than this. */
const MAX_LOSS_MS = 60_000;

/** A run of calls that have granted from one bucket. */
interface Streak {
  client: string;
  calls: number;
  grantedAtMs: number;
  /** Permits granted since the streak began, or since the last credit opened. */
  recent: { sinceMs: number; permits: number };
  /** No grant has come since the last call of `withdrawUnused`. */
  isUnused: boolean;
  credit?: Credit;
}

/**
 * After a crash nobody knows how much of a credit was used, or when. Charging all of it as late as it could have
 * been used is the one assumption that never admits too much: any earlier, and refill would forgive some.
 */
export function chargeCredit(bucket: Bucket, credit: Credit, nowMs: number): Bucket {
  return spend(refill(bucket, Math.min(credit.untilMs, nowMs)), credit.permits);
}

/** Write-ahead credit lets a key's busy buckets grant from memory, while storage still covers every grant. */
export class Credits {
  readonly #streaks = new Map<number, Streak>();
  readonly #isOff: boolean;

  constructor(isOff = false) {
    this.#isOff = isOff;
  }

  /** What is left of a bucket's credit. */
  of(bucket: Bucket): Credit | undefined {
    return this.#streaks.get(bucket.uid)?.credit;
  }

  get isAnyOpen(): boolean {
    return [...this.#streaks.values()].some(({ credit }) => credit);
  }

  /** Pays for the grants from credit if it can, and returns the clients whose record must be written. */
  cover({ clients, grants }: Changes, nowMs: number): Set<string> {
    // Any other change may have been to the rate, which the credit was sized for.
    if (clients.size > 0) {
      for (const streak of this.#streaks.values()) if (clients.has(streak.client)) streak.credit = undefined;
    }
    const draws = [...grants.values()].map((grant) => ({ ...grant, streak: this.#record(grant, nowMs) }));
    const isCovered = draws.every(
      ({ streak: { credit }, permits }) => credit && permits <= credit.permits && nowMs <= credit.untilMs,
    );
    if (isCovered) {
      for (const { streak, permits } of draws) if (streak.credit) streak.credit.permits -= permits;
      return clients;
    }

    // Buckets that are granted together are written together, so credit for only some of them saves nothing.
    const sizes = draws.map(({ streak, bucket, permits }) => creditSize(streak, bucket, permits, nowMs));
    const isWorthwhile = !this.#isOff && clients.size === 0 && !sizes.includes(0);
    for (const [index, { streak }] of draws.entries()) {
      streak.credit = isWorthwhile ? { permits: sizes[index] ?? 0, untilMs: nowMs + CREDIT_MS } : undefined;
      if (isWorthwhile) streak.recent = { sinceMs: nowMs, permits: 0 };
    }
    return new Set([...clients, ...draws.map(({ streak }) => streak.client)]);
  }

  /** Ends the credit of buckets that have gone quiet, and returns the clients whose record can now be exact. */
  withdrawUnused(): Set<string> {
    const clients = new Set<string>();
    for (const [uid, streak] of this.#streaks) {
      if (streak.isUnused && streak.credit) clients.add(streak.client);
      if (streak.isUnused) this.#streaks.delete(uid);
      streak.isUnused = true;
    }
    return clients;
  }

  /** Drops the streaks that hold no credit. */
  prune(): void {
    for (const [uid, { credit }] of this.#streaks) if (!credit) this.#streaks.delete(uid);
  }

  #record({ bucket, permits }: { bucket: Bucket; permits: number }, nowMs: number): Streak {
    let streak = this.#streaks.get(bucket.uid);
    // While there is credit, the timer alone says when the bucket has gone quiet.
    if (!streak || (!streak.credit && nowMs - streak.grantedAtMs > BUSY_GAP_MS)) {
      const recent = { sinceMs: nowMs, permits: 0 };
      streak = { client: bucket.client, calls: 0, grantedAtMs: nowMs, recent, isUnused: false };
      this.#streaks.set(bucket.uid, streak);
    }
    streak.calls++;
    streak.grantedAtMs = nowMs;
    streak.recent.permits += permits;
    streak.isUnused = false;
    return streak;
  }
}

/** Twice what `CREDIT_MS` would take at the recent pace, or 0 where credit would not pay. */
function creditSize(streak: Streak, bucket: Bucket, lastGrant: number, nowMs: number): number {
  const { rate } = bucket.count;
  // A former count would take over what a crash charges, and may keep it for far longer.
  if (streak.calls < BUSY_STREAK || rate.limit < MIN_LIMIT || bucket.former.length > 0) return 0;
  // A burst within a few milliseconds says little about the next few seconds.
  const observedMs = Math.max(1000, nowMs - streak.recent.sinceMs);
  const wanted = Math.ceil((2 * streak.recent.permits * CREDIT_MS) / observedMs);
  const most = Math.min(algorithmOf(rate).capacity(rate) * MAX_SHARE_OF_CAPACITY, regained(rate));
  const size = Math.min(wanted, Math.floor(most));
  return size >= MIN_GRANTS_COVERED * lastGrant ? size : 0;
}

/** What a bucket regains within `MAX_LOSS_MS` of spending it. A window gives nothing back before its period is over. */
function regained(rate: Rate): number {
  const periods = MAX_LOSS_MS / longestMs(rate.periodMs);
  return rate.limit * (algorithmOf(rate).continuous ? periods : Math.floor(periods));
}
