import { describe, expect, test } from "vitest";
import { MAX_LEASES_PER_BUCKET } from "../../src/bounds.ts";
import { Key } from "../support/key.ts";

const ALGORITHMS = ["token-bucket", "sliding-window", "fixed-window"];
const NO_LEASE = { used: 0, keep: 0, wanted: 0, least: 2, spanMs: 1, termMs: 10_000 };

const tell = (key, update) =>
  key.run({ op: "updateLeases", leaseUpdates: [{ policy: "p", rate: key.rate, leaseId: 1, ...update }] })
    .leaseStates[0];
const renew = (key, serial, renewal, leaseId = 1) =>
  tell(key, { leaseId, renewal: { ...NO_LEASE, serial, ...renewal } });

describe.each(ALGORITHMS)("a lease on a %s", (algorithm) => {
  function leased() {
    const key = new Key({ algorithm, limit: 100, period: "366d" });
    expect(renew(key, 1, { wanted: 40 })).toMatchObject({
      remaining: 60,
      lent: { permits: 40, termMs: 10_000 },
    });
    return key;
  }

  test("is charged for what was used when it comes back, and only once", () => {
    const key = leased().at(4000);
    for (const _repeat of [1, 2]) expect(renew(key, 2, { used: 25 }).remaining).toBe(75);
    expect(key.at(20_000).remaining).toBe(75);
  });

  test("is charged in full when it runs out, and a late return still gives back the rest", () => {
    const key = leased().at(10_500);
    expect(key.remaining).toBe(60);
    for (const _repeat of [1, 2]) expect(renew(key, 2, { used: 25 }).remaining).toBe(75);
  });

  test("ignores a renewal that a later one has overtaken", () => {
    const key = leased();
    renew(key, 3, { used: 30 });
    expect(renew(key, 2, { used: 20, keep: 20, wanted: 40 })).toMatchObject({
      remaining: 70,
      lent: undefined,
    });
  });

  test("stays set aside as far as it is kept, when no new one can be had", () => {
    const key = leased();
    key.check(60);
    expect(renew(key, 2, { used: 25, keep: 15, wanted: 40 })).toMatchObject({
      remaining: 0,
      lent: undefined,
    });
    expect(renew(key, 3, { used: 30 }).remaining).toBe(10);
  });

  test("is at most half of what is left, so a nearly spent key has none", () => {
    const key = new Key({ algorithm, limit: 100, period: "366d" });
    key.check(80);
    const sizes = [1, 2, 3, 4].map((leaseId) => renew(key, 1, { wanted: 1000 }, leaseId).lent?.permits);
    expect(sizes).toEqual([10, 5, 2, undefined]);
  });

  test("gives nothing back to the count that follows a reset", () => {
    const key = leased();
    key.run({ op: "reset" });
    key.check(50);
    expect(renew(key, 2, { used: 1 }).remaining).toBe(50);
  });
});

test("held permits do not refill, and used ones refill from their return", () => {
  const key = new Key({ limit: 100, period: "1s" });
  renew(key, 1, { wanted: 40 });
  expect([key.at(9000).remaining, key.check(61).reason]).toEqual([60, "limited"]);
  renew(key, 2, { used: 30 });
  expect([key.remaining, key.at(9100).remaining]).toEqual([70, 80]);
});

test("a lease on a fixed window ends with the window", () => {
  const key = new Key({ algorithm: "fixed-window", limit: 100, period: "1m" }).at(57_000);
  expect(renew(key, 1, { wanted: 40 }).lent).toEqual({ permits: 40, termMs: 2999 });
  expect(key.at(60_000).remaining).toBe(100);
});

test.each([
  ["fixed-window", 30],
  ["sliding-window", 50],
  ["token-bucket", 200],
])("a lease on a %s is no more than the isolate can use in time", (algorithm, permits) => {
  const key = new Key({ algorithm, limit: 1000, period: "1s" }).at(700);
  expect(renew(key, 1, { wanted: 200, spanMs: 2000 }).lent.permits).toBe(permits);
});

test("a postponed grant may not count on permits that are leased", () => {
  const key = new Key({ limit: 10, period: "1s" });
  renew(key, 1, { wanted: 5 });
  const postpone = (cost) =>
    key.run({ op: "postpone", checks: [{ policy: "p", rate: key.rate, cost }], grants: [], waitMs: 1000 })
      .decisions[0];
  expect([postpone(6).reason, postpone(5).reason]).toEqual(["limited", undefined]);
});

test("nothing is lent while somebody waits, under a block, or under a stored smooth rate", () => {
  const spoilers = [
    (key) => [key.check(90), key.check(50, { maxWaitMs: 60_000 })],
    (key) => key.run({ op: "block", durationMs: 1000 }),
    (key) =>
      key.run({
        op: "setRate",
        partial: { algorithm: "smooth", limit: 100, periodMs: 1000 },
        durationMs: null,
      }),
  ];
  for (const spoil of spoilers) {
    const key = new Key({ limit: 100, period: "1m" });
    spoil(key);
    const { remaining, lent } = renew(key, 1, { wanted: 4 });
    expect({ remaining, lent }).toEqual({ remaining: 0, lent: undefined });
  }
});

test("permits that are leased refuse a check, but start no block", () => {
  const key = new Key({ limit: 100, period: "1h" });
  renew(key, 1, { wanted: 40 });
  expect(key.check(70, { blockForMs: 60_000 }).reason).toBe("limited");
  expect(key.check(60, { blockForMs: 60_000 }).reason).toBeUndefined();
});

test("a refusal behind a lease names its end, and the true time once it has come back used", () => {
  const key = new Key({ algorithm: "sliding-window", limit: 100, period: "1h" });
  renew(key, 1, { wanted: 40 });
  key.check(60);
  expect([key.check().retryAfterMs, key.at(10_500).check().retryAfterMs]).toEqual([11_000, 500]);
  renew(key, 2, { used: 40 });
  expect(key.check().retryAfterMs).toBe(3_600_000 - 10_500);
});

test("an overdraft is charged into debt, once, in whatever order its leaseUpdates come", () => {
  const key = new Key({ limit: 10, period: "10s" });
  key.check(8);
  for (const overdrawn of [5, 3, 5]) tell(key, { overdrawn, counted: 0 });
  expect(key.check().retryAfterMs).toBe(4000);
  // By now the lease is forgotten, and the update itself says what has been counted.
  expect(tell(key.at(60_000), { overdrawn: 7, counted: 5 }).remaining).toBe(8);
});

test("a bucket with all the leases it can hold lends no more, and still charges overdrafts", () => {
  const key = new Key({ algorithm: "fixed-window", limit: 1_000_000, period: "1h" });
  for (let leaseId = 1; leaseId <= MAX_LEASES_PER_BUCKET; leaseId++) tell(key, { leaseId, overdrawn: 1 });
  const leaseState = tell(key, { leaseId: 0, overdrawn: 1, renewal: { ...NO_LEASE, serial: 1, wanted: 40 } });
  expect(leaseState).toMatchObject({ remaining: 1_000_000 - MAX_LEASES_PER_BUCKET - 1, lent: undefined });
});
