import { customers } from "./clients/customers.ts";
import { holders } from "./clients/holders.ts";
import { operators } from "./clients/operators.ts";
import { traffic } from "./clients/traffic.ts";
import { waiters } from "./clients/waiters.ts";
import type { History } from "./history.ts";
import { Random } from "./random.ts";
import { drawScenario } from "./scenario.ts";
import type { Outcome } from "./trials.ts";

/** Each has a world and random numbers of its own, so that one can be run or changed without the others. */
const TRIALS = { traffic, customers, holders, waiters, operators };
export type TrialName = keyof typeof TRIALS;
const TRIAL_NAMES = Object.keys(TRIALS) as TrialName[];

export interface Result {
  outcomes: Outcome[];
  /** For each guarantee that failed: the seed, what went wrong, and a timeline. */
  failures: string[];
}

/** One whole run, which depends on nothing but its seed. */
export async function simulate(seed: number, names = TRIAL_NAMES): Promise<Result> {
  const random = new Random(seed);
  const scenario = drawScenario(random);
  const outcomes: Outcome[] = [];
  for (const name of names) {
    const index = TRIAL_NAMES.indexOf(name);
    const own = index === 0 ? random : new Random(-seed * (TRIAL_NAMES.length - 1) - index);
    outcomes.push(await TRIALS[name](scenario, own));
  }
  const failures = outcomes.flatMap((outcome) => outcome.failures.map((text) => `Seed ${seed}, ${text}`));
  return { outcomes, failures };
}

/** What a run contained, so that a report can say how much was tried. */
export function tally({ outcomes }: Result): Record<string, number> {
  const totals: Record<string, number> = { runs: 1 };
  for (const { history, counts } of outcomes)
    for (const [name, count] of [...Object.entries(countsOf(history)), ...Object.entries(counts)])
      totals[name] = (totals[name] ?? 0) + count;
  return totals;
}

function countsOf({ requests, faults, deaths }: History) {
  const count = <Item>(items: Item[], isCounted: (item: Item) => unknown) => items.filter(isCounted).length;
  const decisions = requests.flatMap(({ parts }) => parts.flatMap(({ decision }) => decision ?? []));
  return {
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
