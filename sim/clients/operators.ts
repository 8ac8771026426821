import type { Part, Policy, Rate } from "../history.ts";
import type { PolicyChange } from "../notes.ts";
import { judgePolicyChanges } from "../oracle/policy-changes.ts";
import { stateRate } from "../scenario.ts";
import { reportOnRequests } from "../timeline.ts";
import { type Trial, worldWith } from "../trials.ts";
import { MonitorHome } from "../world/monitor-home.ts";
import type { Isolate } from "../world/world.ts";
import { Watch } from "./watch.ts";

const KEYS = ["user:1", "user:2", "user:3"];
/** No permit comes back within a run, so what is spent can be counted from outside. */
const PERIOD_MS = 29 * 86_400_000;

/** Operators who raise and lower a policy for everybody, while services check against it. */
export const operators: Trial = async (scenario, random) => {
  const algorithm = random.pick(["token-bucket", "sliding-window", "fixed-window"] as const);
  const rateOf = (limit: number): Rate => ({ algorithm, scope: "overall", limit, periodMs: PERIOD_MS });
  const configuredLimit = random.integer(3, 15);
  const rates = [rateOf(configuredLimit)];
  const policy: Policy = { rates, blockForMs: 0, leaseMs: 0, overdraft: 0, onError: "deny" };
  const stated = { api: { ...stateRate(rateOf(configuredLimit)), onError: "deny" } };
  const world = worldWith(stated, scenario, random, { api: policy });
  const monitor = new MonitorHome(world);
  const on = (isolate: Isolate) => monitor.workerIn(isolate).service;

  const changes: PolicyChange[] = [];
  async function changePolicy(): Promise<void> {
    const limit = random.chance(0.8) ? random.upTo(40) : undefined;
    const noted: PolicyChange = {
      limit,
      durationMs: random.integer(1000, 100_000),
      startMs: world.time.now(),
    };
    changes.push(noted);
    if (limit) rates.push(rateOf(limit));
    const request = { policy: "api", change: limit ? { limit } : null, duration: `${noted.durationMs}ms` };
    try {
      await on(world.anyIsolate()).setPolicy(request);
      noted.endMs = world.time.now();
    } catch (error) {
      if (!monitor.hasFailed) throw error;
    }
  }
  function check(isolate: Isolate, key: string): void {
    const part: Part = { policy: "api", key, cost: 1, maxWaitMs: 0 };
    const deciding = on(isolate).check({ policy: "api", key });
    new Watch(world, isolate, "check", [part]).follow(deciding.then((decision) => [decision]));
  }

  for (let left = random.upTo(4); left > 0; left--) world.atRandom(changePolicy);
  for (let left = random.integer(0, 2); left > 0; left--) world.atRandom(() => monitor.restart());
  for (let sessions = random.upTo(8); sessions > 0; sessions--) {
    world.atRandom(() => {
      // A caller that stays with one isolate keeps it busy, and one that moves on meets idle ones.
      const [key, home] = [random.pick(KEYS), random.chance(0.5) ? world.anyIsolate() : undefined];
      const spreadMs = random.pick([3000, 30_000, 120_000]);
      for (let left = random.upTo(25); left > 0; left--)
        world.time.after(random.integer(0, spreadMs), () =>
          check(home?.isAlive ? home : world.anyIsolate(), key),
        );
    });
  }

  const history = await world.run();
  const violations = judgePolicyChanges(
    { configuredLimit, changes, hasMonitorFailed: monitor.hasFailed },
    history,
  );
  return {
    history,
    notes: changes,
    failures: Array.from(violations, (violation) => reportOnRequests(violation, history)),
    counts: { "changes of a policy": changes.length },
  };
};
