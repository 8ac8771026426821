import { sleep } from "../../src/clock.ts";
import { judgeLedger, type Ledger, type Purchase } from "../oracle/ledger.ts";
import { calmed } from "../scenario.ts";
import { reportOn } from "../timeline.ts";
import { type Trial, worldWith } from "../trials.ts";
import type { Isolate } from "../world/world.ts";
import { ignoreNoAnswer } from "./services.ts";

const BUCKET = { policy: "quota", key: "org:1" };
const DURATION_MS = 30_000;
/** By this long after the last check, every lease and every stored rate has ended. */
const AUDIT_AFTER_MS = 60_000;

/**
 * A monthly quota under leases, overdrafts, top-ups, outages, restarts and changes of rate, all at once. No answer is
 * lost and no isolate dies, so the bill must be right to the permit.
 */
export const ledger: Trial = async (drawn, random) => {
  const scenario = {
    ...calmed(drawn),
    durationMs: DURATION_MS,
    isolates: random.pick([1, 1, 2, 3, 6]),
    maxLatencyMs: random.pick([0, 1, 10, 100]),
  };
  const limit = random.pick([60, 200, 600, 600, 5000]);
  const book: Ledger = {
    key: BUCKET.key,
    limits: [limit],
    leaseMs: random.pick([0, 1000, 3000, 3000, 10_000]),
    overdraft: random.pick([0, 0, 10, 30]),
    isAlone: scenario.isolates === 1,
    hasOtherPeriods: random.chance(0.3),
    spends: [],
    purchases: [],
    events: [],
  };
  const stated = { algorithm: "fixed-window", limit, period: "month", overdraft: book.overdraft };
  const terms = {
    lease: book.leaseMs ? `${book.leaseMs}ms` : undefined,
    onError: random.pick(["local", "deny", "allow"]),
  };
  const world = worldWith({ quota: { ...stated, ...terms } }, scenario, random);
  const { time } = world;
  const isolates = new Set<Isolate>();

  async function check(isolate: Isolate, cost: number): Promise<void> {
    const spend: Ledger["spends"][number] = { cost, startMs: time.now(), endMs: Infinity };
    book.spends.push(spend);
    isolates.add(isolate);
    spend.decision = await isolate.limiter.check({ ...BUCKET, cost });
    spend.endMs = time.now();
  }
  async function session(): Promise<void> {
    const [isolate, gapMs, cost] = [world.anyIsolate(), random.upTo(800), random.pick([1, 1, 2, 5])];
    for (let left = random.integer(3, 50); left > 0 && time.now() < endMs; left--) {
      check(isolate, random.chance(0.05) ? random.upTo(40) : cost);
      await sleep(time, random.integer(0, gapMs));
    }
  }
  async function topUp(): Promise<void> {
    const purchase: Purchase = { permits: random.upTo(limit), startMs: time.now(), endMs: Infinity };
    const id = `payment-${book.purchases.push(purchase)}`;
    const buy = () => world.anyIsolate().limiter.topUp({ ...BUCKET, permits: purchase.permits, id });
    while (!(await buy().catch(ignoreNoAnswer))) await sleep(time, 1000);
    purchase.endMs = time.now();
  }
  function changeRate(): void {
    const rate = book.hasOtherPeriods
      ? {
          limit: 10 * limit,
          period: "1h",
          algorithm: random.pick(["fixed-window", "sliding-window", "token-bucket"]),
        }
      : { limit: random.integer(limit / 2, 2 * limit), period: "month" };
    const duration = `${random.upTo(10_000)}ms`;
    book.limits.push(rate.limit);
    book.events.push([time.now(), `set-rate ${JSON.stringify(rate)} for ${duration}`]);
    world
      .anyIsolate()
      .limiter.setRate({ ...BUCKET, rate, duration })
      .catch(ignoreNoAnswer);
  }
  async function audit(): Promise<void> {
    // An isolate pays what it owes with its next request.
    for (const { limiter } of isolates) await limiter.peek({ ...BUCKET, cost: 0 });
    await sleep(time, AUDIT_AFTER_MS);
    const { buckets, topUps = [] } = await world.anyIsolate().limiter.inspect({ key: BUCKET.key });
    book.audit = { atMs: time.now(), used: buckets[0]?.used ?? 0, balance: topUps[0]?.permits ?? 0 };
  }

  // A late grant is given back once, since a second try could give it back twice. So that call must get through.
  const outages = random.pick([["error", "silence"], ["error", "silence"], ["delay"]]);
  const endMs = time.now() + DURATION_MS;
  const sometimes = (share: number, maxCount: number, action: () => unknown) => {
    for (let left = random.chance(share) ? random.upTo(maxCount) : 0; left > 0; left--)
      world.atRandom(action);
  };
  // A count that has nothing in it is not kept through a change of rate, so the month begins with a charge.
  book.spends.push({ cost: 1, startMs: time.now(), endMs: time.now(), decision: { allowed: true } });
  world
    .anyIsolate()
    .limiter.charge({ ...BUCKET, cost: 1 })
    .then(() => {
      session();
      sometimes(1, 14, session);
      sometimes(0.4, 3, topUp);
      sometimes(0.6, 4, changeRate);
      sometimes(0.5, 3, () => world.failFor(random.upTo(8000), random.pick(outages)));
      sometimes(0.5, 5, () => world.restart(BUCKET.key));
      time.after(DURATION_MS + 15_000, audit);
    });

  const history = await world.run();
  return {
    history,
    notes: book,
    failures: Array.from(judgeLedger(book, history), (finding) => reportOn(finding, history)),
    counts: { "bills held to a ledger": 1 },
  };
};
