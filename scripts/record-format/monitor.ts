import { setTimeout as sleep } from "node:timers/promises";
import type { Driver, Scenario } from "./scenario.ts";

const MINUTE_MS = 60_000;
/** The monitor writes its counts on a real timer of 1.5 s. */
export const SAVED_WITHIN_MS = 2500;

/** Returns a way to send requests at a given time, which resolves once the monitor has heard of them. */
export function visitor(weir: Driver) {
  let sent = 0;
  return async (sinceStartMs: number, address: string, times: number, path = "/"): Promise<void> => {
    await weir.at(sinceStartMs);
    for (let time = 0; time < times; time++, sent++) await weir.visit(path, address);
    // Counts belong to the time at which they reach the monitor, so the clock stands still until they have.
    for (let tries = 0; tries < 100; tries++) {
      const { totals } = await weir.call<{ totals: { allowed: number; refused: number } }>("stats");
      if (totals.allowed + totals.refused === sent) return;
      await sleep(100);
    }
    throw new Error(`the monitor did not hear of all ${sent} requests`);
  };
}

async function write(weir: Driver): Promise<void> {
  const visitAt = visitor(weir);
  await visitAt(0, "192.0.2.1", 7);
  await visitAt(25_000, "2001:db8::1", 4);
  await visitAt(70_000, "192.0.2.1", 2);
  await weir.call("ban", { address: "198.51.100.7", duration: "10m" });
  await weir.call("ban", { address: "2001:db8:bad::/48", duration: "forever" });
  await weir.call("brake", { rate: { limit: 50, period: "1s" }, duration: "1h" });
  await sleep(SAVED_WITHIN_MS);
}

export const monitor: Scenario = {
  name: "monitor",
  vars: {
    POLICIES: { site: { limit: 3, period: "1d" }, trial: { limit: 1, period: "1d", shadow: true } },
    RULES: [{ policy: ["site", "trial"] }],
    SETTINGS: { timeout: "30s" },
  },
  binding: "MONITOR",
  objects: ["monitor"],
  write,
  rounds: [
    {
      sinceStartMs: 90_000,
      questions: [
        ["stats", { duration: "90s" }],
        ["ban", { address: "203.0.113.0/24", duration: "1d" }],
      ],
    },
    // One ban has ended, and a span this long is charted by the minute.
    { sinceStartMs: 31 * MINUTE_MS, questions: [["stats", { duration: "31m" }]] },
    // The brake has ended.
    {
      sinceStartMs: 120 * MINUTE_MS,
      questions: [
        ["stats", { duration: "1s" }],
        ["unban", { address: "2001:db8:bad::/48" }],
      ],
    },
  ],
};
