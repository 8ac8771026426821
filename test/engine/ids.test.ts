import { describe, expect, test } from "vitest";
import { MAX_IDS_PER_KEY } from "../../src/bounds.ts";
import { forgetIdle } from "../../src/engine/forget.ts";
import { Key, rateOf } from "../support/key.ts";

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;
const MONTHLY = { algorithm: "fixed-window", limit: 1000, period: "month" };
const JOB = { id: "job", cost: 100 };

test.each([
  [MONTHLY, 3 * DAY_MS],
  [{ ...MONTHLY, period: "1d" }, DAY_MS],
  [{ algorithm: "sliding-window", limit: 1000, period: "2h" }, 120 * MINUTE_MS],
  [{ limit: 1, period: "1m", burst: 1000 }, 100 * MINUTE_MS],
  [{ limit: 1000, period: "1s" }, 15 * MINUTE_MS],
])("under %j an id lasts %i ms", (rate, lifetimeMs) => {
  const key = new Key(rate);
  key.run({ op: "charge", ...JOB });
  expect(key.at(lifetimeMs - 1).run({ op: "charge", ...JOB }).replayed).toBe(true);
  expect(key.at(lifetimeMs).run({ op: "charge", ...JOB }).replayed).toBeUndefined();
});

test("a job of 20 minutes is settled", () => {
  const key = new Key(MONTHLY);
  key.check(100, JOB);
  expect(key.at(20 * MINUTE_MS).run({ op: "settle", ...JOB, cost: 7 })).toEqual({
    settled: true,
    remaining: 993,
  });
});

test("a charge that is retried in the next month is not billed there", () => {
  const key = new Key(MONTHLY);
  key.at(31 * DAY_MS - MINUTE_MS).run({ op: "charge", ...JOB });
  expect(key.at(32 * DAY_MS).run({ op: "charge", ...JOB })).toMatchObject({ replayed: true, used: 0 });
});

test("ids that have ended take no room from those that last", () => {
  const key = new Key(MONTHLY);
  key.run({ op: "charge", ...JOB });
  key.state.ids.issued = 2 * MAX_IDS_PER_KEY - 1;
  key.check(1, { policy: "brief", rate: rateOf({ limit: 1, period: "1s" }), id: "other" });
  expect(key.run({ op: "charge", ...JOB })).toMatchObject({ replayed: true, used: 100 });
});

test("a charge stays spent when the check whose id it repeats is given back", () => {
  const key = new Key(MONTHLY);
  const decision = key.check(100, JOB);
  key.run({ op: "charge", ...JOB });
  expect(key.refund(decision).remaining).toBe(900);
});

describe("a grant from an outage, which is told after its settle,", () => {
  const tell = (key, atMs = 0) => key.run({ op: "charge", ...JOB, atMs }).used;

  test.each([0, 7, 300])("counts once, at the settled cost of %i", (cost) => {
    const key = new Key(MONTHLY).at(1000);
    key.run({ op: "settle", ...JOB, cost });
    expect([tell(key), tell(key)]).toEqual([cost, cost]);
  });

  test("stays undone if its check had reached the object, unlike a later use of the id", () => {
    const key = new Key(MONTHLY);
    key.check(100, JOB);
    key.at(1000).run({ op: "settle", ...JOB, cost: 0 });
    expect([tell(key.at(3000)), tell(key, 2000)]).toEqual([0, 100]);
  });

  test("is the only grant that such a settle corrects", () => {
    const key = new Key(MONTHLY);
    key.run({ op: "settle", ...JOB, cost: 7 });
    expect(key.check(100, JOB).used).toBe(100);
  });
});

describe("a policy's name in another letter case", () => {
  test("finds an id that has outlasted its bucket", () => {
    const key = new Key({ limit: 1000, period: "10s" });
    key.check(100, { ...JOB, policy: "exports" });
    forgetIdle(key.state, 5 * MINUTE_MS);
    expect(key.at(5 * MINUTE_MS).check(100, { ...JOB, policy: "EXPORTS" }).replayed).toBe(true);
  });

  test("means the same bucket within a key's first command", () => {
    const key = new Key({ limit: 1, period: "1h" });
    const checks = [{ policy: "exports", rate: key.rate, cost: 1 }];
    const leaseUpdates = [{ policy: "EXPORTS", rate: key.rate, leaseId: 1 }];
    expect(key.run({ op: "check", checks, leaseUpdates }).leaseStates).toMatchObject([{ remaining: 0 }]);
  });
});

test("a grant that is given back late does not undo a later one with its id, after the key was emptied", () => {
  const early = new Key({ limit: 10, period: "1h" }).check(1, { id: "job" });
  const emptied = new Key({ limit: 10, period: "1h" });
  emptied.check(1, { id: "job" });
  expect(emptied.refund(early).remaining).toBe(9);
});
