import { isDeepStrictEqual } from "node:util";
import type { Random } from "../../../sim/random.ts";
import type { Decision } from "../../../src/operations/answers.ts";
import type { RevokeTopUpAnswer, UsageAnswer } from "../../../src/operations/public-types.ts";
import { Account, LIMITS, type Plan } from "./account.ts";
import { FRONTS, type Service } from "./service.ts";

/** How often each thing happened, so that a run which met none of something can fail. */
export type Count = (event: string) => void;

/** A piece of work whose cost is estimated and then settled, or else charged afterwards. */
export interface Job {
  operation: "check" | "charge";
  id: string;
  cost: number;
  trueCost: number;
  front: string;
  answer?: Decision;
}

/** The seller's application, acting for one customer. Every call goes to any of the Workers. */
export class Customer {
  readonly account: Account;
  readonly #service: Service;
  readonly #random: Random;
  readonly #count: Count;
  /** Half of the customers have their plan and billing day stored. For the others, only checks name them. */
  readonly #isStored: boolean;
  readonly #bucket: { policy: string; key: string };
  #ids = 0;
  #lastPayment: { id: string; permits: number } | undefined;

  constructor(number: number, service: Service, random: Random, count: Count) {
    this.account = new Account(`org:${number}`, random.integer(1, 31));
    this.#service = service;
    this.#random = random;
    this.#count = count;
    this.#isStored = number % 2 === 0;
    this.#bucket = { policy: "quota", key: this.account.key };
  }

  async changePlan(plan: Plan): Promise<void> {
    this.account.changePlan(plan);
    await this.#stateTerms();
    this.#count("changes of plan");
  }

  async moveBillingDay(nowMs: number): Promise<void> {
    this.account.moveBillingDay(this.#random.integer(1, 31), nowMs);
    await this.#stateTerms();
    this.#count("changes of billing day");
  }

  /** A payment's webhook may come twice. */
  async topUp(): Promise<void> {
    const request = { ...this.#bucket, permits: this.#random.integer(500, 5000), id: this.#newId() };
    for (let tries = this.#random.integer(1, 2); tries > 0; tries--) await this.#call("top-up", request);
    this.account.topUps += request.permits;
    this.#lastPayment = request;
    this.#count("top-ups");
  }

  /** Refunds the last payment, if none of it is spent. Both its webhooks come again afterwards. */
  async refund(): Promise<string | undefined> {
    const payment = this.#lastPayment;
    if (!payment || this.account.topUps < payment.permits) return undefined;
    const request = { ...this.#bucket, id: payment.id };
    const { revoked } = await this.#call<RevokeTopUpAnswer>("revoke-top-up", request);
    await this.#call("top-up", payment);
    await this.#call("revoke-top-up", request);
    this.account.topUps -= payment.permits;
    this.#lastPayment = undefined;
    this.#count("revoked top-ups");
    return revoked === payment.permits
      ? undefined
      : `${request.key}: revoked ${revoked} of ${payment.permits}`;
  }

  /** These have no ids, and come quickly enough to make a bucket busy. */
  async checkPlainly(times: number): Promise<void> {
    for (let left = times; left > 0; left--) {
      const cost = this.#random.integer(1, 9);
      const decision = await this.#call<Decision>("check", { ...this.#checked, cost });
      if (this.#note(decision)) this.account.use(cost);
    }
  }

  drawJobs(): Job[] {
    return Array.from({ length: this.#random.integer(1, 3) }, () => {
      const size = () => this.#random.upTo(LIMITS[this.account.plan]);
      const [operation, trueCost] = [this.#random.pick(["check", "check", "charge"]), size()];
      const cost = operation === "check" ? size() : trueCost;
      return { operation, id: this.#newId(), cost, trueCost, front: this.#random.pick(FRONTS) };
    });
  }

  /** Makes a job's first call, unless that has been answered. */
  async begin(job: Job): Promise<void> {
    job.answer ??= await this.#service.try<Decision>(job.front, job.operation, this.#requestOf(job));
    if (!job.answer) this.#count("calls that got no answer");
  }

  /** Settles a job, and repeats some calls as an unsure caller does. Returns what the job truly used. */
  async finish(job: Job): Promise<number> {
    if (!job.answer) throw new Error(`${job.id} of ${this.account.key} was never answered`);
    if (!this.#note(job.answer)) return 0;
    const { operation, id, trueCost: cost } = job;
    const isRepeated = this.#random.chance(0.3);
    if (isRepeated) this.#count(operation === "charge" ? "repeated charges" : "repeated settles");
    if (operation === "check") this.#count("settled estimates");
    for (let tries = Number(isRepeated) + Number(operation === "check"); tries > 0; tries--)
      await this.#call(operation === "check" ? "settle" : "charge", { ...this.#bucket, id, cost });
    return cost;
  }

  /** A Worker tells the object what it owes before it passes on any call for the key. */
  async visitEveryFront(): Promise<void> {
    for (const front of FRONTS) await this.#service.call(front, "inspect", { key: this.account.key });
  }

  /** Says how Weir differs from the books, if it does. */
  async audit(): Promise<string | undefined> {
    const { key, month, topUps, invoices } = this.account;
    const { used: counted } = await this.#call<Decision>("peek", { ...this.#checked, cost: 0 });
    const { remaining: _, ...usage } = await this.#call<UsageAnswer>("usage", this.#checked);
    const found = { ...usage, counted, topUps: usage.topUps.reduce((sum, { permits }) => sum + permits, 0) };
    const booked = { ...month, counted: month.used, topUps, history: invoices };
    if (isDeepStrictEqual(found, booked)) return undefined;
    return `${key}: Weir has ${JSON.stringify(found)}, and the ledger ${JSON.stringify(booked)}`;
  }

  async #stateTerms(): Promise<void> {
    if (this.#isStored) await this.#call("set-plan", { key: this.account.key, ...this.#terms });
    else await this.#call("check", { ...this.#checked, cost: 0 });
  }

  #note({ allowed, degraded }: Decision): boolean {
    this.#count(`${allowed ? "grants" : "refusals"}${degraded ? " in outages" : ""}`);
    return allowed;
  }

  #requestOf({ operation, id, cost }: Job): object {
    return { ...(operation === "check" ? this.#checked : this.#bucket), id, cost };
  }

  get #terms(): object {
    return { plan: this.account.plan, anchor: `2099-01-${String(this.account.billingDay).padStart(2, "0")}` };
  }

  get #checked(): object {
    return this.#isStored ? this.#bucket : { ...this.#bucket, ...this.#terms };
  }

  #newId(): string {
    return `id-${++this.#ids}`;
  }

  #call<Answer>(operation: string, request: object): Promise<Answer> {
    return this.#service.call<Answer>(this.#random.pick(FRONTS), operation, request);
  }
}
