import { setTimeout as sleep } from "node:timers/promises";
import { Runtime } from "../../harness/runtime.ts";
import { CONTENDER_NAMES, type ContenderName, contenderOf, TERM_MS } from "./contenders.ts";
import { Deployment } from "./deployment.ts";
import type { Trial, Trials, Workload } from "./workload.ts";

/** The last lease goes back a term after it was taken, and its object then writes once more as it goes quiet. */
const SETTLING_MS = TERM_MS + 3000;

/** Runs the workloads side by side in one workerd. Each contender has Workers and objects of its own for each. */
export async function runTrials(workloads: Workload[]): Promise<[Workload, Trials][]> {
  const plans = workloads.map((workload) => ({
    workload,
    entrants: CONTENDER_NAMES.map((name) => {
      const contender = contenderOf(name, workload.allowance);
      return { name, deployment: new Deployment(`${workload.name}-${name}`, contender, workload.isolates) };
    }),
  }));
  const workers = plans.flatMap(({ entrants }) => entrants.map(({ deployment }) => deployment.workers()));
  const runtime = await Runtime.start(...(await Promise.all(workers)).flat());
  try {
    return await Promise.all(
      plans.map(async ({ workload, entrants }) => {
        const trials = entrants.map(async ({ name, deployment }, index) => {
          await sleep(index * workload.staggerMs);
          return [name, await runTrial(runtime, workload, name, deployment)];
        });
        return [workload, Object.fromEntries(await Promise.all(trials))];
      }),
    );
  } finally {
    await runtime.stop();
  }
}

async function runTrial(
  runtime: Runtime,
  { drive, allowance, isOverLimit }: Workload,
  name: ContenderName,
  deployment: Deployment,
): Promise<Trial> {
  const answers: Trial["answers"] = [];
  await drive(async (client, isolate, isOpening = false, part = 0) => {
    answers.push({ ...(await deployment.ask(runtime, client, isolate, part)), isOpening });
  });
  await sleep(SETTLING_MS);
  const { calls, alarms, rows } = await deployment.takeCounts(runtime);
  const granted = answers.filter(({ isGranted }) => isGranted).length;
  return {
    answers,
    perRequest: {
      calls: calls / answers.length,
      alarms: alarms / answers.length,
      rows: rows / answers.length,
    },
    excess: granted - (isOverLimit ? allowance.limit : answers.length),
    uncounted: isOverLimit && name !== "peer" ? granted - (await deployment.chargedTo(runtime, 0)) : NaN,
  };
}
