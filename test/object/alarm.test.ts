import { runDurableObjectAlarm } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { createLimiter } from "../../src/index.ts";
import { START_MS, useControlledClock } from "../support/clock.ts";
import { countWrites, crash, inObject, NO_STORAGE, newKey, storageOf } from "../support/objects.ts";

const clock = useControlledClock();
const MINUTE_MS = 60_000;
const weir = createLimiter(env.KEYS, {
  timeout: "30s",
  policies: {
    hourly: { limit: 6, period: "1h" },
    brief: { limit: 2, period: "5s" },
    window: { algorithm: "sliding-window", limit: 3, period: "10m", scope: "per-client" },
    calendar: { algorithm: "fixed-window", limit: 3, period: "15m", blockFor: "7m" },
    paced: { algorithm: "smooth", limit: 1, period: "4m" },
  },
});
const fireAlarm = (key) => runDurableObjectAlarm(env.KEYS.getByName(key));

test("the alarm alone refills a drained bucket, then leaves no storage and no alarm", async () => {
  const key = newKey();
  const storedPermitsUsed = async () =>
    Number((await storageOf(key)).rows["record/"].buckets[0].usage.meter.used) / 3_600_000;
  await weir.check({ policy: "hourly", key });
  await weir.check({ policy: "hourly", key, cost: 5 });
  expect(await storedPermitsUsed()).toBe(6);
  expect((await storageOf(key)).alarmAtMs).toBe(START_MS + 10 * MINUTE_MS);

  clock.set(10 * MINUTE_MS);
  expect(await fireAlarm(key)).toBe(true);
  expect(await storedPermitsUsed()).toBe(5);
  expect((await storageOf(key)).alarmAtMs).toBe(START_MS + 60 * MINUTE_MS);

  await crash(key);
  clock.set(60 * MINUTE_MS);
  expect(await fireAlarm(key)).toBe(true);
  expect(await storageOf(key)).toEqual(NO_STORAGE);
  expect(await weir.check({ policy: "hourly", key, cost: 6 })).toMatchObject({ allowed: true });
});

test("firing it early, late, twice or never changes no decision", async () => {
  const minutes = [0, 0, 1, 1, 2, 9, 10, 11, 25, 25, 26, 200, 200, 201];
  async function decisionsWith(beforeCheck) {
    const key = newKey();
    const decisions = [];
    for (const minute of minutes) {
      clock.set(minute * MINUTE_MS);
      await beforeCheck(key, (await storageOf(key)).alarmAtMs ?? Infinity);
      for (const policy of ["hourly", "window", "calendar", "paced"]) {
        decisions.push({ ...(await weir.check({ policy, key, cost: 2, client: "a" })), key: "" });
      }
    }
    return decisions;
  }
  const never = await decisionsWith(async () => {});
  expect(new Set(never.map(({ reason }) => reason))).toEqual(new Set([undefined, "limited", "blocked"]));
  expect(await decisionsWith(fireAlarm)).toEqual(never);
  expect(await decisionsWith((key, alarmAtMs) => alarmAtMs < Date.now() && fireAlarm(key))).toEqual(never);
  expect(
    await decisionsWith((key) => inObject(key, (object) => object.alarm().then(() => object.alarm()))),
  ).toEqual(never);
});

test("an admin's command that changes nothing still brings forward an alarm that is too late", async () => {
  const key = newKey();
  await weir.check({ policy: { name: "p", limit: 6, period: "1h" }, key, cost: 6 });
  await weir.check({ policy: { name: "p", limit: 42, period: "1h" }, key });
  expect((await storageOf(key)).alarmAtMs).toBe(START_MS + 60 * MINUTE_MS);
  await weir.unblock({ key });
  expect((await storageOf(key)).alarmAtMs).toBe(START_MS + 10 * MINUTE_MS);
});

test("an alarm that never fires locks nobody out, and is armed again by the next write", async () => {
  const key = newKey();
  await weir.check({ policy: "brief", key, cost: 2 });
  await inObject(key, (_object, { storage }) => storage.deleteAlarm());
  clock.set(6000);
  expect(await weir.check({ policy: "brief", key })).toMatchObject({ allowed: true, remaining: 1 });
  clock.set(2 * MINUTE_MS);
  await weir.check({ policy: "brief", key });
  expect((await storageOf(key)).alarmAtMs).toBe(START_MS + 3 * MINUTE_MS);
});

test("a check of several policies writes one row and sets no further alarm", async () => {
  const key = newKey();
  const writes = await countWrites(key);
  const checks = [
    { policy: "hourly", key },
    { policy: "brief", key },
  ];
  for (let attempt = 0; attempt < 5; attempt++) await weir.checkAll({ checks });
  await weir.peek({ policy: "hourly", key });
  expect(writes).toMatchObject({ rows: 2, alarms: 1 });
});

test("what changes nothing stores nothing", async () => {
  const key = newKey();
  await weir.peek({ policy: "hourly", key, id: "a" });
  await weir.check({ policy: "hourly", key, cost: 0 });
  await weir.check({ policy: "hourly", key, cost: 7 });
  await weir.settle({ policy: "hourly", key, id: "a", cost: 1 });
  await weir.getRate({ policy: "hourly", key });
  await weir.inspect({ key });
  await weir.unblock({ key });
  await weir.reset({ key });
  expect(await storageOf(key)).toEqual(NO_STORAGE);
});

test("ids, timed rates and timed blocks are all cleaned up", async () => {
  const key = newKey();
  await weir.check({ policy: "window", key, client: "a", id: "first" });
  await weir.setRate({ policy: "brief", key, rate: { limit: 9, period: "1s" }, duration: "2h" });
  await weir.block({ key, duration: "40d" });
  for (let firings = 0; firings < 3; firings++) {
    const { alarmAtMs } = await storageOf(key);
    if (alarmAtMs) clock.set(alarmAtMs - START_MS);
    await fireAlarm(key);
  }
  expect(Date.now()).toBe(START_MS + 40 * 24 * 60 * MINUTE_MS);
  expect(await storageOf(key)).toEqual(NO_STORAGE);
});

test("what is there for good needs no alarm, and lifting it leaves nothing", async () => {
  const key = newKey();
  await weir.block({ key, duration: "forever" });
  expect((await storageOf(key)).alarmAtMs).toBeNull();
  await weir.unblock({ key });
  expect(await storageOf(key)).toEqual(NO_STORAGE);

  await weir.check({ policy: "hourly", key });
  await weir.reset({ key });
  expect(await storageOf(key)).toEqual(NO_STORAGE);
});

test("a debt of a billion years still gets an alarm", async () => {
  const key = newKey();
  const policy = { name: "slow", algorithm: "smooth", limit: 1, period: "1d" };
  expect(await weir.check({ policy, key, cost: 1e12 })).not.toHaveProperty("degraded");
  expect((await storageOf(key)).alarmAtMs).toBe(START_MS + 366 * 24 * 60 * MINUTE_MS);
});

const DAY_MS = 24 * 60 * MINUTE_MS;

/** Lets the days pass, and fires each alarm that comes due on the way. */
async function passUntil(key, day) {
  for (;;) {
    const dueMs = ((await storageOf(key)).alarmAtMs ?? Infinity) - START_MS;
    clock.set(Math.min(dueMs, day * DAY_MS));
    if (dueMs > day * DAY_MS) return;
    await fireAlarm(key);
  }
}

test("the ids of a key's top-ups are swept, though its top-ups never end", async () => {
  const key = newKey();
  const ids = async () =>
    Object.keys((await storageOf(key)).rows).filter((name) => name.startsWith("top-up/"));
  const buy = (id) => weir.topUp({ policy: "hourly", key, permits: 1, id });
  await buy("unstamped");
  await inObject(key, (_object, { storage }) => storage.kv.put("top-up/hourly/unstamped", { permits: 1 }));
  for (let month = 1; month <= 6; month++) {
    await passUntil(key, 30 * month);
    expect((await buy(month === 1 ? "unstamped" : month - 1)).added).toBe(false);
    await buy(month);
  }
  expect((await ids()).length).toBeLessThanOrEqual(3);
  await passUntil(key, 250);
  expect(await ids()).toEqual([]);
});

test("a quota's plan and its last month outlast alarms and crashes, and then leave nothing", async () => {
  const policy = {
    name: "quota",
    algorithm: "fixed-window",
    limit: 1,
    period: "month",
    plans: { pro: { limit: 10 } },
  };
  const quota = { policy, key: newKey() };
  await passUntil(quota.key, 30);
  await weir.topUp({ ...quota, permits: 5, duration: "10d" });
  await weir.check({ ...quota, plan: "pro", cost: 10, id: "estimate" });
  await weir.check({ ...quota, plan: "pro", cost: 5 });
  await passUntil(quota.key, 32);
  await fireAlarm(quota.key);
  await crash(quota.key);
  expect(await weir.charge({ ...quota, cost: 3 })).toMatchObject({ limit: 10, used: 3, remaining: 7 });
  await crash(quota.key);
  expect(await weir.settle({ ...quota, id: "estimate", cost: 6 })).toEqual({ settled: true, remaining: 11 });
  await passUntil(quota.key, 63);
  expect(await storageOf(quota.key)).toEqual(NO_STORAGE);
});
