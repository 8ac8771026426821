import { expect, test } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { stateRate } from "../../src/config/rate.ts";

const BASE = { limit: 10, period: "1m" };
const read = (fields) => parseConfig({ POLICIES: { api: { ...BASE, ...fields } } }).policies.find("api");

test("a policy is a full token bucket unless it says otherwise", () => {
  expect(read({})).toEqual({
    name: "api",
    rate: { algorithm: "token-bucket", limit: 10, periodMs: 60_000, scope: "overall", burst: 10 },
    shadow: false,
    onError: "local",
  });
});

test.each([
  [
    { limit: " 100 ", burst: "20" },
    { limit: 100, burst: 20 },
  ],
  [{ limit: 1e12 }, { limit: 1e12 }],
  [
    { algorithm: "Sliding Window", scope: "PER_CLIENT" },
    { algorithm: "sliding-window", scope: "per-client" },
  ],
  [
    { algorithm: "fixed_window", period: "month" },
    { algorithm: "fixed-window", periodMs: "month" },
  ],
  [{ algorithm: "smooth" }, { maxBurstMs: 1000, warmupMs: 0, coldFactor: 3 }],
  [{ algorithm: "smooth", maxBurst: 0 }, { maxBurstMs: 0 }],
  [
    { algorithm: "smooth", warmup: "4s", coldFactor: "2.5" },
    { warmupMs: 4000, coldFactor: 2.5 },
  ],
])("%j gives its rate, which reads back from how it is shown", (fields, expected) => {
  const { rate } = read(fields);
  expect(rate).toMatchObject(expected);
  expect(read(stateRate(rate)).rate).toEqual(rate);
});

test.each([
  [{ blockFor: "1h" }, { blockForMs: 3_600_000, onError: "deny" }],
  [{ blockFor: "1h", onError: "Allow" }, { onError: "allow" }],
  [{ blockFor: 0 }, { blockForMs: undefined, onError: "local" }],
  [
    { lease: " 10 Seconds", overdraft: "10" },
    { leaseMs: 10_000, overdraft: 10 },
  ],
  [
    { lease: "1s", blockFor: "1h", overdraft: 0 },
    { leaseMs: 1000, overdraft: undefined },
  ],
  [{ lease: 0 }, { leaseMs: undefined }],
  [{ shadow: "TRUE" }, { shadow: true }],
  [{ shadow: "false" }, { shadow: false }],
])("%j gives %j", (fields, expected) => {
  expect(read(fields)).toMatchObject(expected);
});

test.each([
  [{ limit: 0 }, "limit: expected a whole number from 1 to 1000000000000, got 0"],
  [{ limit: 1e12 + 1 }, "limit: expected a whole number"],
  [{ limit: 2.5 }, "limit: expected a whole number"],
  [{ limit: "1,000" }, 'limit: expected a whole number from 1 to 1000000000000, got "1,000"'],
  [{ limit: "1.000" }, "limit: expected a whole number"],
  [{ limit: "" }, "limit: expected a whole number"],
  [{ limit: true }, "limit: expected a number, got true"],
  [{ brust: 5 }, "brust: unknown field; the fields here are limit, period, algorithm, burst"],
  [{ constructor: 5 }, "constructor: unknown field"],
  [{ algorithm: "leaky" }, 'algorithm: expected one of "token-bucket", "sliding-window"'],
  [{ period: "month" }, 'period: "month" needs algorithm "fixed-window"'],
  [{ algorithm: "fixed-window", period: "month", history: "12m" }, "history: expected an hour or more"],
  [{ algorithm: "smooth", burst: 5 }, 'burst: applies only to algorithm "token-bucket"'],
  [{ warmup: "1s" }, 'warmup: applies only to algorithm "smooth"'],
  [{ algorithm: "smooth", warmup: "1s", maxBurst: "1s" }, "maxBurst: does not go with warmup"],
  [{ algorithm: "smooth", coldFactor: 0.5 }, "coldFactor: expected a number from 1 to 1000, got 0.5"],
  [{ algorithm: "sliding-window", limit: 100_001 }, "limit: expected at most 100000"],
  [
    { lease: "21s" },
    'lease: expected a duration with its unit, from "1s" to "20s", or 0 for none, got "21s"',
  ],
  [{ lease: "999ms" }, "lease: expected a duration with its unit"],
  [{ lease: 10 }, "lease: expected a duration with its unit"],
  [{ lease: true }, "lease: expected a duration with its unit"],
  [
    { lease: "5s", algorithm: "smooth" },
    'lease: needs a token bucket or a window, and this policy is "smooth"',
  ],
  [{ overdraft: 1, algorithm: "smooth" }, "overdraft: needs a token bucket or a window"],
  [{ overdraft: 6, burst: 5 }, "overdraft: expected at most the burst (5), got 6"],
  [{ overdraft: 11, algorithm: "fixed-window" }, "overdraft: expected at most the limit (10), got 11"],
  [{ overdraft: 1, blockFor: "1h" }, "overdraft: does not go with blockFor"],
  [{ shadow: "no" }, 'shadow: expected true or false, got "no"'],
  [{ onError: "open" }, 'onError: expected one of "allow", "deny", "local", got "open"'],
])("%j is refused", (fields, message) => {
  expect(() => read(fields)).toThrow(`POLICIES.api.${message}`);
});

test.each([
  [{ api: { limit: 1 } }, "POLICIES.api.period: this field is required"],
  [{ api: { Limit: 1, period: "1s" } }, "POLICIES.api.Limit: unknown field"],
  [{ api: "10" }, 'POLICIES.api: expected an object, or a rate such as "100/minute", got "10"'],
  [{ api: [BASE] }, 'POLICIES.api: expected an object, or a rate such as "100/minute", got a list'],
  [{ api: "1,000/day" }, 'POLICIES.api.limit: expected a whole number from 1 to 1000000000000, got "1,000"'],
  [{ api: "10/M" }, "minutes or months"],
  [{ api: "10/60" }, "ambiguous without a unit"],
  [{ api: "10/fortnight" }, "POLICIES.api.period: expected a duration"],
  [{ api: "100/minuet" }, 'got "minuet"'],
  [[BASE], "POLICIES: expected a table, got a list"],
  [{ "my api": BASE }, 'POLICIES: expected 1 to 64 letters, digits, "_", "-" or ".", got "my api"'],
  [{ ["a".repeat(65)]: BASE }, "POLICIES: expected 1 to 64"],
  [{ api: BASE, API: BASE }, 'POLICIES.API: differs from "api" only in letter case'],
])("the policies %j are refused", (POLICIES, message) => {
  expect(() => parseConfig({ POLICIES })).toThrow(message);
});

test("a name is found in any case, and nothing else is", () => {
  const { policies } = parseConfig({
    POLICIES: '{"Api.v1":{"limit":1,"period":"1s"},"__proto__":{"limit":2,"period":"1s"}}',
  });
  expect(policies.find("API.V1").name).toBe("Api.v1");
  expect(policies.find("__proto__").rate.limit).toBe(2);
  expect(policies.find("constructor")).toBeUndefined();
});

test.each([
  ["100/minute", { algorithm: "token-bucket", limit: 100, periodMs: 60_000 }],
  ["10r/s", { limit: 10, periodMs: 1000 }],
  [" 30 R/m ", { limit: 30, periodMs: 60_000 }],
  ["5 per 15 min", { limit: 5, periodMs: 900_000 }],
  ["100 Requests per Hour", { limit: 100, periodMs: 3_600_000 }],
  ["7 req / 1h30m", { limit: 7, periodMs: 5_400_000 }],
  ["60 RPM", { limit: 60, periodMs: 60_000 }],
  ["1000/month", { algorithm: "fixed-window", limit: 1000, periodMs: "month" }],
])("the policy %j is its rate", (api, rate) => {
  expect(parseConfig({ POLICIES: { api } }).policies.find("api").rate).toMatchObject(rate);
});

test("a rate that is mostly spaces is refused, where backtracking would never finish", () => {
  expect(() => parseConfig({ POLICIES: { api: `1${" ".repeat(1_000_000)}x` } })).toThrow("or a rate such as");
});
