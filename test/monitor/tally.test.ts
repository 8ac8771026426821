import fc from "fast-check";
import { expect, test } from "vitest";
import { BRAKE_KEY, BRAKE_POLICY } from "../../src/controls/brake.ts";
import { Tally } from "../../src/monitor/tally.ts";
import { TopList } from "../../src/monitor/top-list.ts";
import { decision } from "./support.ts";

const counts = (allowed, refused, wouldRefuse = 0, degraded = 0) => ({
  allowed,
  refused,
  wouldRefuse,
  degraded,
});
const ofPolicy = (...numbers) => ({ ...counts(...numbers), givenBack: 0 });

test("totals count requests, and a policy counts what it let through or stopped", () => {
  const tally = new Tally(8);
  const address = "192.0.2.7";
  tally.count([decision(), decision({ policy: "trial", key: "bob", wouldRefuse: true })], { address });
  tally.count(
    [decision(), decision({ policy: "login", allowed: false, reason: "unavailable", degraded: true })],
    { address },
  );
  tally.count([decision({ policy: BRAKE_POLICY, key: BRAKE_KEY, allowed: false })], {});
  tally.count([], { address, turnedAway: { reason: "banned" } });
  tally.count([], {});
  expect(tally.summary()).toEqual({
    totals: counts(2, 3, 1, 1),
    policies: [
      ["site", ofPolicy(1, 0)],
      ["trial", ofPolicy(1, 0, 1)],
      ["login", ofPolicy(0, 1, 0, 1)],
      [BRAKE_POLICY, ofPolicy(0, 1)],
    ],
    causes: [
      [{ reason: "unavailable", policy: "login" }, 1],
      [{ reason: "limited", policy: BRAKE_POLICY }, 1],
      [{ reason: "banned" }, 1],
    ],
    refusedKeys: [
      ["ada", 1, { reason: "unavailable", policy: "login" }],
      [`ip:${address}`, 1, { reason: "banned" }],
    ],
    wouldRefuseKeys: [["bob", 1, "trial"]],
    addresses: [[address, 3]],
  });
});

test("those who are turned away are counted by rank, and leave the list of refused keys to others", () => {
  const tally = new Tally(8);
  const refusal = decision({ allowed: false });
  tally.count([refusal], {});
  for (let index = 0; index < 100; index++)
    tally.count([], { address: `192.0.2.${index}`, busy: { rank: "newcomer", isShadow: false } });
  tally.count([], { busy: { rank: "last", isShadow: false } });
  tally.count([decision()], { busy: { rank: "waiting", isShadow: true } });
  tally.count([refusal], { busy: { rank: "waiting", isShadow: true } });

  const twice = new Tally(8).addSummary(tally.summary()).addSummary(tally.summary()).summary();
  expect(twice.totals).toEqual(counts(2, 206, 2));
  expect(twice.busy).toEqual({
    turnedAway: { first: 0, regular: 0, waiting: 0, newcomer: 200, last: 2 },
    wouldTurnAway: { first: 0, regular: 0, waiting: 4, newcomer: 0, last: 0 },
  });
  expect(twice.refusedKeys).toEqual([["ada", 4, { reason: "limited", policy: "site" }]]);
});

test("policies past the hundredth are counted together", () => {
  const tally = new Tally(8);
  for (let index = 0; index < 150; index++) tally.count([decision({ policy: `inline-${index}` })], {});
  const { policies } = tally.summary();
  expect(policies).toHaveLength(101);
  expect(policies.at(-1)).toEqual(["weir:other", ofPolicy(50, 0)]);
});

test("a top list keeps its size, never overstates, and misses at most two parts in its size", () => {
  const SIZE = 16;
  const name = fc.oneof(fc.nat(2), fc.nat(500)).map(String);
  const additions = fc.array(fc.tuple(name, fc.integer({ min: 1, max: 5 })), { maxLength: 600, size: "max" });
  const property = fc.property(additions, (additions) => {
    const list = new TopList(SIZE);
    const truth = new Map();
    let total = 0;
    for (const [name, count] of additions) {
      list.add(name, count);
      truth.set(name, (truth.get(name) ?? 0) + count);
      total += count;
    }
    const listed = new Map(list.top(Infinity));
    const missed = Array.from(truth, ([name, count]) => count - (listed.get(name) ?? 0));
    return listed.size <= SIZE && missed.every((count) => count >= 0 && count <= (2 * total) / SIZE);
  });
  expect(fc.check(property, { seed: 1 }).counterexample).toBeNull();
});
