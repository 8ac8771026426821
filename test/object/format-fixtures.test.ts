import {
  abortAllDurableObjects,
  createExecutionContext,
  runDurableObjectAlarm,
  runInDurableObject,
} from "cloudflare:test";
import { env } from "cloudflare:workers";
import { expect, test, vi } from "vitest";
import { samplesOf } from "../../scripts/record-format/samples.ts";
import { DIRECTORY_KEY } from "../../src/engine/directory.ts";
import { createWorker } from "../../src/index.ts";
import keys1 from "../fixtures/format-1/keys.json?raw";
import monitor1 from "../fixtures/format-1/monitor.json?raw";
import alerts2 from "../fixtures/format-2/alerts.json?raw";
import customers2 from "../fixtures/format-2/customers.json?raw";
import keys2 from "../fixtures/format-2/keys.json?raw";
import monitor2 from "../fixtures/format-2/monitor.json?raw";
import { useControlledClock } from "../support/clock.ts";

/*
 * Earlier releases wrote this storage and gave these answers, and scripts/record-format.ts recorded them.
 * Every later release must open it, so a failure here is never mended by recording from a later commit.
 */

useControlledClock();

function untag(value) {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(untag);
  if ("$undefined" in value) return undefined;
  if ("$bigint" in value) return BigInt(value.$bigint);
  if ("$map" in value) return new Map(untag(value.$map));
  if ("$number" in value) return Number(value.$number);
  return Object.fromEntries(Object.entries(value).map(([field, part]) => [field, untag(part)]));
}

/** Puts a recording's storage into objects of today that no other test uses. */
async function load(json) {
  const { vars, binding, objects, rounds } = untag(JSON.parse(json));
  const prefix = crypto.randomUUID();
  const stubOf = (name) => env[binding].getByName(prefix + name);
  const inside = (name, action) => runInDurableObject(stubOf(name), (_object, ctx) => action(ctx));

  for (const { name, alarmAtMs, rows, tables } of objects) {
    await inside(name, async ({ storage }) => {
      for (const [rowName, row] of rows) storage.kv.put(rowName, row);
      for (const table of tables) {
        storage.sql.exec(table.sql);
        for (const row of table.rows)
          storage.sql.exec(`INSERT INTO ${table.name} VALUES (${row.map(() => "?")})`, ...row);
      }
      if (alarmAtMs !== null) await storage.setAlarm(alarmAtMs);
    });
  }

  /** Drops every object's memory, and returns a way to call a Worker that remembers nothing either. */
  async function restartAt(atMs) {
    vi.setSystemTime(atMs);
    for (const { name } of objects) await inside(name, ({ storage }) => storage.sync());
    await abortAllDurableObjects();
    const worker = createWorker();
    const bindings = { ...env, ...vars, [binding]: { getByName: stubOf } };
    const headers = { Authorization: `Bearer ${env.ADMIN_TOKEN}` };
    const ask = (path, init) => {
      const request = new Request(`https://example.com/_weir/${path}`, { headers, ...init });
      return worker.fetch(request, bindings, createExecutionContext());
    };
    return async (operation, body) =>
      operation === "metrics"
        ? samplesOf(await (await ask("metrics")).text())
        : (await ask(`v1/${operation}`, { method: "POST", body: JSON.stringify(body) })).json();
  }
  return { names: objects.map(({ name }) => name), rounds, stubOf, inside, restartAt };
}

/** An answer may gain fields. But these change its meaning, so they must be absent wherever they were. */
const meaningOf = ({ reason, replayed, degraded }) => ({ reason, replayed, degraded });

test.each([
  ["keys in format 1", keys1],
  ["the monitor in format 1", monitor1],
  ["keys in format 2", keys2],
  ["customers in format 2", customers2],
  ["the monitor in format 2", monitor2],
  ["alerts and counters in format 2", alerts2],
])("the storage of %s gives the answers that its release gave", async (_title, json) => {
  const { rounds, restartAt } = await load(json);
  for (const { atMs, exchanges } of rounds) {
    const call = await restartAt(atMs);
    for (const { operation, body, answer } of exchanges) {
      // This release charged a crash's credit anew after each eviction, and later each time. It is to be charged once.
      if (json === keys1 && body.key === "credit" && atMs > rounds[0].atMs) continue;
      // The id that an object gives a reservation is random.
      if (answer.id && !body.id) answer.id = expect.any(String);
      const today = await call(operation, body);
      const question = `${operation} ${JSON.stringify(body)} at ${new Date(atMs).toISOString()}`;
      expect.soft(today, question).toMatchObject(answer);
      expect.soft(meaningOf(today), question).toEqual(meaningOf(answer));
    }
  }
});

test("a week that was stored to end on Thursday is followed by weeks that end on Monday", async () => {
  const { restartAt } = await load(customers2);
  const [thursdayMs, mondayMs] = [Date.UTC(2100, 0, 7), Date.UTC(2100, 0, 11)];
  const checkAt = async (atMs, policy) =>
    (await restartAt(atMs))("check", { key: "weeks", policy, cost: 10 });
  for (const policy of ["weekly", "stored"])
    expect(await checkAt(thursdayMs - 1, policy)).toMatchObject({ allowed: false, retryAfterMs: 1 });
  for (const policy of ["weekly", "stored"])
    expect(await checkAt(thursdayMs, policy)).toMatchObject({
      allowed: true,
      resetMs: mondayMs - thursdayMs,
    });
});

test("a top-up that format 2 stored can be revoked, and the window that it paid for has its usage", async () => {
  const { rounds, restartAt } = await load(customers2);
  const call = await restartAt(rounds[0].atMs);
  const quota = { key: "top-ups", policy: "quota" };
  expect(await call("usage", quota)).toMatchObject({ used: 120, fromTopUps: 20, overage: 0, remaining: 530 });
  const revoke = async (id) => (await call("revoke-top-up", { ...quota, id })).revoked;
  expect([await revoke("gift"), await revoke("gift")]).toEqual([30, 0]);
  expect([await revoke("order-1"), (await call("usage", quota)).remaining]).toEqual([500, 0]);
});

// The keys that stay hold something for ever: a rate, a block, a plan or a top-up. The directory lists them.
test.each([
  ["keys in format 1", keys1, ["rates", "blocks"]],
  ["keys in format 2", keys2, ["rates", "blocks"]],
  ["customers in format 2", customers2, ["plan", "trial", "weeks", "top-ups", DIRECTORY_KEY]],
])("the alarms of %s delete all that has ended, pages and ids included", async (_title, json, staying) => {
  const { names, stubOf, inside, restartAt } = await load(json);
  await restartAt(Date.UTC(2101, 0, 1));
  const remembered = [];
  for (const name of names) {
    await runDurableObjectAlarm(stubOf(name));
    const isEmpty = await inside(name, ({ storage: { kv, sql } }) => {
      const tables = sql.exec("SELECT name FROM sqlite_master WHERE name NOT GLOB '_*'");
      return [...kv.list(), ...tables].length === 0;
    });
    if (!isEmpty) remembered.push(name);
  }
  expect(remembered).toEqual(staying);
});
