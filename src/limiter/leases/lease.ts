import { algorithmOf, periodMsAt } from "../../algorithms/algorithms.ts";
import type { Rate } from "../../algorithms/rate.ts";
import { rateForPlan } from "../../algorithms/rate.ts";
import type { BucketDecision, Check, LeaseState, LeaseUpdate, Renewal } from "../../engine/protocol.ts";
import { isCommonKey } from "../../rules/common-keys.ts";
import { bucketOf } from "../../rules/policy.ts";
import { Term } from "./term.ts";

/**
 * Every isolate shares a common key. If each overdrew it whenever it had refilled, a flood that is spread thinly would
 * never be stopped. So one that is found spent is overdrawn again only once it has had room for this long.
 */
const WARY_MS = 60_000;

/** One update of a lease, from when it leaves until it is answered or fails. */
export interface Call {
  lease: Lease;
  update: LeaseUpdate;
  serial: number;
  sentAtMs: number;
  /** The cost of the checks that it rides with, and the most that it can take from the bucket, with what is lent. */
  cost: number;
  permits: number;
  /** All of these had been taken before it left, so its answer accounts for them. */
  takenBefore: number;
}

/**
 * What one isolate holds and owes of one bucket. It makes no calls: updates.ts does.
 *
 * It goes by what the object last said was free, less all that the isolate may have taken since. If no other isolate
 * uses the bucket, at least that much is free there, however the calls overtake each other.
 */
export class Lease {
  /** The check that began the lease. Those that follow have the same bucket and policy. */
  readonly check: Check;
  readonly overdraft: number;
  /** Only a policy with `lease` has permits lent to it. */
  readonly term: Term | undefined;
  /** The call that renews the term or tells of an overdraft, while it is away. */
  call: Call | undefined;
  /** Until this time, a request is waiting to tell of what is overdrawn. */
  gatheringUntilMs = 0;
  /** The permits that requests mean to take here, once their other keys have answered. */
  earmarked = 0;
  readonly #id: number;
  #rate: Rate;
  /** Permits that were overdrawn, those of them that an update has told of, and those known to be counted. */
  #overdrawn = 0;
  #told = 0;
  #counted = 0;
  /** Permits that were granted, overdrawn or lent here, and the total at which the bucket is empty. */
  #taken = 0;
  #maxTaken: number;
  /** Permits that the calls in flight may take. */
  #asked = 0;
  /** Those of the calls in flight that ask for permits to be lent. */
  #borrowing: Call[] = [];
  /** From this time on the bucket is taken to be full, as it is before the object has said anything. */
  #fullAtMs = 0;
  #isClosed = false;
  /** When a common key was last found spent, for as long as that stops its overdraft. */
  #spentAtMs: number | undefined;
  #serial = 0;
  #heardThroughSerial = 0;

  constructor(check: Check, id: number) {
    this.check = check;
    this.term = check.leaseMs ? new Term(check.leaseMs) : undefined;
    this.#id = id;
    this.#rate = rateForPlan(check) as Rate;
    this.#maxTaken = this.#capacity;
    // Under one bucket for all clients, an overdraft for each of them would multiply it.
    const isOwnBucket = check.client === undefined || this.#rate.scope === "per-client";
    this.overdraft = isOwnBucket ? (check.overdraft ?? 0) : 0;
  }

  get owed(): number {
    return this.#overdrawn - this.#counted;
  }

  get untold(): number {
    return this.#overdrawn - this.#told;
  }

  /**
   * Whether what is untold should gather no longer. The rest of the overdraft must last until the object has answered, and
   * permits that are charged late come back late, which a key near its limit would feel.
   */
  get isPressing(): boolean {
    return this.untold > 0 && this.untold >= Math.min(this.overdraft / 3, this.room / 10);
  }

  /** The permits that are free at the object even if every call in flight is granted. */
  get room(): number {
    return this.#free - this.#asked;
  }

  held(nowMs: number): number {
    return this.term?.held(nowMs) ?? 0;
  }

  covers(cost: number, nowMs: number): boolean {
    const isIdle = this.owed === 0 && this.#asked === 0 && !this.term?.renewal;
    if (isIdle && !this.#isClosed && nowMs >= this.#fullAtMs) this.#maxTaken = this.#taken + this.#capacity;
    if (cost <= this.held(nowMs)) return true;
    return this.owed + cost <= this.overdraft && cost <= this.room && this.#spentAtMs === undefined;
  }

  /** Takes permits that the lease `covers`. */
  grant(cost: number, nowMs: number): void {
    this.term?.noteCheck(cost, nowMs);
    if (cost <= this.held(nowMs)) this.term?.use(cost);
    else this.#overdraw(cost);
  }

  /** Notes permits that the isolate has taken at the object in some other way. */
  spend(permits: number): void {
    this.#taken += permits;
  }

  /** A grant's decision, as the object would give it if no other isolate had asked since its last answer. */
  estimate(nowMs: number): BucketDecision {
    const rate = this.#rate;
    const capacity = this.#capacity;
    const remaining = Math.min(capacity - 1, this.#free + this.held(nowMs));
    return {
      limit: rate.limit,
      periodMs: periodMsAt(rate, nowMs),
      used: capacity - remaining,
      remaining,
      resetMs: algorithmOf(rate).guessResetMs?.(capacity - remaining, rate, nowMs) ?? 0,
      retryAfterMs: 0,
      waitMs: 0,
      estimated: true,
    };
  }

  /** Every update tells of all that is owed, so no check can overtake an overdraft and spend the same permits. */
  open(cost: number, renewal: Renewal | undefined, sentAtMs: number): Call {
    const update = bucketOf(this.check) as LeaseUpdate;
    update.leaseId = this.#id;
    update.renewal = renewal;
    if (this.owed > 0) {
      update.overdrawn = this.#overdrawn;
      update.counted = this.#counted;
    }
    this.#told = this.#overdrawn;
    const permits = cost + this.#mostLent(renewal);
    this.#asked += permits;
    const call = {
      lease: this,
      update,
      serial: ++this.#serial,
      sentAtMs,
      cost,
      permits,
      takenBefore: this.#taken,
    };
    if (renewal || cost === 0) this.call = call;
    if (renewal?.wanted) this.#borrowing.push(call);
    return call;
  }

  /** A call that has no `state` has failed. It may have taken all that it asked for, and what it told of is still owed. */
  close(call: Call, state: LeaseState | undefined, isGranted: boolean, nowMs: number): void {
    const { overdrawn = 0, renewal } = call.update;
    const lent = Math.max(0, (state?.lent?.permits ?? 0) - (renewal?.keep ?? 0));
    const taken = state ? (isGranted ? call.cost : 0) + lent : call.permits;
    if (this.call === call) this.call = undefined;
    if (renewal?.wanted) this.#borrowing.splice(this.#borrowing.indexOf(call), 1);
    this.#asked -= call.permits;
    this.#taken += taken;
    if (!state) return;
    this.#counted = Math.max(this.#counted, overdrawn);
    this.#fullAtMs = Math.max(this.#fullAtMs, nowMs + state.resetMs);
    if (state.remaining < this.check.cost && isCommonKey(this.check.key)) this.#spentAtMs = nowMs;
    else if (nowMs >= (this.#spentAtMs ?? Infinity) + WARY_MS) this.#spentAtMs = undefined;
    if (call.serial > this.#heardThroughSerial) {
      this.#heardThroughSerial = call.serial;
      this.#rate = state.rate;
      this.#isClosed = state.isClosed === true;
      this.#maxTaken = call.takenBefore + taken + state.remaining;
      this.#expectLargerLoans();
    }
    if (!this.term) return;
    if (renewal) this.term.receive(renewal, state, call.sentAtMs);
    // A block or another rate need not wait for the end of the term, once the isolate has heard of it.
    if (state.isClosed || !this.term.isUnder(this.#rate)) this.term.end();
    // Lent permits pay for what was overdrawn while they were on their way, which then needs no call of its own.
    const paid = Math.min(this.untold, this.held(nowMs));
    this.term.use(paid);
    this.#overdraw(-paid);
  }

  /** Grants nothing more, until a call that has yet to leave says what is free. */
  outdate(): void {
    this.term?.end();
    this.#heardThroughSerial = this.#serial;
    this.#isClosed = true;
    this.#maxTaken = this.#taken;
  }

  /** The object lends at most half of what is free, so the other half may still be overdrawn. */
  #mostLent(renewal: Renewal | undefined): number {
    return Math.min(renewal?.wanted ?? 0, Math.ceil(this.#free / 2));
  }

  /** An answer may show more to be free than was known when another call left, which may then be lent more. */
  #expectLargerLoans(): void {
    for (const call of this.#borrowing) {
      const more = Math.max(0, call.cost + this.#mostLent(call.update.renewal) - call.permits);
      call.permits += more;
      this.#asked += more;
    }
  }

  #overdraw(permits: number): void {
    this.#overdrawn += permits;
    this.#taken += permits;
  }

  get #capacity(): number {
    return algorithmOf(this.#rate).capacity(this.#rate);
  }

  get #free(): number {
    return Math.max(0, this.#maxTaken - this.#taken);
  }
}
