import { createClient } from "../../src/client/client.ts";
import type { Send } from "../../src/client/transports/send.ts";
import { slotsOf } from "../../src/client/with-slot.ts";
import { type Clock, sleep } from "../../src/clock.ts";
import { WeirError } from "../../src/error.ts";
import type { EmbeddedLimiter } from "../../src/limiter/embedded.ts";
import { HeldSlots } from "../../src/limiter/slot-keeper.ts";
import type { Holder, Pool } from "../notes.ts";
import { judgePool } from "../oracle/slots.ts";
import { reportOn } from "../timeline.ts";
import { type Trial, worldWith } from "../trials.ts";
import type { World } from "../world/world.ts";

/** Programs that work while they hold a slot. Some are killed at it. */
export const holders: Trial = async (scenario, random) => {
  // The shortest still leaves time to ask two keys and renew, from as far away as an isolate can be.
  const maxHoldMs = random.pick([3000, 4500, 9000]);
  const pool: Pool = { key: "exporter", limit: random.upTo(4), maxHoldMs, holders: [] };
  const onError = random.pick(["allow", "deny", "local"]);
  const policies = {
    streams: { algorithm: "concurrency", limit: pool.limit, maxHold: `${maxHoldMs}ms`, onError },
    starts: { limit: random.upTo(6), period: "3s", onError },
  };
  const world = worldWith(policies, scenario, random);
  const killedShare = random.pick([0, 0.1, 0.4]);
  for (let sessions = random.upTo(4); sessions > 0; sessions--) {
    world.atRandom(() => {
      const spreadMs = random.upTo(6 * maxHoldMs);
      for (let left = random.integer(2, 14); left > 0; left--)
        world.time.after(random.integer(0, spreadMs), () => hold(world, pool, random.chance(killedShare)));
    });
  }

  const history = await world.run();
  const count = (isCounted: (holder: Holder) => unknown) => pool.holders.filter(isCounted).length;
  return {
    history,
    notes: pool,
    failures: Array.from(judgePool(pool, history), (finding) => reportOn(finding, history)),
    counts: {
      "slots held": count(({ isWorking }) => isWorking),
      "holders that died at work": count(({ isWorking, doneMs }) => isWorking && doneMs === undefined),
    },
  };
};

async function hold(world: World, pool: Pool, isKilled: boolean): Promise<void> {
  const { random, time } = world;
  const isolate = world.anyIsolate();
  const holder: Holder = { startMs: time.now(), renewedMs: 0, isWorking: false, isolate: isolate.index };
  pool.holders.push(holder);
  const isAlive = () => isolate.isAlive && holder.closedMs === undefined;
  const close = () => {
    if (isAlive()) holder.closedMs = time.now();
  };
  const clock: Clock = {
    now: isolate.host.now,
    after: (durationMs, action) => time.after(durationMs, () => isAlive() && action()),
  };
  const limiter = watched(isolate.limiter, holder, time, isAlive);
  const workMs = random.chance(0.4) ? random.integer(0, 2.5 * pool.maxHoldMs) : random.upTo(1000);
  if (isKilled) time.after(random.integer(0, workMs), close);

  const noteLoss = () => {
    holder.lostMs = time.now();
  };
  async function work(signal?: AbortSignal): Promise<void> {
    holder.isWorking = true;
    signal?.addEventListener("abort", noteLoss);
    await sleep(clock, workMs);
    holder.doneMs = time.now();
  }

  const slot = { policy: "streams", key: pool.key };
  if (random.chance(0.6)) {
    const client = createClient(Object.assign(limiter, { clock }));
    await client.withSlot({ ...slot, maxWaitMs: random.pick([0, 0, 3000]) }, work).catch(ignoreRefusal);
  } else {
    // This is what the middleware does with a slot and a rate.
    const checks = [slot, { policy: "starts", key: random.pick([pool.key, "tenant"]) }];
    const sinceMs = clock.now();
    const { allowed, decisions } = await limiter.checkAll({ checks, parallel: random.chance(0.3) });
    if (allowed) {
      const send = ((method: "renew" | "release", named: never) => limiter[method](named)) as Send;
      const { release } = new HeldSlots(slotsOf(send, checks, decisions), clock, {
        sinceMs,
        onLost: noteLoss,
      });
      await work();
      await release();
    }
  }
  close();
}

/** The limiter as one holder sees it. It notes what the holder is told, and tells a dead one nothing. */
function watched(
  limiter: EmbeddedLimiter,
  holder: Holder,
  time: Clock,
  isAlive: () => boolean,
): EmbeddedLimiter {
  async function told<Answer>(asking: Promise<Answer>, note: (answer: Answer, askedMs: number) => void) {
    const askedMs = time.now();
    await Promise.allSettled([asking]);
    if (!isAlive()) await new Promise(() => {});
    note(await asking, askedMs);
    return asking;
  }
  const noteDecision = (decision: Holder["decision"], renewedMs: number) =>
    Object.assign(holder, { decision, renewedMs, decidedMs: time.now() });
  return {
    ...limiter,
    check: (request) => told(limiter.check(request), noteDecision),
    checkAll: (request) =>
      told(limiter.checkAll(request), ({ decisions }, askedMs) => noteDecision(decisions[0], askedMs)),
    renew: (request) =>
      told(limiter.renew(request), ({ renewed }, askedMs) => {
        if (renewed) holder.renewedMs = Math.max(holder.renewedMs, askedMs);
      }),
    release: (request) =>
      told(limiter.release(request), () => {
        holder.freedMs = time.now();
      }),
  };
}

function ignoreRefusal(error: unknown): void {
  if (!(error instanceof WeirError && (error.status === 429 || error.status === 503))) throw error;
}
