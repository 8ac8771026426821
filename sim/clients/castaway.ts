import { sleep } from "../../src/clock.ts";
import type { Decision } from "../../src/operations/answers.ts";
import { Count } from "../model/count.ts";
import { differenceOf } from "../model/model.ts";
import type { Rate } from "../model/terms.ts";
import { Journal } from "../oracle/journal.ts";
import { calmed } from "../scenario.ts";
import { type Trial, worldWith } from "../trials.ts";
import { statePartialRate } from "./catalogue.ts";
import { ignoreNoAnswer } from "./services.ts";

const KEY = "org:1";

/**
 * One isolate has a key to itself, and is cut off from its object now and then. It has heard of all that was spent, so
 * under `onError = "local"` it must decide as the object would have, and the object must count it all afterwards.
 */
export const castaway: Trial = async (drawn, random) => {
  const algorithm = random.pick(["fixed-window", "fixed-window", "sliding-window", "token-bucket"]);
  const isWindow = algorithm === "fixed-window";
  const drawRate = (limit: number): Rate => ({ algorithm, scope, limit, periodMs });
  const [scope, periodMs] = [
    random.pick(["overall", "per-client"]),
    random.pick([4000, 20_000, 3_600_000]),
  ] as const;
  const rate = drawRate(random.integer(3, 19));
  const hasTopUps = isWindow && periodMs > 60_000 && scope === "overall" && random.chance(0.7);
  const isStored = random.chance(0.3);
  const stated = { ...statePartialRate(isStored ? drawRate(100) : rate), onError: "local" };
  const world = worldWith({ api: stated }, { ...calmed(drawn), isolates: 1 }, random);
  const { time, history } = world;
  const { limiter, backend, auditor } = world.anyIsolate();
  const journal = new Journal(history, time);

  /** Each client's usage as it truly is, and as the isolate must take it to be, having heard only whole figures. */
  const accounts = (scope === "overall" ? ["a"] : ["a", "b"]).map((client) => {
    const count = Count.full(rate, time.now());
    return { bucket: { policy: "api", key: KEY, client }, truth: count, belief: count, unheard: 0 };
  });
  type Account = (typeof accounts)[number];
  let [isDown, blockedUntilMs, serial] = [false, 0, 0];

  function take(account: Account, permits: number): void {
    account.truth = account.truth.at(time.now()).take(permits);
    account.belief = account.belief.at(time.now()).take(permits);
  }
  function judge(account: Account, cost: number, decision: Decision): string | undefined {
    const [truth, belief] = [account.truth.at(time.now()), account.belief.at(time.now())];
    if (time.now() < blockedUntilMs) return differenceOf({ reason: "blocked" }, decision);
    const spent = decision.allowed ? cost : 0;
    if (decision.allowed && truth.waitMs(cost) > 0)
      return `${cost} were granted with ${truth.remaining} left`;
    if (isDown || isWindow) {
      const count = isWindow ? truth : belief;
      const expected = { allowed: count.waitMs(cost) === 0, remaining: count.take(spent).remaining };
      return differenceOf({ ...expected, limit: rate.limit, degraded: isDown || undefined }, decision);
    }
    // What was granted in an outage is charged at its end, so it may count for longer than it would have.
    const [least, most] = [truth.used + spent, truth.used + spent + account.unheard];
    return decision.used < least || decision.used > most
      ? `used was ${decision.used}, and the truth is from ${least} to ${most}`
      : undefined;
  }
  async function check(account: Account, cost: number, id?: string): Promise<boolean> {
    const { recalls } = auditor;
    const decision = await limiter.check({ ...account.bucket, cost, id });
    journal.note(
      KEY,
      `${isDown ? "in an outage, " : ""}a check of ${cost} for ${account.bucket.client}:`,
      decision,
    );
    if (auditor.recalls > recalls) return false;
    const flaw = judge(account, cost, decision);
    if (flaw) journal.report(KEY, `${isDown ? "in" : "after"} an outage, ${flaw}`);
    journal.count("decisions around an outage held to the model");
    if (decision.allowed) take(account, cost);
    if (!isDown) account.belief = Count.full(rate, time.now()).take(decision.used);
    if (!isDown) account.unheard = Math.min(account.unheard, decision.used);
    return decision.allowed;
  }
  /** A charge or a settle that fails is kept by the isolate, and an attempt that is given back costs nothing. */
  async function correct(account: Account): Promise<void> {
    const [id, cost, before] = [`job-${serial++}`, random.upTo(4), { ...account }];
    const kind = random.pick(["charge", "settle", "attempt"]);
    journal.note(KEY, `${kind} of ${cost} for ${account.bucket.client}`);
    if (kind === "charge") await limiter.charge({ ...account.bucket, id, cost }).catch(ignoreNoAnswer);
    else if (kind === "attempt") {
      const checks = [{ ...account.bucket, rate: isStored ? drawRate(100) : rate, cost, onError: "local" }];
      const reply = await backend.send(KEY, { op: "check", checks, wantsGrants: true } as never);
      const refund = "decisions" in reply ? reply.decisions.flatMap(({ grant }) => grant ?? []) : [];
      return void (refund.length > 0 && (await backend.send(KEY, { op: "handIn", refund, keep: [] })));
    } else if (await check(account, 2, id)) {
      await limiter.settle({ ...account.bucket, id, cost }).catch(ignoreNoAnswer);
      Object.assign(account, before);
    } else return;
    take(account, cost);
  }
  /** Within one window, a top-up is as good as a higher limit. It pays off no debt. */
  async function topUp(account: Account): Promise<void> {
    const { rate: own, meter } = account.truth;
    if (meter.available < 0) return;
    await limiter.topUp({ policy: "api", key: KEY, permits: 6 });
    account.truth = account.truth.under({ ...own, limit: own.limit + 6 });
  }
  async function spell(maxSteps: number): Promise<void> {
    for (let left = random.upTo(maxSteps); left > 0; left--) {
      const account = random.pick(accounts);
      await (isWindow && random.chance(0.2) ? correct(account) : check(account, random.pick([1, 1, 2, 5])));
      await sleep(time, random.upTo(2500));
    }
  }
  async function live(): Promise<void> {
    if (isStored)
      await limiter.setRate({ policy: "api", key: KEY, rate: statePartialRate(rate), duration: "1d" });
    for (let left = random.upTo(4); left > 0; left--) {
      await spell(8);
      await sleep(time, 1000);
      for (const account of accounts) await check(account, 1);
      // The isolate hears of its own changes from their answers.
      if (hasTopUps && random.chance(0.7)) await topUp(accounts[0] as Account);
      // A refusal under a block says that nothing remains, which is then all that the isolate knows of top-ups.
      if (
        !hasTopUps &&
        random.chance(0.15) &&
        accounts.every(({ truth }) => truth.at(time.now()).used > 0) &&
        isWindow
      ) {
        await limiter.block({ key: KEY, duration: "5s" });
        blockedUntilMs = time.now() + 5000;
      }
      world.outage = random.pick(["error", "memory"]);
      isDown = true;
      await spell(25);
      world.outage = undefined;
      // Only what the isolate's own count still holds is due.
      for (const account of accounts) account.unheard += account.belief.at(time.now()).used;
      isDown = false;
    }
    for (const account of accounts) await check(account, 1);
  }
  live();
  return { history: await world.run(), failures: [], counts: {} };
};
