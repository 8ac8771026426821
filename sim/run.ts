import { startTraffic } from "./clients/traffic.ts";
import type { History } from "./history.ts";
import { judge } from "./oracle/oracle.ts";
import { Random } from "./random.ts";
import { drawScenario } from "./scenario.ts";
import { timelineOf } from "./timeline.ts";
import { World } from "./world/world.ts";

export interface Result {
  history: History;
  /** For each guarantee that failed: the seed, what went wrong, and a timeline. */
  failures: string[];
}

/** One whole run, which depends on nothing but its seed. */
export async function simulate(seed: number): Promise<Result> {
  const random = new Random(seed);
  const world = new World(drawScenario(random), random);
  startTraffic(world);
  const history = await world.run();
  const failures = Array.from(
    judge(history),
    (violation) =>
      `Seed ${seed}, key ${violation.key}: ${violation.message}\n${timelineOf(violation, history)}`,
  );
  return { history, failures };
}

/** What a history contains, so that a report can say how much was tried. */
export function tally({ requests, faults, deaths }: History) {
  const count = <Item>(items: Item[], isCounted: (item: Item) => unknown) => items.filter(isCounted).length;
  const decisions = requests.flatMap(({ parts }) => parts.flatMap(({ decision }) => decision ?? []));
  return {
    runs: 1,
    checks: decisions.length,
    "degraded checks": count(decisions, ({ degraded }) => degraded),
    "grants from a lease or an overdraft": count(decisions, ({ estimated }) => estimated),
    "repeated ids": count(decisions, ({ replayed }) => replayed),
    "requests forwarded": count(requests, ({ outcome }) => outcome === "forwarded"),
    "requests held": count(requests, ({ heldMs }) => heldMs > 0),
    "clients that left": count(requests, ({ outcome }) => outcome === "left"),
    "requests that died with their isolate": count(requests, ({ outcome }) => !outcome),
    "isolates that died": deaths.length,
    crashes: count(faults, ({ kind }) => kind.startsWith("crash")),
    "restarts for deploys": count(faults, ({ kind }) => kind.startsWith("restart")),
    "calls or answers lost, late or repeated": count(faults, ({ isCrash }) => !isCrash),
  };
}
