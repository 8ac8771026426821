import type { UsageWindow } from "../../../src/operations/usage.ts";

export const LIMITS = { free: 2000, pro: 10_000 };
export type Plan = keyof typeof LIMITS;

/** One customer, as the seller's own books have them. It knows true costs only, and nothing of Weir. */
export class Account {
  plan: Plan = "free";
  used = 0;
  topUps = 0;
  /** The part of `used` that top-ups have paid for. */
  paid = 0;
  billingDay: number;
  /** The months that have ended with anything used, newest first. */
  readonly invoices: UsageWindow[] = [];
  readonly key: string;
  #startsAtMs = 0;
  #endsAtMs = 0;
  /** What an upgrade gave back to top-ups this month. */
  #repaid = 0;

  constructor(key: string, billingDay: number) {
    this.key = key;
    this.billingDay = billingDay;
  }

  /** The month that is under way, as it would be invoiced now. */
  get month(): UsageWindow {
    const { plan, used, paid: fromTopUps } = this;
    const [limit, overage] = [LIMITS[plan], Math.max(0, -this.#leftOfPlan)];
    return { startsAtMs: this.#startsAtMs, endsAtMs: this.#endsAtMs, plan, limit, used, fromTopUps, overage };
  }

  /** Starts a new billing month if one has begun. */
  turnTo(nowMs: number): void {
    if (nowMs < this.#endsAtMs) return;
    if (this.used > 0) this.invoices.unshift(this.month);
    [this.#startsAtMs, this.#endsAtMs] = this.#monthAround(nowMs);
    [this.used, this.paid, this.#repaid] = [0, 0, 0];
  }

  /** The month that is under way keeps its start and its usage, and ends on the next such day. */
  moveBillingDay(day: number, nowMs: number): void {
    this.billingDay = day;
    [, this.#endsAtMs] = this.#monthAround(nowMs);
  }

  /** Top-ups pay for what the plan does not, as far as they reach. */
  use(permits: number): void {
    const beyondPlan = Math.max(0, permits - Math.max(0, this.#leftOfPlan));
    this.#pay(Math.min(this.topUps, beyondPlan));
    this.used += permits;
  }

  /** A larger plan covers what top-ups had paid for this month, for as long as it lasts. */
  changePlan(plan: Plan): void {
    this.plan = plan;
    const repaid = Math.max(-this.#repaid, Math.min(this.paid, this.#leftOfPlan));
    this.#repaid += repaid;
    this.#pay(Math.min(this.topUps, -repaid));
  }

  /** From the 31st, a month starts on a short month's last day. */
  #monthAround(nowMs: number): [startMs: number, endMs: number] {
    const date = new Date(nowMs);
    const startIn = (month: number) => {
      const lastDayMs = Date.UTC(date.getUTCFullYear(), month + 1, 0);
      return Math.min(lastDayMs, Date.UTC(date.getUTCFullYear(), month, this.billingDay));
    };
    const month = date.getUTCMonth() - (nowMs < startIn(date.getUTCMonth()) ? 1 : 0);
    return [startIn(month), startIn(month + 1)];
  }

  get #leftOfPlan(): number {
    return LIMITS[this.plan] - (this.used - this.paid);
  }

  #pay(permits: number): void {
    this.paid += permits;
    this.topUps -= permits;
  }
}
