import type { Part, Policy, Rate } from "../history.ts";
import type { Pause } from "../notes.ts";
import { judgePauses } from "../oracle/pauses.ts";
import type { Random } from "../random.ts";
import { stateRate } from "../scenario.ts";
import { reportOnRequests } from "../timeline.ts";
import { type Trial, worldWith } from "../trials.ts";
import type { World } from "../world/world.ts";
import { call } from "./calls.ts";
import { Watch } from "./watch.ts";

const VENDOR = { policy: "vendor", key: "vendor" };

/** Workers that queue for a vendor, which now and then tells them all to pause. */
export const waiters: Trial = async (scenario, random) => {
  const rate = drawRate(random);
  const policy: Policy = { rates: [rate], blockForMs: 0, leaseMs: 0, overdraft: 0, onError: "deny" };
  const world = worldWith({ vendor: { ...stateRate(rate), onError: "deny" } }, scenario, random, {
    vendor: policy,
  });
  const pauses: Pause[] = [];
  function pause(): void {
    const noted: Pause = {
      durationMs: random.integer(200, 8000),
      startMs: world.time.now(),
    };
    pauses.push(noted);
    call(world, noted, (limiter) => limiter.pause({ ...VENDOR, duration: `${noted.durationMs}ms` }));
  }

  const impatientShare = random.pick([0, 0, 0.3]);
  for (let sessions = random.upTo(3); sessions > 0; sessions--) {
    world.atRandom(() => {
      const spreadMs = random.upTo(10_000);
      for (let left = random.integer(2, 14); left > 0; left--)
        world.time.after(random.integer(0, spreadMs), () => wait(world, random.chance(impatientShare)));
      for (let left = random.upTo(3); left > 0; left--) world.time.after(random.integer(0, 6000), pause);
    });
  }

  const history = await world.run();
  return {
    history,
    notes: pauses,
    failures: Array.from(judgePauses(pauses, history), (violation) =>
      reportOnRequests(violation, history, pauses),
    ),
    counts: { pauses: pauses.length },
  };
};

/** An impatient waiter leaves, or allows so short a wait that a pause may take it past that. */
function wait(world: World, isImpatient: boolean): void {
  const { random } = world;
  const mayLeave = isImpatient && random.chance(0.5);
  const asked = { ...VENDOR, cost: 1, maxWaitMs: isImpatient && !mayLeave ? random.pick([0, 3000]) : 60_000 };
  const part: Part = { ...asked };
  const watch = new Watch(
    world,
    world.anyIsolate(),
    "waiter",
    [part],
    mayLeave ? random.upTo(8000) : undefined,
  );
  // The client would draw an id for a wait that can be aborted, and not from the seed.
  const id = mayLeave ? `waiter-${world.history.requests.length}` : undefined;
  const through = random.chance(0.5) ? watch.limiter : watch.client;
  watch.follow(through.acquire({ ...asked, id }, watch.signal).then((decision) => [decision]));
}

/** Permits come so slowly that a queue forms, and that a breach of the rate or the order outlasts a round trip. */
function drawRate(random: Random): Rate {
  const algorithm = random.pick(["token-bucket", "sliding-window", "fixed-window", "smooth"]);
  const rate: Rate = {
    algorithm,
    scope: "overall",
    limit: random.upTo(3),
    periodMs: random.pick([1000, 2000]),
  };
  if (algorithm === "token-bucket") rate.burst = random.upTo(3);
  if (algorithm === "smooth") rate.maxBurstMs = random.pick([0, 1000]);
  return rate;
}
