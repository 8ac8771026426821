import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { createTestLimiter } from "../../src/testing/index.ts";

const policies = {
  quota: { algorithm: "fixed-window", limit: 10, period: "month", plans: { pro: { limit: 100 } } },
  other: "1/hour",
  streams: { algorithm: "concurrency", limit: 1 },
};
const QUOTA = { policy: "quota", key: "org" };

function setUp(now = "2026-01-01") {
  const weir = createTestLimiter({ policies, now: new Date(now) });
  const balance = async () =>
    ((await weir.inspect({ key: "org" })).topUps ?? []).map(({ permits }) => permits);
  return { weir, balance };
}

test("they are spent after the policy's own, and outlast a month, a plan and a reset", async () => {
  const { weir, balance } = setUp();
  await weir.topUp({ ...QUOTA, permits: 20 });
  expect(await weir.check({ ...QUOTA, cost: 8 })).toMatchObject({ used: 8, remaining: 22 });
  expect(await weir.check({ ...QUOTA, cost: 12 })).toMatchObject({ allowed: true, used: 20, remaining: 10 });
  expect(await weir.check({ ...QUOTA, cost: 11 })).toMatchObject({ reason: "limited", remaining: 10 });
  await weir.clock.advance("31d");
  await weir.setPlan({ key: "org", plan: "pro" });
  expect(await weir.peek(QUOTA)).toMatchObject({ used: 0, remaining: 110 });
  await weir.reset({ key: "org" });
  expect(await balance()).toEqual([10]);
});

test("an id counts once, through a reset and for over 30 days", async () => {
  const { weir, balance } = setUp();
  const payment = { ...QUOTA, permits: 5, id: "payment" };
  expect(await weir.topUp(payment)).toMatchObject({ added: true });
  await weir.check({ ...QUOTA, cost: 15 });
  await weir.reset({ key: "org" });
  await weir.clock.advance("34d");
  expect(await weir.topUp({ ...payment, policy: "Quota" })).toMatchObject({ added: false });
  await expect(weir.topUp({ ...payment, permits: 6 })).rejects.toMatchObject({ status: 409 });
  expect(await balance()).toEqual([]);
});

test("those that end first are spent first, and end on time", async () => {
  const { weir, balance } = setUp();
  await weir.topUp({ ...QUOTA, permits: 7 });
  await weir.topUp({ ...QUOTA, permits: 5, duration: "1d" });
  await weir.check({ ...QUOTA, cost: 12 });
  expect(await balance()).toEqual([3, 7]);
  await weir.clock.advance("1d");
  expect(await balance()).toEqual([7]);
});

test("a refund goes back to them first, even in the next month", async () => {
  const { weir, balance } = setUp();
  await weir.clock.advance("30d 23h 55m");
  await weir.topUp({ ...QUOTA, permits: 10 });
  await weir.check({ ...QUOTA, cost: 14, id: "a" });
  expect(await weir.settle({ ...QUOTA, id: "a", cost: 9 })).toEqual({ settled: true, remaining: 11 });
  await weir.check({ ...QUOTA, cost: 11, id: "b" });
  await weir.clock.advance("10m");
  await weir.settle({ ...QUOTA, id: "b", cost: 0 });
  expect([await balance(), (await weir.peek(QUOTA)).remaining]).toEqual([[10], 20]);
});

test("a refusal elsewhere spends none, and two checks cannot spend the same", async () => {
  const { weir, balance } = setUp();
  await weir.topUp({ ...QUOTA, permits: 5 });
  const both = (second) => weir.checkAll({ checks: [{ ...QUOTA, cost: 13 }, second] });
  for (const key of ["org", "elsewhere"])
    expect((await both({ policy: "other", key, cost: 2 })).allowed).toBe(false);
  expect((await both({ ...QUOTA, cost: 3 })).allowed).toBe(false);
  expect(await balance()).toEqual([5]);
  expect((await both({ ...QUOTA, cost: 2 })).allowed).toBe(true);
  expect(await balance()).toEqual([]);
});

test("a charge or a higher settle takes them before it makes debt, and they pay off none", async () => {
  const { weir, balance } = setUp();
  await weir.topUp({ ...QUOTA, permits: 5 });
  await weir.check({ ...QUOTA, id: "job" });
  await weir.settle({ ...QUOTA, id: "job", cost: 12 });
  expect(await balance()).toEqual([3]);
  expect(await weir.charge({ ...QUOTA, cost: 7 })).toMatchObject({ used: 19, remaining: 0 });
  expect(await weir.check({ ...QUOTA, cost: 0 })).toMatchObject({ allowed: false });
  await weir.topUp({ ...QUOTA, permits: 2 });
  expect(await weir.check({ ...QUOTA, cost: 0 })).toMatchObject({ allowed: true, used: 19, remaining: 2 });
  expect(await weir.check(QUOTA)).toMatchObject({ allowed: true, used: 20, remaining: 1 });
});

test("a misspelt policy, or one with slots, takes none", async () => {
  const { weir } = setUp();
  await expect(weir.topUp({ policy: "qouta", key: "org", permits: 1 })).rejects.toMatchObject({
    status: 404,
  });
  await expect(weir.topUp({ policy: "streams", key: "org", permits: 1 })).rejects.toThrow(
    /limits concurrency/,
  );
});

describe("they pay only for what the window's final use exceeds", () => {
  test("though an estimate was out when they were drawn", async () => {
    const weir = createTestLimiter({ policies: { quota: { ...policies.quota, limit: 2000 } } });
    await weir.topUp({ ...QUOTA, permits: 5000 });
    await weir.check({ ...QUOTA, cost: 2000, id: "a" });
    await weir.check({ ...QUOTA, cost: 1000, id: "b" });
    await weir.settle({ ...QUOTA, id: "a", cost: 100 });
    await weir.settle({ ...QUOTA, id: "b", cost: 1000 });
    expect(await weir.inspect({ key: "org" })).toMatchObject({
      buckets: [{ used: 1100 }],
      topUps: [{ permits: 5000 }],
    });
  });

  test("in any order of estimates, charges and settles, before or after the window's end", async () => {
    const cost = fc.nat(12);
    const step = fc.record({ op: fc.constantFrom("check", "charge", "settle"), cost, pick: fc.nat() });
    const story = fc.record({
      bought: fc.integer({ min: 1, max: 30 }),
      steps: fc.array(step, { minLength: 4, maxLength: 16 }),
      lateCosts: fc.array(cost, { maxLength: 4 }),
    });
    const property = fc.asyncProperty(story, async ({ bought, steps, lateCosts }) => {
      const { weir, balance } = setUp("2026-01-31T23:00Z");
      await weir.topUp({ ...QUOTA, permits: bought });
      const open = [];
      let used = 0;
      async function settle(pick, cost) {
        const [job] = open.splice(pick % open.length, 1);
        if (!job) return;
        await weir.settle({ ...job, cost });
        used += cost - job.cost;
      }
      async function expectBooks(usedNow) {
        const left = bought - Math.min(bought, Math.max(0, used - 10));
        expect([(await weir.peek(QUOTA)).used, await balance()]).toEqual([usedNow, left ? [left] : []]);
      }
      for (const [id, { op, cost, pick }] of steps.entries()) {
        const job = { ...QUOTA, cost, id };
        if (op === "settle") await settle(pick, cost);
        else if ((await weir[op](job)).allowed) {
          open.push(job);
          used += cost;
        }
        await expectBooks(used);
      }
      await weir.clock.advance("2d");
      for (const cost of lateCosts) {
        await settle(cost, cost);
        await expectBooks(0);
      }
    });
    await fc.assert(property, { seed: 20270102, numRuns: 100 });
  });

  test.each([
    ["stored", (weir) => weir.setPlan({ key: "org", plan: "pro" })],
    ["stored with a billing day", (weir) => weir.setPlan({ key: "org", plan: "pro", anchor: "2026-01-20" })],
    ["named by a check", (weir) => weir.check({ ...QUOTA, plan: "pro", cost: 0 })],
  ])("so a higher plan that is %s gives them back", async (_how, upgrade) => {
    const { weir, balance } = setUp();
    await weir.topUp({ ...QUOTA, permits: 20 });
    await weir.check({ ...QUOTA, cost: 25 });
    await upgrade(weir);
    expect(await balance()).toEqual([20]);
    expect(await weir.peek({ ...QUOTA, plan: "pro" })).toMatchObject({ used: 25, remaining: 95 });
  });

  test.each([
    ["a trial", (weir) => weir.setPlan({ key: "org", plan: "pro", duration: "1m" })],
    ["a stored rate", (weir) => weir.setRate({ ...QUOTA, rate: { limit: 100 }, duration: "1m" })],
    ["one check's plan", (weir) => weir.check({ ...QUOTA, plan: "pro", cost: 0 })],
  ])("and they pay again when %s ends, before anything more is granted", async (_what, raise) => {
    const { weir, balance } = setUp();
    await weir.topUp({ ...QUOTA, permits: 20 });
    await weir.check({ ...QUOTA, cost: 25 });
    await raise(weir);
    expect(await balance()).toEqual([20]);
    await weir.clock.advance("2m");
    expect(await weir.peek({ ...QUOTA, cost: 6 })).toMatchObject({ allowed: false, remaining: 5 });
    expect(await weir.check({ ...QUOTA, cost: 6 })).toMatchObject({ allowed: false, used: 25 });
    expect(await balance()).toEqual([5]);
  });

  test("debt under the higher limit is not taken for its end, so a refund undoes that debt first", async () => {
    const { weir, balance } = setUp();
    await weir.topUp({ ...QUOTA, permits: 20 });
    await weir.check({ ...QUOTA, cost: 25 });
    await weir.setPlan({ key: "org", plan: "pro" });
    await weir.check({ ...QUOTA, cost: 95, id: "job" });
    await weir.charge({ ...QUOTA, cost: 10 });
    await weir.settle({ ...QUOTA, cost: 80, id: "job" });
    expect(await weir.usage(QUOTA)).toMatchObject({ used: 115, fromTopUps: 15, overage: 0 });
    expect(await balance()).toEqual([5]);
  });

  test("and a key whose top-ups come back is listed again", async () => {
    const { weir } = setUp();
    await weir.topUp({ ...QUOTA, permits: 20 });
    await weir.check({ ...QUOTA, cost: 30, id: "job" });
    await weir.clock.advance("1s");
    expect((await weir.listOverrides({})).keys).toEqual([]);
    await weir.settle({ ...QUOTA, id: "job", cost: 1 });
    expect((await weir.listOverrides({})).keys).toMatchObject([{ key: "org", topUps: [{ permits: 20 }] }]);
  });

  test("and a lower plan takes none for what the higher one granted", async () => {
    const { weir, balance } = setUp();
    await weir.topUp({ ...QUOTA, permits: 20 });
    await weir.check({ ...QUOTA, plan: "pro", cost: 50 });
    await weir.check({ ...QUOTA, cost: 8, id: "job" });
    await weir.settle({ ...QUOTA, id: "job", cost: 1 });
    expect([(await weir.peek(QUOTA)).used, await balance()]).toEqual([51, [19]]);
  });

  test("though the check that drew them waited for another policy, and through a pause", async () => {
    const { weir, balance } = setUp();
    await weir.topUp({ ...QUOTA, permits: 5 });
    const other = { policy: "other", key: "org", maxWaitMs: 3_600_000 };
    await weir.checkAll({ checks: [{ ...QUOTA, cost: 10, id: "estimate" }, other] });
    await weir.clock.advance("59m");
    const waiter = { ...QUOTA, cost: 5, id: "waiter", maxWaitMs: 3_600_000 };
    expect(await weir.checkAll({ checks: [waiter, other] })).toMatchObject({ waitMs: 60_000 });
    await weir.pause({ ...QUOTA, duration: "2m" });
    expect(await weir.peek(waiter)).toMatchObject({ waitMs: 120_000, used: 15 });
    await weir.settle({ ...QUOTA, id: "estimate", cost: 1 });
    expect([(await weir.peek(QUOTA)).used, await balance()]).toEqual([6, [5]]);
  });

  test("though somebody is waiting for the next window", async () => {
    const { weir, balance } = setUp("2026-01-31T23:59Z");
    await weir.check({ ...QUOTA, cost: 6 });
    await weir.check({ ...QUOTA, cost: 5, maxWaitMs: 60_000 });
    await weir.topUp({ ...QUOTA, permits: 9 });
    await weir.charge({ ...QUOTA, cost: 5 });
    expect(await balance()).toEqual([8]);
  });

  test("so a check that waits for the next window anyway takes none", async () => {
    const { weir, balance } = setUp("2026-01-31T23:59Z");
    await weir.topUp({ ...QUOTA, permits: 3 });
    await weir.check({ ...QUOTA, cost: 10 });
    expect(await weir.check({ ...QUOTA, cost: 5, maxWaitMs: 60_000 })).toMatchObject({ waitMs: 60_000 });
    expect(await balance()).toEqual([3]);
  });
});
