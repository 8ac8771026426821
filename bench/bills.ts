import { setTimeout as sleep } from "node:timers/promises";
import { PRICES } from "../src/cli/replay/cost.ts";
import { Arena, type Entrant } from "./arena.ts";
import { type Contender, workerOf } from "./contenders.ts";
import type { Options } from "./options.ts";

/** Long enough for a key that has gone quiet to close its credit, which is a write too. */
const QUIET_MS = 1000;

/** For each check. */
export interface Bill {
  calls: number;
  rows: number;
}

export const dollarsPerMillion = ({ calls, rows }: Bill) => calls * PRICES.call + rows * PRICES.row;

export interface Bills {
  perCheck: Map<Entrant, Bill>;
  discarded: string[];
}

/** Counting slows a Worker down, so it has a pass of its own. */
export async function measureBills(entrants: Entrant[], options: Options): Promise<Bills> {
  const billed = entrants.filter(
    ({ workload, contender }) => workload.isBilled && contender.role !== "ceiling" && !contender.isLeasing,
  );
  const perCheck = new Map<Entrant, Bill>();
  if (billed.length === 0) return { perCheck, discarded: [] };

  console.error("counting calls and rows");
  const arena = await Arena.open(
    billed.map(({ name, contender }) => workerOf(name, contender, counting(contender))),
  );
  try {
    for (const entrant of billed) {
      const takeCounts = async () => {
        const response = await fetch(`${arena.runtime.urlOf(entrant.name)}/counts`);
        return (await response.json()) as Bill & { requests: number };
      };
      // Making many objects takes longer than a lead-in.
      if (Number(entrant.workload.keys) > 1) await arena.warmUp(entrant);
      if (!(await arena.round(entrant, options.seconds, takeCounts))) continue;
      await sleep(QUIET_MS);
      const { requests, calls, rows } = await takeCounts();
      perCheck.set(entrant, { calls: calls / requests, rows: rows / requests });
    }
    return { perCheck, discarded: arena.discarded };
  } finally {
    await arena.runtime.stop();
  }
}

/** The source of a Worker that wraps the contender's, and counts its requests, calls and rows. */
export function counting({ entry, objects = {} }: Contender): { source: string } {
  const lines = [
    `import * as worker from "./${entry}";`,
    `import { countingObject, countingWorker } from "./bench/workers/counting.ts";`,
    ...Object.entries(objects).map(
      ([binding, name]) => `export const ${name} = countingObject(worker.${name}, "${binding}");`,
    ),
    "export default countingWorker(worker.default);",
  ];
  return { source: lines.join("\n") };
}
