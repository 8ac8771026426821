import { type AlgorithmName, TIMED_ALGORITHM_NAMES } from "../../src/algorithms/rate.ts";

export const CAPACITY = 500;

/** So long that no permit comes back during a run, and every count is exact. */
const PERIOD = "366d";

/** A policy for each algorithm, named after it. Smooth has credit only if its `maxBurst` stores enough permits. */
export const QUOTAS = Object.fromEntries(
  TIMED_ALGORITHM_NAMES.map((algorithm) => [
    algorithm,
    { algorithm, limit: CAPACITY, period: PERIOD, ...(algorithm === "smooth" && { maxBurst: PERIOD }) },
  ]),
);

/** Smooth grants one more than it has stored, and makes the next caller pay for it. */
export const allowanceOf = (algorithm: AlgorithmName) => CAPACITY + (algorithm === "smooth" ? 1 : 0);

/** A busy machine must not turn an exact decision into a degraded one. */
export const PATIENT = { timeout: "30s" };
