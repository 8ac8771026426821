import { describe, expect, test } from "vitest";
import { Key, rateOf } from "../support/key.ts";

const MONTHLY = { algorithm: "fixed-window", limit: 1000, period: "month" };
const OTHERS = [
  { algorithm: "sliding-window", limit: 1000, period: "30d" },
  { algorithm: "token-bucket", limit: 1000, period: "30d" },
  { algorithm: "fixed-window", limit: 1000, period: "30d" },
];

function deploy(key, rate) {
  key.rate = rateOf(rate);
  return key;
}

describe.each(OTHERS)("a monthly quota that becomes %j", (other) => {
  test("keeps its usage, there and back", () => {
    const key = new Key(MONTHLY);
    key.check(600);
    expect(deploy(key, other).check(100).used).toBe(700);
    expect(deploy(key, MONTHLY).check(1).used).toBe(701);
  });

  test.each([
    ["before", [MONTHLY, other, MONTHLY]],
    ["meanwhile", [other, MONTHLY, other]],
    ["before it came back", [MONTHLY, other, MONTHLY, other]],
  ])("gives back in both counts an estimate from %s", (_when, [first, ...later]) => {
    const key = new Key(MONTHLY);
    key.check(1);
    deploy(key, first).check(600, { id: "job" });
    for (const rate of later) deploy(key, rate).check(0);
    key.run({ op: "settle", id: "job", cost: 60 });
    expect([MONTHLY, other].map((rate) => deploy(key, rate).check(0).used)).toEqual([61, 61]);
  });

  test.each([
    ["before", MONTHLY],
    ["meanwhile", other],
  ])("counts only what was used of a lease from %s", (_when, lentUnder) => {
    const key = new Key(MONTHLY);
    function renew(serial, fields) {
      const renewal = { serial, keep: 0, wanted: 0, least: 2, spanMs: 1, termMs: 10_000, ...fields };
      key.run({ op: "updateLeases", leaseUpdates: [{ policy: "p", rate: key.rate, leaseId: 1, renewal }] });
    }
    key.check(1);
    deploy(key, lentUnder);
    renew(1, { used: 0, wanted: 120 });
    for (const rate of [other, MONTHLY]) deploy(key, rate).check(0);
    renew(2, { used: 40, keep: 30, wanted: 100 });
    renew(3, { used: 60 });
    key.at(20_000);
    expect([MONTHLY, other].map((rate) => deploy(key, rate).check(0).used)).toEqual([61, 61]);
  });
});

test("usage that carries over to a far lower steady rate leaves no debt", () => {
  const key = new Key(MONTHLY);
  key.check(600);
  expect(deploy(key, { limit: 1, period: "1h" }).check()).toMatchObject({ retryAfterMs: 3_600_000 });
});

test("what top-ups paid for a month is still used after a spell at another rate", () => {
  const key = new Key(MONTHLY);
  key.run({ op: "topUp", permits: 500, durationMs: null });
  key.check(1200);
  key.run({ op: "setRate", partial: { limit: 1, periodMs: 60_000 }, durationMs: 600_000 });
  expect(key.at(600_000).peek(0)).toMatchObject({ used: 1200, remaining: 300 });
});

describe("a change of scope", () => {
  const PER_CLIENT = { ...MONTHLY, scope: "per-client" };
  const usedBy = (key, client) => key.check(0, { client }).used;

  test("to overall adds up the clients' usage, once, and keeps each one's", () => {
    const key = new Key(PER_CLIENT);
    for (const client of ["a", "b", undefined]) key.check(100, { client });
    expect([deploy(key, MONTHLY).peek(0).used, usedBy(key), usedBy(key)]).toEqual([300, 300, 300]);
    expect(deploy(key, PER_CLIENT).check(5, { client: "a" }).used).toBe(105);
    expect(usedBy(deploy(key, MONTHLY))).toBe(305);
  });

  test("to per-client keeps the usage for callers that name no client, and for the way back", () => {
    const key = new Key(MONTHLY);
    key.check(600);
    deploy(key, PER_CLIENT).check(5, { client: "a" });
    expect([usedBy(key), usedBy(key, "a"), usedBy(deploy(key, MONTHLY))]).toEqual([600, 5, 605]);
  });
});
