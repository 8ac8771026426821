import { env } from "cloudflare:workers";
import fc from "fast-check";
import { expect, test } from "vitest";
import { TIMED_ALGORITHM_NAMES } from "../../src/algorithms/rate.ts";
import { forgetIdle } from "../../src/engine/forget.ts";
import { memoryTables } from "../../src/engine/tables.ts";
import { decodeReplies, encodeCommands } from "../../src/engine/wire.ts";
import { createLimiter } from "../../src/index.ts";
import { Credits } from "../../src/object/credit.ts";
import { sqlIdTable } from "../../src/object/id-table.ts";
import { useControlledClock } from "../support/clock.ts";
import { histories, play } from "../support/histories.ts";
import { Key, rateOf } from "../support/key.ts";
import { countWrites, crash, inObject, newKey, openStore, storageOf } from "../support/objects.ts";

const clock = useControlledClock();
const weir = createLimiter(env.KEYS, { timeout: "30s" });

/** A key on real storage. `reload` writes what has changed, exactly, and then forgets all that is in memory. */
function storedKey(storage, rate) {
  const key = new Key(rate);
  let store = openStore(storage, 0);
  key.state = store.state;
  const save = () => {
    const { clients, grants } = store.state.takeChanges();
    store.write(
      new Set([...clients, ...Array.from(grants.values(), ({ bucket }) => bucket.client)]),
      new Credits(),
    );
  };
  const reload = () => {
    save();
    store = openStore(storage, key.nowMs);
    key.state = store.state;
  };
  return { key, save, reload };
}

test.each(TIMED_ALGORITHM_NAMES)("eviction changes no decision of a %s", (algorithm) =>
  inObject(newKey(), (_object, { storage }) => {
    const kinds = ["check", "reserve", "ride", "pass", "stepBack", "refund", "changeRate", "cleanUp"];
    const visible = (checks) => checks.map(({ grant, id, ...decision }) => decision);
    const property = fc.property(histories(algorithm, kinds), ({ rate, steps }) => {
      for (const [name] of [...storage.kv.list()]) storage.kv.delete(name);
      const { key, reload } = storedKey(storage, rate);
      expect(visible(play(key, steps, { beforeStep: reload }))).toEqual(visible(play(new Key(rate), steps)));
    });
    fc.assert(property, { seed: 20261225, numRuns: 60 });
  }),
);

test("logs of many pages survive refunds, expiry and eviction, and leave no page behind", () =>
  inObject(newKey(), (_object, { storage }) => {
    const rate = { algorithm: "sliding-window", limit: 400, period: "1s" };
    const { key, save, reload } = storedKey(storage, rate);
    const twin = new Key(rate);
    const grants = [];
    const picks = fc.sample(fc.nat(), { seed: 7, numRuns: 1500 });
    for (const [ms, pick] of picks.entries()) {
      const pair = [key, twin].map((each) => each.at(ms).check(1, { maxWaitMs: 10_000 }));
      expect({ ...pair[0], grant: 0, id: 0 }).toEqual({ ...pair[1], grant: 0, id: 0 });
      grants.push(pair);
      if (pick % 5 === 0) {
        const [[mine, theirs]] = grants.splice(pick % grants.length, 1);
        key.refund(mine);
        twin.refund(theirs);
      }
      (ms % 97 === 0 ? reload : save)();
    }
    const names = () => Array.from(storage.kv.list(), ([name]) => name);
    expect(names().join()).toMatch(/\/log\/.*\/queue\//);
    forgetIdle(key.state, 1e6);
    save();
    expect(names()).toEqual(["record/"]);
  }));

test("a sliding window's writes do not grow with its log", async () => {
  async function writesAfter(entries) {
    const key = newKey();
    const rate = { algorithm: "sliding-window", limit: entries + 1000, period: "1h" };
    await inObject(key, (_object, { storage }) => {
      const filled = storedKey(storage, rate);
      for (let ms = entries; ms > 0; ms--) filled.key.at(Date.now() - ms).check();
      filled.save();
    });
    await crash(key);
    const writes = await countWrites(key);
    for (let second = 1; second <= 130; second++) {
      clock.set(second * 1000);
      expect(await weir.check({ policy: { name: "p", ...rate }, key })).toMatchObject({
        remaining: 1000 - second,
      });
    }
    clock.set(0);
    return writes;
  }
  const [short, long] = [await writesAfter(128), await writesAfter(128 * 700)];
  expect(long.rows).toBe(short.rows);
  expect(long.largestRow).toBeLessThan(short.largestRow * 1.05);
});

test("a sweep keeps the newest ids that last, in SQLite as in memory", () =>
  inObject(newKey(), (_object, { storage }) => {
    for (const table of [sqlIdTable(storage.sql), memoryTables().ids]) {
      const endTimesMs = [9, 9, 9, 1, 1];
      const names = endTimesMs.map((_endsAtMs, index) => ({ policy: "p", client: "", id: `${index}` }));
      for (const [index, endsAtMs] of endTimesMs.entries())
        table.put({ grant: names[index], serial: index + 1, endsAtMs });
      table.deleteOld(5, 2);
      expect(names.filter((name) => table.get(name)).map(({ id }) => id)).toEqual(["1", "2"]);
    }
  }));

test("a refund reaches a count that took its grant over, after an eviction too", () =>
  inObject(newKey(), (_object, { storage }) => {
    const { key, reload } = storedKey(storage, { algorithm: "fixed-window", limit: 100, period: "month" });
    const decision = key.check(60);
    key.rate = rateOf({ algorithm: "sliding-window", limit: 100, period: "30d" });
    key.check(1);
    reload();
    expect(key.refund(decision, 50).remaining).toBe(89);
  }));

test("a refusal that brings a new rate makes it last", async () => {
  const key = newKey();
  const deployed = (period) => createLimiter(env.KEYS, { policies: { site: { limit: 1, period } } });
  await deployed("1h").check({ policy: "site", key });
  expect(await deployed("1s").check({ policy: "site", key })).toMatchObject({
    allowed: false,
    retryAfterMs: 1000,
  });
  await crash(key);
  clock.set(1000);
  expect(await deployed("1s").check({ policy: "site", key })).toMatchObject({ allowed: true });
});

test("a record of a newer format is left alone, and admits nobody unnoticed", async () => {
  const key = newKey();
  const policy = { name: "p", limit: 5, period: "1h", onError: "deny" };
  await weir.check({ policy, key });
  const record = (await storageOf(key)).rows["record/"];
  expect(record.version).toBe(2);
  await inObject(key, (_object, { storage }) => storage.kv.put("record/", { ...record, version: 4 }));
  await crash(key);
  expect(await weir.check({ policy, key })).toMatchObject({ reason: "unavailable", degraded: true });
});

test("an object ignores fields that it does not know, and fails only the operation that it does not know", async () => {
  const rate = { algorithm: "sliding-window", scope: "overall", limit: 2, periodMs: 1000 };
  const commands = [
    { op: "teleport" },
    { op: "check", novel: 1, checks: [{ policy: "p", rate, cost: 1, novel: 1 }] },
  ];
  expect(decodeReplies(await env.KEYS.getByName(newKey()).run(encodeCommands(commands)))).toEqual([
    { error: { status: 503, detail: expect.stringContaining("teleport") } },
    {
      decisions: [
        { limit: 2, periodMs: 1000, used: 1, remaining: 1, resetMs: 1000, retryAfterMs: 0, waitMs: 0 },
      ],
    },
  ]);
});
