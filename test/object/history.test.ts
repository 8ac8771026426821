import { runDurableObjectAlarm } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { expect, test, vi } from "vitest";
import { directoryOfUsage } from "../../src/engine/directory.ts";
import { createLimiter } from "../../src/index.ts";
import { StoredKey } from "../../src/object/stored-key.ts";
import { START_MS, useControlledClock } from "../support/clock.ts";
import { countWrites, crash, NO_STORAGE, newKey, storageOf } from "../support/objects.ts";

const clock = useControlledClock();
const weir = createLimiter(env.KEYS, { timeout: "30s" });
const DAY_MS = 86_400_000;

function setUp(fields = {}) {
  const policy = {
    name: newKey(),
    algorithm: "fixed-window",
    limit: 100,
    period: "1d",
    history: "3d",
    ...fields,
  };
  const key = newKey();
  const listed = async (at?) => (await weir.listUsage({ policy, at })).keys.map(({ used }) => used);
  const ring = () => runDurableObjectAlarm(env.KEYS.getByName(key));
  /** Only once the list has the name is the alarm put off. */
  const untilFiled = () =>
    vi.waitFor(async () => expect((await storageOf(key)).alarmAtMs).toBeGreaterThan(Date.now() + 60_000));
  return {
    request: { policy, key },
    key,
    directory: directoryOfUsage(policy.name),
    listed,
    ring,
    untilFiled,
  };
}

/** Notes every call that any object gets. `intercept` may fail one. */
function watchCalls(intercept = (_json) => {}) {
  const { run } = StoredKey.prototype;
  return vi.spyOn(StoredKey.prototype, "run").mockImplementation(async function (json) {
    intercept(json);
    return run.call(this, json);
  });
}

test("windows outlive a crash, and when the last is past its history nothing is left", async () => {
  const { request, key, directory, listed, ring, untilFiled } = setUp();
  for (const day of [0, 1, 2]) {
    clock.set(day * DAY_MS);
    await weir.check({ ...request, cost: day + 1 });
    await untilFiled();
    await crash(key);
  }
  clock.set(4 * DAY_MS);
  await ring();
  await untilFiled();
  expect((await weir.usage(request)).history.map(({ used }) => used)).toEqual([3, 2]);
  expect([await listed(START_MS), await listed(START_MS + DAY_MS)]).toEqual([[], [2]]);
  expect((await storageOf(key)).alarmAtMs).toBe(START_MS + 6 * DAY_MS);

  clock.set(6 * DAY_MS);
  await ring();
  expect(await storageOf(key)).toEqual(NO_STORAGE);
  await vi.waitFor(async () => expect(await storageOf(directory)).toEqual(NO_STORAGE));
});

test("a key whose list was down at its first use is listed by its alarm, even after a crash", async () => {
  const { request, key, listed, ring, untilFiled } = setUp();
  const calls = watchCalls((json) => {
    if (json.includes('"file"')) throw new Error("the list is down");
  });
  expect(await weir.check({ ...request, cost: 4 })).not.toHaveProperty("degraded");
  await vi.waitFor(() => expect(calls).toHaveBeenCalledTimes(2));
  await crash(key);
  await weir.check({ ...request, cost: 1 });
  expect((await storageOf(key)).alarmAtMs).toBeLessThanOrEqual(Date.now() + 30_000);
  await ring();
  await vi.waitFor(() => expect(calls).toHaveBeenCalledTimes(4));
  expect(await listed()).toEqual([]);

  calls.mockRestore();
  await ring();
  await untilFiled();
  expect(await listed()).toEqual([5]);
});

test("a key whose object fails fails the page, and is not left out", async () => {
  const { request, listed, untilFiled } = setUp();
  await weir.check(request);
  await untilFiled();
  const calls = watchCalls((json) => {
    if (json.includes('"usageAt"')) throw new Error("the key is down");
  });
  await expect(listed()).rejects.toMatchObject({ status: 503 });
  calls.mockRestore();
});

test.each([
  [1, "3d"],
  [6, "3d"],
  [6, "1h"],
])(
  "over %i windows, a history of %s costs at most two calls and three rows more for each",
  async (days, history) => {
    async function costUnder(history) {
      clock.set(0);
      const { request, key, directory, ring, untilFiled } = setUp({ history });
      // Another customer keeps the list's own record there.
      await weir.check({ ...request, key: newKey() });
      if (history) await vi.waitFor(async () => expect(await storageOf(directory)).not.toEqual(NO_STORAGE));
      const writes = [await countWrites(key), await countWrites(directory)];
      const calls = watchCalls();
      let alarms = 0;
      for (let hour = 0; hour <= 24 * (days + 4); hour += 6) {
        clock.set(hour * 3_600_000);
        const isDue = ((await storageOf(key)).alarmAtMs ?? Infinity) <= Date.now();
        if (isDue) alarms += Number(await ring());
        if (hour < 24 * days) await weir.check(request);
        if ((await storageOf(key)).alarmAtMs) await untilFiled();
      }
      await vi.waitFor(async () =>
        expect(Object.keys((await storageOf(directory)).rows).length).toBeLessThan(3),
      );
      const cost = { calls: calls.mock.calls.length + alarms, rows: 0 };
      for (const { rows, alarms } of writes) cost.rows += rows + alarms;
      calls.mockRestore();
      return cost;
    }
    const [plain, kept] = [await costUnder(0), await costUnder(history)];
    expect(plain.calls).toBe(5 * days);
    expect(kept.calls - plain.calls).toBeLessThanOrEqual(2 * days);
    expect(kept.rows - plain.rows).toBeLessThanOrEqual(3 * days);
  },
);

test("a page makes a call for each of its 100 keys, and one to the list", async () => {
  const { request, listed } = setUp();
  const keys = Array.from({ length: 130 }, () => newKey());
  const calls = watchCalls();
  await Promise.all(keys.map((key) => weir.check({ ...request, key })));
  await vi.waitFor(() => expect(calls).toHaveBeenCalledTimes(2 * keys.length), 10_000);
  calls.mockClear();
  expect(await listed()).toHaveLength(100);
  expect(calls).toHaveBeenCalledTimes(101);
  calls.mockRestore();
});
