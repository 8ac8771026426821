import { DurableObject } from "cloudflare:workers";
import { systemClock } from "../clock.ts";
import type { KeyObjectProtocol } from "../engine/protocol.ts";
import { sqlIdTable } from "./id-table.ts";
import { siblingOf } from "./own-namespace.ts";
import { type KeyStorage, StoredKey } from "./stored-key.ts";

/**
 * The Durable Object that is the authority on one key. Export it from your Worker, and bind it with SQLite storage.
 *
 * @example
 * ```ts
 * export { KeyObject } from "edge-weir";
 * ```
 */
export class KeyObject extends DurableObject<unknown> implements KeyObjectProtocol {
  readonly #key = new StoredKey(storageOf(this.ctx), {
    clock: systemClock,
    random: Math.random,
    objectOf: (key, ownKey) => siblingOf(this.ctx, this.env, ownKey, key),
  });

  run(commandsJson: string): Promise<string> {
    return this.#key.run(commandsJson);
  }

  override alarm(): Promise<void> {
    return this.#key.alarm();
  }
}

export function storageOf(ctx: DurableObjectState): KeyStorage {
  const { storage } = ctx;
  return {
    rows: storage.kv,
    get ids() {
      return sqlIdTable(storage.sql);
    },
    setAlarm: (atMs) => void storage.setAlarm(atMs),
    deleteAll: (hasAlarm, done) =>
      ctx.blockConcurrencyWhile(async () => {
        // Under compatibility dates before 2026-02-24, deleteAll leaves the alarm.
        if (hasAlarm) await storage.deleteAlarm();
        await storage.deleteAll();
        done();
      }),
    abort: (reason) => ctx.abort(reason),
  };
}
