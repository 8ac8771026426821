import { setTimeout as sleep } from "node:timers/promises";
import { PRICES } from "../src/cli/replay/cost.ts";
import { Arena, type Entrant } from "./arena.ts";
import type { Options } from "./options.ts";

/** Long enough for an overdraft to be told, and for a key that has gone quiet to close its credit, which is a write too. */
const QUIET_MS = 2000;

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

export async function measureBills(entrants: Entrant[], options: Options): Promise<Bills> {
  const billed = entrants.filter(
    ({ workload, contender }) => workload.isBilled && contender.role !== "ceiling" && !contender.isLeasing,
  );
  const perCheck = new Map<Entrant, Bill>();
  if (billed.length === 0) return { perCheck, discarded: [] };

  console.error("counting calls and rows");
  const arena = await Arena.open(billed, { isCounting: true });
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
