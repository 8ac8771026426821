import { describe, expect, test } from "vitest";
import { freshBucket } from "../../src/engine/bucket.ts";
import { Key } from "../support/key.ts";
import fixedWindow from "../traces/fixed-window.json";
import slidingWindow from "../traces/sliding-window.json";
import smooth from "../traces/smooth.json";
import tokenBucket from "../traces/token-bucket.json";

/** The references cut times off at nanoseconds (Go) and microseconds (Guava). */
const FILES = [
  { algorithm: "token-bucket", toleranceMs: 0.00001, ...tokenBucket },
  { algorithm: "sliding-window", toleranceMs: 0, ...slidingWindow },
  { algorithm: "fixed-window", toleranceMs: 0, ...fixedWindow },
  { algorithm: "smooth", toleranceMs: 0.01, ...smooth },
];

const toPartialRate = ({ mode, ...params }) => ({
  ...params,
  ...(mode === "PER_CLIENT" && { scope: "per-client" }),
});

function createLimiter(algorithm, params) {
  const key = new Key({ algorithm, scope: "overall", limit: 1, periodMs: 1 });
  const { rate } = key.run({
    op: "setRate",
    partial: { algorithm, ...toPartialRate(params) },
    durationMs: null,
  });
  if (params.maxBurstMs) {
    // Guava's bursty limiter starts empty, and Weir's as if it had long been idle.
    const bucket = freshBucket("p", "", 1, rate, 0);
    key.state.restore({ ...bucket, count: { ...bucket.count, meter: { ...bucket.count.meter, stored: 0 } } });
  }
  return key;
}

function perform(key, { op, cost, maxWaitMs, params, keepState, client = "a" }) {
  if (op === "acquire") {
    const decision = key.check(cost, { client, maxWaitMs: maxWaitMs ?? Number.MAX_VALUE });
    const error = decision.reason === "cost-exceeds-limit" ? decision.reason : undefined;
    return { ...decision, allowed: !decision.reason, error };
  }
  // Redisson wipes usage unless it is told to keep it. Guava never does.
  const reset = key.rate.algorithm === "sliding-window" && !keepState;
  const change = { op: "setRate", ifAbsent: op === "trySetRate", reset, durationMs: null };
  const { applied } = op === "peek" ? {} : key.run({ ...change, partial: toPartialRate(params) });
  return { applied, remaining: key.peek(0, { client }).remaining };
}

/** What Go calls tokens: fractional, and negative while reservations are outstanding. */
function tokensOf(key) {
  const { rate, meter, queue } = key.state.view({ policy: "p" }, key.nowMs).count;
  return rate.burst - Number(meter.used) / rate.periodMs - queue.total;
}

describe.each(FILES)("$algorithm", ({ algorithm, toleranceMs, cases }) => {
  test.each(cases)("$name", ({ params, steps }) => {
    const key = createLimiter(algorithm, params);
    for (const [index, step] of steps.entries()) {
      const actual = perform(key.at(step.atMs), step);
      for (const [field, expected] of Object.entries(step.expect)) {
        const where = `step ${index}, ${field}`;
        if (field.endsWith("Ms") && toleranceMs > 0) {
          // Weir rounds times up to whole milliseconds.
          expect(actual[field], where).toBeGreaterThanOrEqual(expected - toleranceMs);
          expect(actual[field], where).toBeLessThan(expected + 1 + toleranceMs);
        } else if (field === "remaining" && algorithm === "token-bucket") {
          expect(Math.abs(tokensOf(key) - expected), where).toBeLessThan(1e-8);
          expect(actual.remaining, where).toBe(Math.max(0, Math.floor(expected + 1e-8)));
        } else {
          expect(actual[field], where).toBe(expected);
        }
      }
    }
  });
});
