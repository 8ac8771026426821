import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { decodeCommands } from "../../src/engine/wire.ts";
import { sqlIdTable } from "../../src/object/id-table.ts";
import { Store } from "../../src/object/store.ts";
import "./watch-engine.ts";

export const newKey = () => crypto.randomUUID();

export const inObject = (key, action) => runInDurableObject(env.KEYS.getByName(key), action);

export const openStore = ({ kv, sql }, nowMs) =>
  new Store({ rows: kv, ids: sqlIdTable(sql) }, nowMs, Math.random);

/** Drops the object's memory with no warning, as a crash does. */
export async function crash(key) {
  await inObject(key, (_object, ctx) => ctx.storage.sync());
  await inObject(key, (_object, ctx) => ctx.abort("crash")).catch(() => {});
}

export const storageOf = (key) =>
  inObject(key, async (_object, { storage }) => ({
    rows: Object.fromEntries(storage.kv.list()),
    tables: storage.sql
      .exec("SELECT name FROM sqlite_master WHERE name NOT LIKE '\\_%' ESCAPE '\\'")
      .toArray()
      .map(({ name }) => name),
    alarmAtMs: await storage.getAlarm(),
  }));

export const NO_STORAGE = { rows: {}, tables: [], alarmAtMs: null };

/** Counts the object's writes from now on, for as long as it stays in memory. */
export async function countWrites(key) {
  const writes = { rows: 0, alarms: 0, largestRow: 0 };
  await inObject(key, (_object, { storage }) => {
    const spy = (target, method, note) => {
      const original = target[method].bind(target);
      target[method] = (...args) => {
        note(...args);
        return original(...args);
      };
    };
    spy(storage.kv, "put", (_name, value) => {
      writes.rows++;
      const json = JSON.stringify(value, (_field, part) => (typeof part === "bigint" ? String(part) : part));
      writes.largestRow = Math.max(writes.largestRow, json.length);
    });
    spy(storage.kv, "delete", () => writes.rows++);
    spy(storage, "setAlarm", () => writes.alarms++);
  });
  return writes;
}

/** The real namespace, with its calls noted. `intercept(send, commands, key)` may hold one back or fail it. */
export function watchedNamespace(intercept = (send, _commands, _key) => send()) {
  const calls = [];
  return {
    calls,
    getByName(key) {
      const stub = env.KEYS.getByName(key);
      return {
        async run(json) {
          const commands = decodeCommands(json);
          calls.push({ key, commands, stub });
          return intercept(() => stub.run(json), commands, key);
        },
      };
    },
  };
}
