import { setTimeout as sleep } from "node:timers/promises";
import { SAVED_WITHIN_MS, visitor } from "./monitor.ts";
import type { Driver, Question, Scenario } from "./scenario.ts";

const MINUTE_MS = 60_000;

async function write(weir: Driver): Promise<void> {
  const visitAt = visitor(weir);
  // The origin fails for long enough to begin an alert, and then one good answer puts that in doubt.
  for (let step = 0; step <= 5; step++) await visitAt(step * 15_000, `192.0.2.${step}`, 2, "/broken");
  await visitAt(4 * MINUTE_MS, "192.0.2.9", 1);
  // This adds the minutes that have closed to the stored counters.
  await weir.call("metrics");
  await weir.call("set-policy", { policy: "site", change: { limit: 7, period: "1h" }, duration: "1h" });
  await weir.call("set-policy", { policy: "spare", change: { shadow: true }, duration: "forever" });
  await sleep(SAVED_WITHIN_MS);
}

const QUESTIONS: Question[] = [
  ["metrics", {}],
  ["peek", { policy: "site", key: "anybody" }],
];

/** A monitor with an alert that holds, counters, the origin's health and changes to policies. */
export const alerts: Scenario = {
  name: "alerts",
  vars: {
    POLICIES: { site: { limit: 3, period: "1d" }, spare: "1/day" },
    RULES: [{ policy: "site", name: "pages" }],
    SETTINGS: { timeout: "30s", alerts: { minRequests: 2 } },
  },
  binding: "MONITOR",
  objects: ["monitor"],
  write,
  rounds: [
    { sinceStartMs: 250_000, questions: [["stats", { duration: "250s" }], ...QUESTIONS] },
    // One change has ended, and the minutes are forgotten, but the counters have them.
    { sinceStartMs: 25 * 60 * MINUTE_MS, questions: [["stats", { duration: "1s" }], ...QUESTIONS] },
  ],
};
