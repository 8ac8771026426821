import { sleep } from "../../src/clock.ts";
import type { Customer, Listing, Plan, PlanChange, Spend, TopUp } from "../notes.ts";
import { judgeCustomer } from "../oracle/billing.ts";
import { judgeOverrides } from "../oracle/overrides.ts";
import { reportOn } from "../timeline.ts";
import { type Trial, worldWith } from "../trials.ts";
import type { World } from "../world/world.ts";
import { drawCalendar } from "./calendars.ts";
import { call, retry } from "./calls.ts";

const POLICY = "quota";
/** By this long after the last client began, nearly all have finished, so the books can be read with few doubts. */
const AUDIT_AFTER_MS = 20_000;

/** The customers of a paid API, with their plans, billing periods and top-ups. */
export const customers: Trial = async (scenario, random) => {
  const calendar = drawCalendar(random, scenario.durationMs);
  const common = calendar.drawAnchor();
  const free = random.chance(0.7) ? random.integer(2, 12) : random.integer(20, 60);
  const limits = { free, pro: free + random.upTo(40) };
  const hasAnchor = !calendar.yieldsToKeys || calendar.fields.period === "month";
  const rate = {
    algorithm: "fixed-window",
    limit: free,
    ...calendar.fields,
    ...(hasAnchor && { anchor: common.anchor }),
  };
  const plans = { free: {}, pro: { limit: limits.pro } };
  const world = worldWith({ [POLICY]: { ...rate, plans, onError: "deny" } }, scenario, random);

  const all = Array.from({ length: random.integer(1, 2) }, (_, index) => {
    const anchoredBy = random.pick([
      ...(hasAnchor ? ["policy"] : []),
      ...(calendar.yieldsToKeys ? ["check", "admin"] : []),
    ]);
    const { anchor, window } = anchoredBy === "policy" ? common : calendar.drawAnchor();
    const customer: Customer = {
      key: `org:${index}`,
      limits,
      window,
      hasIds: random.chance(0.75),
      hasStoredAnchor: anchoredBy === "admin",
      spends: [],
      topUps: [],
      planChanges: [],
      inspections: [],
    };
    const account = new Account(world, customer, anchoredBy === "check" ? anchor : undefined);
    account.open(anchoredBy === "admin" ? anchor : undefined);
    return customer;
  });

  const listings: Listing[] = [];
  const list = () => retry(world, listings, (limiter) => limiter.listOverrides({}));
  for (let left = random.upTo(3); left > 0; left--) world.atRandom(list);
  world.time.after(scenario.durationMs + AUDIT_AFTER_MS, list);

  const history = await world.run();
  const findings = [
    ...all.flatMap((customer) => [...judgeCustomer(customer, history)]),
    ...judgeOverrides(all, listings, history),
  ];
  const spends = all.flatMap((customer) => customer.spends);
  return {
    history,
    notes: { all, listings },
    failures: findings.map((finding) => reportOn(finding, history)),
    counts: {
      charges: spends.filter(({ op }) => op === "charge").length,
      "top-ups": all.flatMap(({ topUps }) => topUps).length,
      "changes of plan": all.flatMap(({ planChanges }) => planChanges).length,
    },
  };
};

/** What one customer does, and what the admin does for them. */
class Account {
  readonly #world: World;
  readonly #customer: Customer;
  readonly #bucket: { policy: string; key: string; anchor: string | undefined };
  readonly #checkPlans: readonly (Plan | undefined)[];
  #serial = 0;

  constructor(world: World, customer: Customer, anchor: string | undefined) {
    this.#world = world;
    this.#customer = customer;
    this.#bucket = { policy: POLICY, key: customer.key, anchor };
    this.#checkPlans = world.random.pick([[undefined], [undefined], ["pro"], [undefined, "free", "pro"]]);
  }

  /** Stores the anchor, if there is one, and then schedules everything else. */
  async open(anchor: string | undefined): Promise<void> {
    const world = this.#world;
    const { random, time, scenario } = world;
    const { key, inspections } = this.#customer;
    if (anchor && !(await retry(world, [], (limiter) => limiter.setPlan({ key, anchor })))) return;

    const sometimes = (share: number, maxCount: number, action: () => unknown) => {
      for (let left = random.chance(share) ? random.upTo(maxCount) : 0; left > 0; left--)
        world.atRandom(action);
    };
    const inspect = () => retry(world, inspections, (limiter) => limiter.inspect({ key }));
    sometimes(1, 8, () => {
      const gapMs = random.upTo(400);
      for (let left = random.upTo(12); left > 0; left--) time.after(left * gapMs, () => this.#check());
    });
    sometimes(0.5, 6, () => this.#charge());
    sometimes(0.7, 5, () => this.#topUp());
    sometimes(0.5, 4, () => this.#changePlan());
    sometimes(1, 6, () => this.#peek());
    sometimes(0.5, 3, inspect);
    time.after(scenario.durationMs + AUDIT_AFTER_MS, () => Promise.all([inspect(), this.#peek()]));
  }

  #note(op: Spend["op"], cost: number) {
    const spend: Spend = { op, cost, plan: this.#world.random.pick(this.#checkPlans), tries: [] };
    this.#customer.spends.push(spend);
    // Only a check takes a missing plan for the policy's own rate.
    const plan = op === "charge" ? (spend.plan ?? "free") : spend.plan;
    return { spend, request: { ...this.#bucket, cost, plan } };
  }

  async #check(): Promise<void> {
    const world = this.#world;
    const { spend, request } = this.#note("check", world.random.pick([1, 1, 2, 5]));
    if (!this.#customer.hasIds)
      return void (await retry(world, spend.tries, (limiter) => limiter.check(request), 1));
    const id = `check-${this.#serial++}`;
    const decision = await retry(world, spend.tries, (limiter) => limiter.check({ ...request, id }));
    if (!decision?.allowed || world.random.chance(0.6)) return;

    await sleep(world.time, world.random.integer(0, 4000));
    const cost = world.random.integer(1, spend.cost + 2);
    spend.settlement = { cost, tries: [] };
    const settling = { ...request, id, cost, plan: spend.plan ?? "free" };
    await retry(world, spend.settlement.tries, (limiter) => limiter.settle(settling));
  }

  #peek(): void {
    const { spend, request } = this.#note("peek", 0);
    retry(this.#world, spend.tries, (limiter) => limiter.peek(request));
  }

  #charge(): void {
    const { spend, request } = this.#note("charge", this.#world.random.upTo(10));
    const id = `charge-${this.#serial++}`;
    this.#deliver(() => retry(this.#world, spend.tries, (limiter) => limiter.charge({ ...request, id })));
  }

  #topUp(): void {
    const topUp: TopUp = { permits: this.#world.random.upTo(40), durationMs: this.#drawLifeMs(), tries: [] };
    this.#customer.topUps.push(topUp);
    const { policy, key } = this.#bucket;
    const { permits, durationMs } = topUp;
    const request = { policy, key, permits, id: `payment-${this.#serial++}`, duration: stated(durationMs) };
    this.#deliver(() => retry(this.#world, topUp.tries, (limiter) => limiter.topUp(request)));
  }

  #changePlan(): void {
    const { random, time } = this.#world;
    const { key, planChanges } = this.#customer;
    const plan = random.pick<Plan | null>(["pro", "pro", "free", null]);
    const change: PlanChange = { plan, durationMs: this.#drawLifeMs(), startMs: time.now() };
    planChanges.push(change);
    call(this.#world, change, (limiter) =>
      limiter.setPlan({ key, plan, duration: stated(change.durationMs) }),
    );
  }

  /** A webhook may come twice, even while the first is being handled. */
  #deliver(send: () => unknown): void {
    const { random, time } = this.#world;
    send();
    if (random.chance(0.5)) time.after(random.upTo(15_000), send);
  }

  #drawLifeMs(): number {
    return this.#world.random.chance(0.3) ? this.#world.random.integer(1000, 15_000) : Infinity;
  }
}

const stated = (durationMs: number) => (durationMs === Infinity ? undefined : `${durationMs}ms`);
