import type { IdTable } from "../engine/ids.ts";
import type { Rows } from "../engine/rows.ts";

/**
 * What a key needs of the place where it lives. Writes with no `await` between them commit together, and no answer
 * leaves before the writes that came before it are durable.
 */
export interface KeyStorage {
  readonly rows: Rows;
  readonly ids: IdTable;
  setAlarm(atMs: number): void;
  /** Deletes everything and then calls `done`, letting no call in meanwhile. */
  deleteAll(hasAlarm: boolean, done: () => void): Promise<void>;
  /** Drops the key's memory, and fails the calls in flight. */
  abort(reason: string): void;
}
