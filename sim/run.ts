import { castaway } from "./clients/castaway.ts";
import { customers } from "./clients/customers.ts";
import { holders } from "./clients/holders.ts";
import { ledger } from "./clients/ledger.ts";
import { operators } from "./clients/operators.ts";
import { borrowers, programs } from "./clients/programs.ts";
import { queuers } from "./clients/queuers.ts";
import { traffic } from "./clients/traffic.ts";
import { waiters } from "./clients/waiters.ts";
import { wardens } from "./clients/wardens.ts";
import type { History } from "./history.ts";
import { watchEngine } from "./invariants.ts";
import { Random } from "./random.ts";
import { drawScenario } from "./scenario.ts";
import { reportOn } from "./timeline.ts";
import type { Outcome, Trial } from "./trials.ts";

/** Each trial, and in how many worlds a seed runs it. The cheap and sharp ones come first and most often. */
const TRIALS = {
  programs: [programs, 11],
  borrowers: [borrowers, 5],
  castaway: [castaway, 4],
  ledger: [ledger, 4],
  wardens: [wardens, 2],
  queuers: [queuers, 3],
  operators: [operators, 1],
  holders: [holders, 1],
  waiters: [waiters, 1],
  customers: [customers, 1],
  traffic: [traffic, 1],
} satisfies Record<string, [Trial, number]>;
export type TrialName = keyof typeof TRIALS;
export const TRIAL_NAMES = Object.keys(TRIALS) as TrialName[];

export interface Result {
  outcomes: Outcome[];
  /** For each guarantee that failed in the last world: the seed, what went wrong, and a timeline. */
  failures: string[];
}

/** One whole run, which depends on nothing but its seed. It stops at the first world that fails. */
export async function simulate(seed: number, names = TRIAL_NAMES): Promise<Result> {
  const outcomes: Outcome[] = [];
  const failures: string[] = [];
  const stopWatching = watchEngine((flaw) => failures.push(`the engine broke an invariant: ${flaw}`));
  for (const name of names) {
    const [trial, worlds] = TRIALS[name];
    // A trial has random numbers of its own, so that it can be run or changed without the others.
    const random = new Random(
      [...name].reduce((mixed, letter) => (mixed * 31 + letter.charCodeAt(0)) | 0, seed),
    );
    for (let count = 0; count < worlds && failures.length === 0; count++) {
      const outcome = await trial(drawScenario(random), random);
      const { history } = outcome;
      outcomes.push(outcome);
      failures.push(...history.findings.map((finding) => reportOn(finding, history)), ...outcome.failures);
    }
    if (failures.length === 0) continue;
    stopWatching();
    return { outcomes, failures: failures.map((text) => `Seed ${seed}, ${name}, ${text}`) };
  }
  stopWatching();
  return { outcomes, failures };
}

/** What a run contained, so that a report can say how much was tried. */
export function tally({ outcomes }: Result): Record<string, number> {
  const totals: Record<string, number> = { runs: 1 };
  for (const { history, counts } of outcomes)
    for (const [name, count] of [
      ...Object.entries(countsOf(history)),
      ...Object.entries({ ...history.judged, ...counts }),
    ])
      totals[name] = (totals[name] ?? 0) + count;
  return totals;
}

function countsOf({ requests, faults, deaths }: History) {
  const count = <Item>(items: Item[], isCounted: (item: Item) => unknown) => items.filter(isCounted).length;
  const decisions = requests.flatMap(({ parts }) => parts.flatMap(({ decision }) => decision ?? []));
  return {
    "degraded checks": count(decisions, ({ degraded }) => degraded),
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
