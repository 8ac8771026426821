import { env } from "cloudflare:workers";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { TIMED_ALGORITHM_NAMES } from "../../src/algorithms/rate.ts";
import { encodeCommands } from "../../src/engine/wire.ts";
import { createLimiter } from "../../src/index.ts";
import { Credits } from "../../src/object/credit.ts";
import { useControlledClock } from "../support/clock.ts";
import { Key } from "../support/key.ts";
import { countWrites, crash, inObject, newKey, openStore, storageOf } from "../support/objects.ts";

const clock = useControlledClock();
const weir = createLimiter(env.KEYS, { timeout: "30s" });

async function rowsFor(limit, gapMs, checks) {
  const key = newKey();
  const writes = await countWrites(key);
  for (let index = 0; index < checks; index++) {
    clock.set(index * gapMs);
    expect(await weir.check({ policy: { name: "p", limit, period: "1m" }, key })).toMatchObject({
      allowed: true,
    });
  }
  return writes.rows;
}

test("a busy bucket writes a few rows for many grants", async () => {
  expect(await rowsFor(100_000, 5, 300)).toBeLessThanOrEqual(15);
});

test("a quiet key, and a limit under 20, write every grant", async () => {
  expect(await rowsFor(100_000, 1000, 20)).toBe(20);
  expect(await rowsFor(19, 1, 19)).toBe(19);
});

/** Six quick checks make a bucket busy. Returns what it says is used after a crash, and `laterMs` after that. */
async function usedAfterCrash(rate, laterMs) {
  const check = { policy: { name: "p", limit: 1_000_000, ...rate }, key: newKey() };
  for (let count = 0; count < 6; count++) await weir.check(check);
  await crash(check.key);
  const { used } = await weir.peek(check);
  clock.set(laterMs);
  return [used, (await weir.peek(check)).used];
}

test.each([
  { algorithm: "fixed-window", period: "month" },
  { algorithm: "fixed-window", period: "1h" },
  { algorithm: "sliding-window", period: "1d", limit: 100_000 },
])("a crash adds nothing to what is used of %j", async (rate) => {
  expect(await usedAfterCrash(rate, 60_000)).toEqual([6, 6]);
});

test("a slow token bucket regains within a minute what a crash cost it", async () => {
  const [, usedLater] = await usedAfterCrash({ period: "30d" }, 60_000);
  expect(usedLater).toBeLessThanOrEqual(6);
});

test("a crash costs a key with top-ups nothing", async () => {
  const check = { policy: { name: "p", limit: 1000, period: "1m" }, key: newKey() };
  await weir.topUp({ ...check, permits: 50 });
  for (let count = 0; count < 6; count++) await weir.check(check);
  await crash(check.key);
  expect(await weir.peek(check)).toMatchObject({ used: 6, remaining: 1044 });
});

test("a crash does not bring back what top-ups paid for before the bucket was last full", async () => {
  const check = { policy: { name: "p", limit: 1000, period: "1s" }, key: newKey() };
  await weir.topUp({ ...check, permits: 29 });
  await weir.check({ ...check, cost: 1029 });
  clock.set(100);
  for (let count = 0; count < 6; count++) await weir.check(check);
  await crash(check.key);
  clock.set(10_110);
  const { used, remaining } = await weir.peek(check);
  expect(used).toBe(1000 - remaining);
});

test("a call that carries many checks of a monthly quota writes one row", async () => {
  const key = newKey();
  const writes = await countWrites(key);
  const rate = { algorithm: "fixed-window", scope: "overall", limit: 1e6, periodMs: "month" };
  const commands = Array(128).fill({ op: "check", checks: [{ policy: "p", rate, cost: 1 }] });
  for (let call = 0; call < 10; call++) await env.KEYS.getByName(key).run(encodeCommands(commands));
  expect(writes).toMatchObject({ rows: 10, alarms: 1 });
});

test("a bucket that goes quiet writes its exact state, and then loses nothing", async () => {
  const check = { policy: { name: "p", limit: 1000, period: "1m" }, key: newKey() };
  const storedCredit = async () => (await storageOf(check.key)).rows["record/"].buckets[0].credit;
  let granted = 0;
  do {
    await weir.check(check);
    granted++;
  } while (granted < 30 || !(await storedCredit()));
  // Date is stopped, so this polls on the real timers alone.
  while (await storedCredit()) await scheduler.wait(50);
  await crash(check.key);
  expect(await weir.peek(check)).toMatchObject({ remaining: 1000 - granted });
});

test("credit ends with its term, since a crash charges it no later than that", () =>
  inObject(newKey(), (_object, { storage }) => {
    const rate = { algorithm: "sliding-window", limit: 10_000, period: "1m" };
    const [store, credits, key] = [openStore(storage, 0), new Credits(), new Key(rate)];
    key.state = store.state;
    // Five large grants open far more credit than the trickle after them uses.
    for (let index = 0; index < 100; index++) {
      const atMs = 300 * index;
      key.at(atMs).check(index < 5 ? 50 : 1);
      const clients = credits.cover(store.state.takeChanges(), atMs);
      if (clients.size > 0) store.write(clients, credits);
    }
    const survivor = new Key(rate);
    survivor.state = openStore(storage, 30_000).state;
    expect(survivor.at(85_000).remaining).toBeLessThanOrEqual(key.at(85_000).remaining);
  }));

test("a crash's credit is charged once, so a later eviction changes no decision", async () => {
  const check = {
    policy: { name: "p", algorithm: "sliding-window", limit: 1000, period: "1h" },
    key: newKey(),
  };
  await inObject(check.key, (_object, { storage }) => {
    const [store, key] = [
      openStore(storage, Date.now()),
      new Key({ algorithm: "sliding-window", limit: 1000, period: "1h" }),
    ];
    key.state = store.state;
    key.at(Date.now()).check();
    store.write(new Set([""]), { of: () => ({ permits: 100, untilMs: Date.now() + 10_000 }) });
  });
  for (const sinceStartMs of [0, 20_000]) {
    await crash(check.key);
    clock.set(sinceStartMs);
    expect(await weir.peek(check)).toMatchObject({ remaining: 899, resetMs: 3_600_000 - sinceStartMs });
  }
});

describe.each(TIMED_ALGORITHM_NAMES)("a crash of a %s", (algorithm) => {
  const CAPACITY = 200;
  const rate = {
    algorithm,
    limit: CAPACITY,
    period: "2s",
    ...(algorithm === "smooth" && { maxBurst: "2s" }),
  };
  const traffic = fc.record({
    steps: fc.array(
      fc.record({ gapMs: fc.integer({ min: 0, max: 60 }), cost: fc.integer({ min: 1, max: 6 }) }),
      { minLength: 8, maxLength: 120, size: "max" },
    ),
    downMs: fc.integer({ min: 0, max: 6000 }),
  });

  test("leaves no more than the truth, and at most a tenth of the capacity less", () =>
    inObject(newKey(), (_object, { storage }) => {
      let crashesWithCredit = 0;
      const property = fc.property(traffic, ({ steps, downMs }) => {
        for (const [name] of [...storage.kv.list()]) storage.kv.delete(name);
        const [store, credits, key] = [openStore(storage, 0), new Credits(), new Key(rate)];
        key.state = store.state;
        for (const { gapMs, cost } of steps) {
          key.at(key.nowMs + gapMs).check(cost);
          const clients = credits.cover(store.state.takeChanges(), key.nowMs);
          if (clients.size > 0) store.write(clients, credits);
        }
        if (credits.isAnyOpen) crashesWithCredit++;

        const survivor = new Key(rate);
        survivor.state = openStore(storage, key.nowMs + downMs).state;
        const truth = key.at(key.nowMs + downMs).remaining;
        expect(survivor.at(key.nowMs).remaining).toBeLessThanOrEqual(truth);
        expect(survivor.remaining).toBeGreaterThanOrEqual(truth - CAPACITY / 10);
        for (const laterMs of [500, 1500, 2500]) {
          const nowMs = key.nowMs + laterMs;
          expect(survivor.at(nowMs).remaining).toBeLessThanOrEqual(key.at(nowMs).remaining);
        }
      });
      fc.assert(property, { seed: 20261225, numRuns: 120 });
      expect(crashesWithCredit).toBeGreaterThan(60);
    }));
});
