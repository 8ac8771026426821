import { type AlgorithmName, TIMED_ALGORITHM_NAMES } from "../../src/algorithms/rate.ts";

export const CAPACITY = 500;

/** A policy for each algorithm, named after it. Smooth has credit only if its `maxBurst` stores enough permits. */
const policiesOver = (period: string) =>
  Object.fromEntries(
    TIMED_ALGORITHM_NAMES.map((algorithm) => [
      algorithm,
      { algorithm, limit: CAPACITY, period, ...(algorithm === "smooth" && { maxBurst: period }) },
    ]),
  );

/** So long that no permit comes back during a run, and every count is exact. */
export const QUOTAS = policiesOver("366d");

/** A busy machine must not turn an exact decision into a degraded one. */
export const PATIENT = { timeout: "30s" };

/** Only a bucket that refills quickly has credit. Its counts are exact here because the Worker's clock stands still. */
export const SITE_WITH_CREDIT = {
  policies: policiesOver("1m"),
  vars: { SETTINGS: PATIENT },
  entry: "bench/chaos/workers/timeless.ts",
};

/** Smooth grants one more than it has stored, and makes the next caller pay for it. */
export const allowanceOf = (algorithm: AlgorithmName) => CAPACITY + (algorithm === "smooth" ? 1 : 0);
