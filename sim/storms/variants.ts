import type { Cost } from "../stage/origin.ts";
import { DEFAULT_STAGING } from "../stage/staging.ts";
import type { Variant } from "./run.ts";

/** These average 100 ms over the usual mix of paths. */
function mixedCostOf(path: string): Cost | undefined {
  if (path === "/") return { workMs: 10 };
  if (path.startsWith("/articles/")) return { workMs: 40 };
  return path.startsWith("/tags/") ? { workMs: 250 } : undefined;
}

/** The sites on which every storm is played. */
export const VARIANTS = {
  "the benchmark's": {},
  "1 isolate": { isolates: 1 },
  "60 isolates": { isolates: 60 },
  "500 isolates, 400 a second": { isolates: 500, origin: { workers: 40 } },
  "500 isolates, 40 a second": { isolates: 500 },
  "2 a second": { origin: { workers: 1, pageMs: 500 } },
  "10 a second": { origin: { workers: 2, pageMs: 200 } },
  "5,000 a second": {
    isolates: 100,
    origin: { workers: 100, pageMs: 20, backlog: 10_000 },
    // Files would triple the time that this takes to run.
    staging: { filePaths: [] },
  },
  "pages of 10 ms": { origin: { workers: 2, pageMs: 10 } },
  "pages of 1 s": { origin: { workers: 16, pageMs: 1000 } },
  "pages of 3 s": { origin: { workers: 24, pageMs: 3000 } },
  "mixed kinds": { origin: { costOf: mixedCostOf } },
  "one kind, all alike": {
    origin: { costOf: (path) => (path.startsWith("/wiki/") ? { workMs: 100 } : undefined) },
    staging: { pagePath: (random) => `/wiki/page-${random.upTo(5000)}` },
  },
  "a shared processor": { origin: { discipline: "shared" } },
  "fails fast": { origin: { backlog: 0, workers: 16, pageMs: 200 } },
  "a far origin": { originDistanceMs: 250, staging: { goodMs: DEFAULT_STAGING.goodMs + 250 } },
  "a storm at the first request": { staging: { calmMs: 0 } },
  "a storm of five minutes": { staging: { stormMs: 300_000 } },
  "the monitor restarts": { befall: (site, time) => time.after(35_000, () => site.restartMonitor()) },
} satisfies Record<string, Variant>;
