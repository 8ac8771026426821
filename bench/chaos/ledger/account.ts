export const LIMITS = { free: 2000, pro: 10_000 };
export type Plan = keyof typeof LIMITS;

/** One customer, as the seller's own books have them. It knows true costs only, and nothing of Weir. */
export class Account {
  plan: Plan = "free";
  used = 0;
  topUps = 0;
  /** The part of `used` that top-ups have paid for. */
  paid = 0;
  readonly key: string;
  readonly billingDay: number;
  #month = 0;
  /** What an upgrade gave back to top-ups this month. */
  #repaid = 0;

  constructor(key: string, billingDay: number) {
    this.key = key;
    this.billingDay = billingDay;
  }

  /** Starts a new billing month if one has begun. From the 31st, it starts on a short month's last day. */
  turnTo(nowMs: number): void {
    const date = new Date(nowMs);
    const lastDay = new Date(Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + 1, 0)).getUTCDate();
    const hasBegun = date.getUTCDate() >= Math.min(this.billingDay, lastDay);
    const month = 12 * date.getUTCFullYear() + date.getUTCMonth() - (hasBegun ? 0 : 1);
    if (month !== this.#month) [this.#month, this.used, this.paid, this.#repaid] = [month, 0, 0, 0];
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

  get #leftOfPlan(): number {
    return LIMITS[this.plan] - (this.used - this.paid);
  }

  #pay(permits: number): void {
    this.paid += permits;
    this.topUps -= permits;
  }
}
