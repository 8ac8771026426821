import { setTimeout as sleep } from "node:timers/promises";
import { LABELS } from "./contenders.ts";
import { pulse } from "./pulse.ts";
import { ARRIVALS_MS, visits } from "./visits.ts";
import { atMost, type Workload } from "./workload.ts";

const KEYS = 100;
const PER_SECOND = 4;

export const loneRequests: Workload = {
  name: "lone",
  title: "lone requests",
  method: `Each of ${KEYS} keys gets one request.`,
  allowance: visits.allowance,
  isolates: 2,
  staggerMs: 60,
  async drive(ask) {
    // Making an object holds up all of local workerd, so this lets the visitors beside it make theirs first.
    await sleep(ARRIVALS_MS);
    await pulse({ perSecond: PER_SECOND, durationMs: (1000 * KEYS) / PER_SECOND }, (turn) => ask(turn, turn));
  },
  results: (trials) =>
    (["lease", "both"] as const).flatMap((name) =>
      (["calls", "rows"] as const).map((count) => ({
        figure: `${LABELS[name]}: ${count} per request, against plain Weir's`,
        value: trials[name].perRequest[count],
        target: atMost(trials.plain.perRequest[count]),
      })),
    ),
};
