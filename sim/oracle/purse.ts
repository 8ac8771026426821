import { capacityOf } from "../model/meters.ts";
import { isSameRate } from "../model/rate-change.ts";
import {
  type BucketDecision,
  type Check,
  type LeaseState,
  type LeaseUpdate,
  type Rate,
  sum,
} from "../model/terms.ts";

/** A update is made up to this long before its call leaves, as it may wait to share one. */
const SHARING_MS = 50;
/** An overdraft is told of within this time. */
const TELLING_MS = 1000 + SHARING_MS;

/** One lease, as its leaseUpdates and their answers show it. The figures are running totals. */
interface Lease {
  serial: number;
  used: number;
  overdrawn: number;
  /** This much of `overdrawn` the object has acknowledged. */
  counted: number;
  /** Until `endsAtMs`, the permits that are used of its leases may rise to `ceiling`. */
  ceiling: number;
  endsAtMs: number;
  /** From this time on, what the isolate has heard or done forbids it the lease, and those asked for by this serial. */
  voidFromMs: number;
  voidThroughSerial: number;
  /** The rate under which the lease was lent. */
  rate?: Rate;
  /** The most that can have been used of its leases so far. */
  mostUsed: number;
  isOut: boolean;
  /** Whether the object has permits set aside that the isolate has heard of. */
  isLent: boolean;
}

/** What the object last said, while no other call was away. */
interface Word {
  leaseState: LeaseState;
  heardAtMs: number;
  /** The permits that the object had been told of. */
  told: number;
  lease: Lease;
}

/**
 * What one isolate may grant of one bucket by itself, worked out from what crossed its wire. Each method returns the
 * promise of docs/leases.md that was broken, if any.
 */
export class Purse {
  /** Whether a call has failed or was late. Duties are then done late, or not at all. */
  isTroubled = false;
  readonly #leases = new Map<number, Lease>();
  #granted = 0;
  /** The grants that no update has yet had to cover, oldest first. */
  #recent: { atMs: number; cost: number }[] = [];
  /** Since when the isolate has surely been overdrawn without saying so. */
  #untoldSinceMs: number | undefined;
  #word: Word | undefined;
  #terms: string | undefined;
  #wasPlain = false;
  #mostOverdraft = 0;
  /** The terms of the checks have changed, so the isolate may have begun a lease of which the wire shows nothing yet. */
  #hasManyLeases = false;
  #isOutdated = false;
  /** An isolate takes in its own change at the next check, and then drops even a lease that has come since. */
  #hasUnmetChange = false;

  /** A check is about to be decided. `isPlain` says that it comes alone, and that a lease could cover it. */
  meet({ rate, plans, plan, anchor, leaseMs, overdraft }: Check, isPlain: boolean): void {
    const terms = [
      ...Object.values(rate ?? {}).sort(),
      plans?.length,
      plan,
      anchor,
      leaseMs,
      overdraft,
    ].join();
    if (terms !== (this.#terms ?? terms)) {
      // Stating a policy in another way must not buy another overdraft.
      this.#isOutdated ||= isPlain && this.#wasPlain;
      this.#hasManyLeases = true;
      this.#word = undefined;
    }
    if (this.#hasUnmetChange) this.#word = undefined;
    this.#hasUnmetChange = false;
    this.#terms = terms;
    this.#wasPlain = isPlain;
  }

  /** Whether a lease surely covers this cost, so that the isolate has no reason to ask. */
  covers(cost: number, nowMs: number): boolean {
    const { lease, leaseState, heardAtMs } = this.#word ?? {};
    if (nowMs === heardAtMs) return false;
    if (
      !lease ||
      !leaseState?.lent ||
      this.isTroubled ||
      nowMs >= Math.min(lease.endsAtMs - SHARING_MS, lease.voidFromMs)
    )
      return false;
    return this.#granted + cost <= this.#told - lease.used + lease.ceiling;
  }

  /** `isLate` says that leaseUpdates of this instant may have told of the grant already. */
  grant(check: Check, decision: BucketDecision, nowMs: number, isLate: boolean): string | undefined {
    const { cost, client, rate } = check;
    // Under one bucket for all clients, an overdraft for each of them would multiply it.
    const overdraft = client === undefined || rate?.scope === "per-client" ? (check.overdraft ?? 0) : 0;
    this.#granted += cost;
    this.#recent.push({ atMs: nowMs, cost });
    const overdrawn = this.#granted - this.#mostLeased(nowMs);
    const owed = overdrawn - sum(this.#all, ({ counted }) => counted);
    if (overdrawn > sum(this.#all, (lease) => lease.overdrawn)) this.#untoldSinceMs ??= nowMs;
    if (!decision.estimated) return "a grant that the object did not make is not marked as estimated";
    this.#mostOverdraft = Math.max(this.#mostOverdraft, overdraft);
    if (owed > (this.#hasManyLeases ? this.#mostOverdraft * (this.#leases.size + 1) : overdraft)) {
      const terms = this.#all
        .filter(({ rate }) => rate)
        .slice(-1)
        .map(({ endsAtMs }) => (endsAtMs > nowMs ? "is used up" : `ended ${nowMs - endsAtMs} ms ago`));
      return `${owed} permits were granted that no lease covers (it ${terms[0] ?? "was never lent"}), and the overdraft is ${overdraft}`;
    }
    if (this.#isOutdated) return "the isolate granted by itself after it had changed the key or its policy";
    // An answer of this very instant may have reached the auditor and not yet the isolate.
    if (!this.#word || isLate || nowMs === this.#word.heardAtMs) return undefined;

    const { leaseState, heardAtMs, told, lease } = this.#word;
    if (leaseState.isClosed)
      return "the isolate granted by itself after it had heard that only the object may";
    if (nowMs >= heardAtMs + leaseState.resetMs || this.#hasManyLeases) return undefined;
    const lent = nowMs < lease.endsAtMs ? lease.ceiling - lease.used : lease.mostUsed - lease.used;
    const left = leaseState.remaining + lent - (this.#granted - told);
    if (left < 0) return `the isolate granted ${-left} more than it last heard was left`;
    if (decision.limit !== leaseState.rate.limit) return `an estimate has the limit ${decision.limit}`;
    const { algorithm, limit, periodMs } = leaseState.rate;
    const refillMs =
      algorithm === "token-bucket" ? Math.ceil((decision.used * Number(periodMs)) / limit) : periodMs;
    const resetMs = algorithm === "fixed-window" ? undefined : refillMs;
    if (decision.resetMs !== (resetMs ?? decision.resetMs))
      return `an estimate says that the bucket is full in ${decision.resetMs} ms`;
    const most = Math.min(left, capacityOf(leaseState.rate) - 1);
    const isKnown = !check.overdraft && !this.isTroubled;
    if (isKnown ? decision.remaining !== most : decision.remaining > most)
      return `an estimate says that ${decision.remaining} remain, and the isolate knows of ${most}`;
    return decision.used + decision.remaining === capacityOf(leaseState.rate)
      ? undefined
      : "an estimate does not add up";
  }

  /** `unplaced` is the cost of the grants of this instant that are yet to be noted. */
  send(update: LeaseUpdate, nowMs: number, unplaced: number): string | undefined {
    const { renewal, overdrawn = 0, counted = 0 } = update;
    const lease = this.#leaseOf(update);
    const lateMs = nowMs - (this.#untoldSinceMs ?? nowMs);
    const wasLent = lease.isLent;
    this.#word = undefined;
    lease.overdrawn = Math.max(lease.overdrawn, overdrawn);
    if (counted > lease.counted)
      return `a update takes ${counted} overdrawn permits for counted, of ${lease.counted}`;
    if (renewal && renewal.serial > lease.serial) {
      // Once it has said what it keeps, the isolate has given the rest back.
      Object.assign(lease, {
        serial: renewal.serial,
        used: renewal.used,
        isOut: renewal.wanted + renewal.keep > 0,
      });
      lease.isLent &&= renewal.keep > 0;
      lease.ceiling = Math.min(lease.ceiling, renewal.used + renewal.keep);
      lease.mostUsed = Math.min(lease.mostUsed, lease.ceiling);
    }
    this.#untoldSinceMs = undefined;
    if (this.#told > this.#granted + unplaced)
      return `the leaseUpdates tell of ${this.#told} permits, and ${this.#granted} were granted`;
    if (this.isTroubled || this.#hasManyLeases) return undefined;
    if (lateMs > TELLING_MS) return `an overdraft was told of after ${lateMs} ms`;
    this.#recent = this.#recent.filter(({ atMs }) => atMs >= nowMs - SHARING_MS);
    const due = this.#granted - sum(this.#recent, ({ cost }) => cost);
    if (renewal && this.#told < due)
      return `the leaseUpdates tell of ${this.#told} permits, and ${due} were granted`;
    const tardyMs = wasLent && renewal?.wanted === 0 ? nowMs - lease.endsAtMs : 0;
    return tardyMs > TELLING_MS ? `a lease was handed in ${tardyMs} ms after its term` : undefined;
  }

  /** `madeAtMs` is the latest that the update can have been made. Its term counts from then. */
  hear(update: LeaseUpdate, leaseState: LeaseState, madeAtMs: number, nowMs: number, isAlone: boolean): void {
    const { renewal, overdrawn = 0 } = update;
    const lease = this.#leaseOf(update);
    lease.counted = Math.max(lease.counted, overdrawn);
    if (renewal?.serial === lease.serial) {
      lease.isOut = leaseState.lent !== undefined || renewal.keep > 0;
      if (leaseState.lent) {
        lease.isLent = true;
        lease.rate = leaseState.rate;
        if (renewal.serial > lease.voidThroughSerial) lease.voidFromMs = Infinity;
        lease.ceiling = renewal.used + leaseState.lent.permits;
        lease.endsAtMs = madeAtMs + leaseState.lent.termMs;
      }
    }
    if (leaseState.isClosed || (isAlone && !isSameRate(lease.rate ?? leaseState.rate, leaseState.rate)))
      lease.voidFromMs = Math.min(lease.voidFromMs, nowMs + 1);
    // A new lease pays for what was overdrawn while it was on its way.
    if (this.#granted - this.#mostLeased(nowMs) <= sum(this.#all, (one) => one.overdrawn))
      this.#untoldSinceMs = undefined;
    this.#isOutdated = false;
    // Without a renewal, the update did not say how much of a lease had been used.
    const isComplete = renewal !== undefined || !lease.isOut;
    const told = this.#told;
    this.#word =
      isAlone && isComplete && !this.#hasManyLeases && !this.isTroubled
        ? { leaseState, heardAtMs: nowMs, told, lease }
        : undefined;
  }

  /** A change binds at once in the isolate that made it. */
  outdate(nowMs: number): void {
    for (const lease of this.#all)
      Object.assign(lease, {
        voidFromMs: Math.min(lease.voidFromMs, nowMs + 1),
        voidThroughSerial: lease.serial,
      });
    this.#word = undefined;
    this.#isOutdated = this.#hasUnmetChange = true;
  }

  /** The isolate has heard from the object in some other way, or has spent there. */
  doubt(): void {
    this.#word = undefined;
  }

  close(): string | undefined {
    if (this.isTroubled) return undefined;
    if (this.#all.some(({ isOut }) => isOut)) return "a lease was never handed in";
    return this.#told === this.#granted
      ? undefined
      : `${this.#granted} permits were granted, and ${this.#told} told of`;
  }

  get #all(): Lease[] {
    return [...this.#leases.values()];
  }

  get #told(): number {
    return sum(this.#all, ({ used, overdrawn }) => used + overdrawn);
  }

  /** Takes every grant so far to have drawn on a lease, if one could cover it. */
  #mostLeased(nowMs: number): number {
    const untold = this.#granted - this.#told;
    for (const lease of this.#all)
      if (nowMs < Math.min(lease.endsAtMs, lease.voidFromMs))
        lease.mostUsed = Math.max(lease.mostUsed, Math.min(lease.ceiling, lease.used + untold));
    return sum(this.#all, ({ mostUsed }) => mostUsed);
  }

  #leaseOf({ leaseId: id }: LeaseUpdate): Lease {
    const fresh = {
      serial: 0,
      used: 0,
      overdrawn: 0,
      counted: 0,
      ceiling: 0,
      endsAtMs: 0,
      mostUsed: 0,
      voidFromMs: Infinity,
      voidThroughSerial: 0,
      isOut: false,
      isLent: false,
    };
    const lease = this.#leases.get(id) ?? fresh;
    this.#leases.set(id, lease);
    // A peek under other terms replaces the lease too.
    this.#hasManyLeases ||= this.#leases.size > 1;
    return lease;
  }
}
