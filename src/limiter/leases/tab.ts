import { algorithmOf, periodMsAt } from "../../algorithms/algorithms.ts";
import type { Rate } from "../../algorithms/rate.ts";
import { rateForPlan } from "../../engine/plans.ts";
import type { BucketDecision, Check, LeaseState, LeaseUpdate, Renewal } from "../../engine/protocol.ts";
import { bucketOf } from "../../rules/policy.ts";
import { Demand } from "./demand.ts";
import { Lease } from "./lease.ts";
import { type Question, Word } from "./word.ts";

/** One statement, from when it leaves until its call ends. */
export interface Exchange {
  tab: Tab;
  statement: LeaseUpdate;
  /** The cost of the checks that it rides with. */
  cost: number;
  question: Question;
  sentAtMs: number;
}

/** All that one isolate holds, owes and knows of one bucket. It makes no calls: reconciler.ts does. */
export class Tab {
  /** The check that opened the tab. Those that follow have the same bucket and policy. */
  readonly check: Check;
  readonly demand: Demand;
  readonly lease = new Lease();
  readonly word: Word;
  /** The call that renews the lease or tells of an overdraft, while it is away. */
  call: { exchange: Exchange; endsByMs: number } | undefined;
  /** Until this time, a request is waiting to tell of what is overdrawn. */
  gatheringUntilMs = 0;
  readonly #id: number;
  readonly #overdraft: number;
  /** Permits that were overdrawn, those of them that a statement has told of, and those known to be counted. */
  #overdrawn = 0;
  #told = 0;
  #counted = 0;

  constructor(check: Check, id: number) {
    const rate = rateForPlan(check, undefined) as Rate;
    this.check = check;
    this.demand = new Demand(check.leaseMs ?? 0);
    this.word = new Word(rate);
    this.#id = id;
    // Under one bucket for all clients, an overdraft for each of them would multiply it.
    this.#overdraft = check.client === undefined || rate.scope === "per-client" ? (check.overdraft ?? 0) : 0;
  }

  get owed(): number {
    return this.#overdrawn - this.#counted;
  }

  get untold(): number {
    return this.#overdrawn - this.#told;
  }

  covers(cost: number, nowMs: number): boolean {
    if (this.owed === 0 && !this.lease.isOut) this.word.refill(nowMs);
    return cost <= this.lease.held(nowMs) || (this.owed + cost <= this.#overdraft && cost <= this.word.room);
  }

  /** Takes permits that the tab `covers`. */
  grant(cost: number, nowMs: number): void {
    this.demand.note(cost, nowMs);
    if (cost <= this.lease.held(nowMs)) {
      this.lease.use(cost);
    } else {
      this.#overdrawn += cost;
      this.word.spend(cost);
    }
  }

  /** A grant's decision, as the object would give it if no other isolate had asked since its last answer. */
  estimate(nowMs: number): BucketDecision {
    const { rate, capacity } = this.word;
    const remaining = Math.min(capacity - 1, this.word.remaining + this.lease.held(nowMs));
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

  /** A lease is not renewed ahead of need if the overdraft can bridge half a term, as the need may never come. */
  isDueForRenewal(nowMs: number): boolean {
    const { wanted } = this.demand;
    return wanted / 4 > this.#overdraft && this.lease.isDueForRenewal(wanted, nowMs);
  }

  /** Asks for a lease that fits the demand, and keeps the old one meanwhile. */
  renewal(nowMs: number): Renewal {
    const { wanted, least, spanMs } = this.demand;
    const keep = Math.min(wanted, this.lease.held(nowMs));
    return this.lease.renew({ keep, wanted, least, spanMs, termMs: this.check.leaseMs ?? 0 });
  }

  handIn(): Renewal {
    return this.lease.renew({ keep: 0, wanted: 0, least: 0, spanMs: 0, termMs: 0 });
  }

  /** Every statement tells of all that is owed, so no check can overtake an overdraft and spend the same permits. */
  open(cost: number, renewal: Renewal | undefined, nowMs: number): Exchange {
    const statement: LeaseUpdate = { ...bucketOf(this.check), leaseId: this.#id, renewal };
    if (this.owed > 0) [statement.overdrawn, statement.counted] = [this.#overdrawn, this.#counted];
    this.#told = this.#overdrawn;
    // The object lends at most half of what remains, so the other half may still be overdrawn.
    const lendable = Math.min(renewal?.wanted ?? 0, Math.ceil(this.word.remaining / 2));
    return { tab: this, statement, cost, question: this.word.ask(cost + lendable), sentAtMs: nowMs };
  }

  /** The object has answered, and has granted the checks that rode along or not. */
  close(exchange: Exchange, allowance: LeaseState, isGranted: boolean, nowMs: number): void {
    const { statement, cost, question, sentAtMs } = exchange;
    const { overdrawn = 0, renewal } = statement;
    const lent = allowance.lent ? Math.max(0, allowance.lent.permits - (renewal?.keep ?? 0)) : 0;
    this.#counted = Math.max(this.#counted, overdrawn);
    this.word.hear(question, (isGranted ? cost : 0) + lent, allowance, nowMs);
    if (renewal) this.lease.receive(renewal, allowance, sentAtMs);
    // A block or another rate need not wait for the end of the term, once the isolate has heard of it.
    if (allowance.isClosed || !this.lease.isUnder(this.word.rate)) this.lease.end();

    // A new lease has paid for what was overdrawn while it was on its way, which then needs no call of its own.
    const paid = Math.min(this.untold, this.lease.held(nowMs));
    this.lease.use(paid);
    this.#overdrawn -= paid;
    this.word.spend(-paid);
  }

  /** The call has failed, and may have taken all that it asked for. What it told of is still owed. */
  fail({ question }: Exchange, nowMs: number): void {
    this.word.hear(question, question.permits, undefined, nowMs);
  }

  /** Grants nothing more until the object has been asked. */
  outdate(): void {
    this.lease.end();
    this.word.doubt();
  }
}
