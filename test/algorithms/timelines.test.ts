import { describe, expect, test } from "vitest";
import { TIMED_ALGORITHM_NAMES } from "../../src/algorithms/rate.ts";
import { Key, rateOf } from "../support/key.ts";

const ANY_WAIT = { maxWaitMs: 3_600_000 };
const count = (decisions) => decisions.filter(({ reason }) => !reason).length;
const times = (length, action) => Array.from({ length }, (_, index) => action(index));

test("a refused cost is not spent", () => {
  const key = new Key({ limit: 10, period: "1h" });
  expect([8, 4, 1_000_000, 2].map((cost) => key.check(cost).reason)).toEqual([
    undefined,
    "limited",
    "cost-exceeds-limit",
    undefined,
  ]);
});

test("looking costs nothing", () => {
  const key = new Key({ limit: 3, period: "1h" });
  times(5, () => [key.peek(), key.check(0)]);
  expect(key.check(3)).toMatchObject({ retryAfterMs: 0, remaining: 0 });
});

test.each([
  ["sliding-window", 10],
  ["token-bucket", 19],
])("of ten at once and then one a second, 10 per 10 s as a %s admits %i", (algorithm, admitted) => {
  const key = new Key({ algorithm, limit: 10, period: "10s" });
  expect(
    count([...times(10, () => key.check()), ...times(9, (second) => key.at(1000 * (second + 1)).check())]),
  ).toBe(admitted);
});

test("a month is the calendar's", () => {
  const key = new Key({ algorithm: "fixed-window", limit: 100, period: "month" });
  key.at(Date.UTC(2028, 0, 1)).check(100);
  expect(key.at(Date.UTC(2028, 0, 31, 23, 59, 59)).check()).toMatchObject({
    reason: "limited",
    retryAfterMs: 1000,
  });
  expect(key.at(Date.UTC(2028, 1, 1)).check()).toMatchObject({ remaining: 99, periodMs: 29 * 86_400_000 });
});

test("the largest rates lose no permit to rounding", () => {
  const key = new Key({ limit: 1e12, period: "366d" });
  key.check(1e12);
  for (let ms = 1; ms <= 1000; ms++) key.at(ms).check(31);
  // A second refills 31,623.15 permits.
  expect(key.remaining).toBe(623);
});

describe("waiting", () => {
  test("a wait that is too long is refused at once and reserves nothing", () => {
    const key = new Key({ limit: 1, period: "4s" });
    key.check();
    expect(key.check(1, { maxWaitMs: 1000 })).toMatchObject({ reason: "limited", retryAfterMs: 4000 });
    expect(key.check(1, { maxWaitMs: 6000 })).toMatchObject({ retryAfterMs: 0, waitMs: 4000 });
  });

  test.each([
    ["token-bucket", [0, 400, 1600]],
    ["sliding-window", [0, 2000, 4000]],
    ["fixed-window", [0, 2000, 4000]],
    ["smooth", [0, 200, 1400]],
  ])("three callers of 3 permits queue in a %s of 5 per 2 s", (algorithm, waitsMs) => {
    const key = new Key({ algorithm, limit: 5, period: "2s" });
    expect(times(3, () => key.check(3, ANY_WAIT).waitMs)).toEqual(waitsMs);
  });

  test("a small check does not overtake a large reservation", () => {
    const key = new Key({ algorithm: "sliding-window", limit: 5, period: "2s" });
    key.check(3);
    key.check(4, ANY_WAIT);
    expect(key.check(1)).toMatchObject({ reason: "limited", remaining: 0, retryAfterMs: 2000 });
  });

  test.each(TIMED_ALGORITHM_NAMES)(
    "%s waiters who all give up, first to last, leave no trace",
    (algorithm) => {
      const key = new Key({ algorithm, limit: 1, period: "1s" });
      times(2, () => key.check());
      const before = key.peek();
      for (const waiter of times(300, () => key.check(1, ANY_WAIT))) key.refund(waiter);
      expect(key.peek()).toEqual(before);
    },
  );

  test("a bucket counts a check when it goes ahead, without holding others up meanwhile", () => {
    const key = new Key({ algorithm: "sliding-window", limit: 3, period: "10s" });
    const slow = { policy: "slow", rate: rateOf({ limit: 1, period: "5s" }), ...ANY_WAIT };
    key.checkAll([slow]);
    expect(key.checkAll([{}, slow]).map(({ waitMs }) => waitMs)).toEqual([5000, 5000]);
    expect(key.check(2)).toMatchObject({ waitMs: 0, remaining: 0 });
    expect(key.at(10_000).check(3)).toMatchObject({ reason: "limited", remaining: 2, retryAfterMs: 5000 });
  });
});

describe("refunds", () => {
  test("a late one does not land in the next window", () => {
    const key = new Key({ algorithm: "fixed-window", limit: 2, period: "10s" });
    const first = key.at(9000).check();
    key.at(11_000).check(2);
    expect(key.at(12_000).refund(first).at(13_000).check().reason).toBe("limited");
  });

  test("a late one mints no permits", () => {
    const key = new Key({ limit: 1, period: "1s", burst: 10 });
    const first = key.check(10);
    key.at(10_000).check(10);
    expect(key.refund(first).remaining).toBe(0);
  });

  test("one returns what time has not", () => {
    const key = new Key({ limit: 1, period: "1s", burst: 10 });
    const first = key.check(10);
    key.at(4000).check(4);
    expect(key.refund(first).remaining).toBe(6);
  });

  test("one is whole in a bucket that has stayed in use", () => {
    const key = new Key({ limit: 100, period: "1s", burst: 1000 });
    key.check(500);
    const estimate = key.check(100);
    for (let second = 1; second <= 60; second++) key.at(second * 1000).check(100);
    expect(key.refund(estimate).remaining).toBe(500);
  });

  test("hundreds of overlapping grants are all given back", () => {
    const key = new Key({ limit: 1000, period: "30d" });
    const grants = times(500, (ms) => key.at(ms).check());
    for (const grant of grants) key.refund(grant);
    expect(key.remaining).toBeGreaterThanOrEqual(999);
  });

  test("one from before a reset is void", () => {
    const key = new Key({ limit: 5, period: "1h" });
    const before = key.check(5);
    key.run({ op: "reset" });
    key.check(5);
    expect(key.refund(before).remaining).toBe(0);
  });
});

describe("a change of rate", () => {
  test.each(["token-bucket", "sliding-window", "fixed-window"])(
    "carries a %s's usage over in permits",
    (algorithm) => {
      const key = new Key({ algorithm, limit: 10, period: "1h" });
      key.check(10);
      key.rate = rateOf({ algorithm, limit: 15, period: "1d" });
      expect(key.check().remaining).toBe(4);
      key.rate = rateOf({ algorithm, limit: 5, period: "1d" });
      expect(key.check(0).reason).toBe("limited");
    },
  );

  test("refills at the old rate up to the change", () => {
    const key = new Key({ limit: 10, period: "10s" });
    key.check(10);
    key.rate = rateOf({ limit: 10, period: "1s" });
    expect(key.at(3000).check(10)).toMatchObject({ remaining: 3, retryAfterMs: 700 });
  });

  test("to a longer window revives no grant that had expired", () => {
    const key = new Key({ algorithm: "sliding-window", limit: 1000, period: "500ms" });
    times(600, (ms) => key.at(ms).check());
    key.rate = rateOf({ algorithm: "sliding-window", limit: 1000, period: "1h" });
    expect(key.at(700).remaining).toBe(1000 - 399);
  });
});
