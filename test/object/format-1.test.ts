import {
  abortAllDurableObjects,
  createExecutionContext,
  runDurableObjectAlarm,
  runInDurableObject,
} from "cloudflare:test";
import { env } from "cloudflare:workers";
import { expect, test, vi } from "vitest";
import { createWorker } from "../../src/index.ts";
import keys from "../fixtures/format-1/keys.json?raw";
import monitor from "../fixtures/format-1/monitor.json?raw";
import { useControlledClock } from "../support/clock.ts";

/*
 * The first release wrote this storage and gave these answers, and scripts/record-format.ts recorded them.
 * Every later release must open it, so a failure here is never mended by recording from a later commit.
 */

useControlledClock();

function untag(value) {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(untag);
  if ("$undefined" in value) return undefined;
  if ("$bigint" in value) return BigInt(value.$bigint);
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
    return async (operation, body) => {
      const request = new Request(`https://example.com/_weir/v1/${operation}`, {
        method: "POST",
        headers: { Authorization: `Bearer ${env.ADMIN_TOKEN}` },
        body: JSON.stringify(body),
      });
      return (await worker.fetch(request, bindings, createExecutionContext())).json();
    };
  }
  return { names: objects.map(({ name }) => name), rounds, stubOf, inside, restartAt };
}

/** An answer may gain fields. But these change its meaning, so they must be absent wherever they were. */
const meaningOf = ({ reason, replayed, degraded }) => ({ reason, replayed, degraded });

test.each([
  ["keys", keys],
  ["the monitor", monitor],
])("the storage of %s gives the answers that the release gave", async (_title, json) => {
  const { rounds, restartAt } = await load(json);
  for (const { atMs, exchanges } of rounds) {
    const call = await restartAt(atMs);
    for (const { operation, body, answer } of exchanges) {
      // The release charged a crash's credit anew after each eviction, and later each time. Today it is charged once.
      if (
        body.key === "credit" &&
        atMs > rounds.find((round) => round.exchanges.some((one) => one.body.key === "credit")).atMs
      )
        continue;
      const today = await call(operation, body);
      const question = `${operation} ${JSON.stringify(body)} at ${new Date(atMs).toISOString()}`;
      expect.soft(today, question).toMatchObject(answer);
      expect.soft(meaningOf(today), question).toEqual(meaningOf(answer));
    }
  }
});

test("the alarms that the release set delete all that has ended, pages and ids included", async () => {
  const { names, stubOf, inside, restartAt } = await load(keys);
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
  // These two hold a rate and a block that are for ever.
  expect(remembered).toEqual(["rates", "blocks"]);
});
