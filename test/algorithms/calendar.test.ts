import { expect, test } from "vitest";
import { createTestLimiter } from "../../src/testing/index.ts";

/** This is a Wednesday, in a leap year. */
const NOW_MS = Date.parse("2028-05-17T10:00Z");
const CHECK = { policy: "p", key: "k" };

const windowOf = (period, more = {}) => ({ algorithm: "fixed-window", limit: 1, period, ...more });
const limiterWith = (policy) => createTestLimiter({ policies: { p: policy }, now: NOW_MS });

test.each([
  [windowOf("daily"), "2028-05-17", "2028-05-18"],
  [windowOf("week"), "2028-05-15", "2028-05-22"],
  [windowOf("7d"), "2028-05-15", "2028-05-22"],
  [windowOf("2 weeks"), "2028-05-08", "2028-05-22"],
  [windowOf("weekly", { timeZone: "America/New_York" }), "2028-05-15T04:00Z", "2028-05-22T04:00Z"],
  [windowOf("week", { anchor: "2028-01-02" }), "2028-05-14", "2028-05-21"],
  [windowOf("3 months"), "2028-04-01", "2028-07-01"],
  [windowOf("6 months"), "2028-01-01", "2028-07-01"],
  [windowOf("quarter", { anchor: "2027-11-30" }), "2028-02-29", "2028-05-30"],
  [windowOf("year"), "2028-01-01", "2029-01-01"],
  [windowOf("year", { timeZone: "Asia/Tokyo" }), "2027-12-31T15:00Z", "2028-12-31T15:00Z"],
  [windowOf("year", { anchor: "2024-02-29" }), "2028-02-29", "2029-02-28"],
  ["1/year", "2028-01-01", "2029-01-01"],
  ["1 per quarter", "2028-04-01", "2028-07-01"],
  ["1/3 months", "2028-04-01", "2028-07-01"],
])("%j counts from %s until %s", async (policy, start, end) => {
  const limiter = limiterWith(policy);
  const leftMs = Date.parse(end) - NOW_MS;
  expect(await limiter.check(CHECK)).toMatchObject({
    allowed: true,
    periodMs: Date.parse(end) - Date.parse(start),
    resetMs: leftMs,
  });
  await limiter.clock.advance(leftMs - 1);
  expect(await limiter.check(CHECK)).toMatchObject({ allowed: false, retryAfterMs: 1 });
  await limiter.clock.advance(1);
  expect(await limiter.check(CHECK)).toMatchObject({ allowed: true });
});

test("a key's year runs from its billing day, and its stored rate reads back as it can be set", async () => {
  const limiter = limiterWith("10/month");
  await limiter.setPlan({ key: "k", anchor: "2027-09-15" });
  await limiter.check({ ...CHECK, cost: 4 });
  const { rate } = await limiter.setRate({ ...CHECK, rate: "120/year" });
  expect(rate).toMatchObject({ limit: 120, period: "12 months" });
  expect(await limiter.setRate({ ...CHECK, rate })).toMatchObject({ rate });
  expect(await limiter.peek(CHECK)).toMatchObject({ used: 4, resetMs: Date.parse("2028-09-15") - NOW_MS });
});

test("only a fixed window takes months, and any algorithm takes a day", async () => {
  expect(() => limiterWith({ limit: 1, period: "year" })).toThrow(
    '"12 months" needs algorithm "fixed-window"',
  );
  for (const policy of [{ limit: 1, period: "daily" }, "1/daily"])
    expect(await limiterWith(policy).check(CHECK)).toMatchObject({
      periodMs: 86_400_000,
      resetMs: 86_400_000,
    });
});
