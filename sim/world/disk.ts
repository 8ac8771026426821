import type { KnownGrant } from "../../src/engine/ids.ts";
import { memoryTables } from "../../src/engine/tables.ts";
import { type ClientRecord, decodeId, encodeId } from "../../src/object/records.ts";
import type { KeyStorage } from "../../src/object/stored-key.ts";
import type { StoredBucket } from "../oracle/referee.ts";

/** A map that keeps copies, as storage does, and notes how to undo each change. */
class UndoableMap<Value> extends Map<string, Value> {
  undoings: (() => void)[] | undefined;
  readonly #copy: (value: Value) => Value;

  constructor(copy: (value: Value) => Value) {
    super();
    this.#copy = copy;
  }

  override set(name: string, value: Value): this {
    this.#note(name);
    return super.set(name, this.#copy(value));
  }

  override delete(name: string): boolean {
    this.#note(name);
    return super.delete(name);
  }

  #note(name: string): void {
    const before = this.get(name);
    this.undoings?.push(() => (before === undefined ? super.delete(name) : super.set(name, before)));
  }
}

/** This does for plain data what `structuredClone` does, several times as fast. */
function copyOf(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(copyOf);
  const copy: Record<string, unknown> = {};
  for (const name in value) copy[name] = copyOf(value[name as never]);
  return copy;
}

/** One key's storage, which outlives the key's objects. */
export class Disk implements KeyStorage {
  /** When the alarm is due, by the clock of the object that set it. */
  alarmAtMs: number | undefined;
  readonly #rows = new UndoableMap<unknown>(copyOf);
  readonly #idRows = new UndoableMap<KnownGrant>((row) => decodeId(encodeId(row)));
  readonly #tables = memoryTables(this.#rows, this.#idRows);

  readonly ids = this.#tables.ids;
  readonly rows = this.#tables.rows;

  get isEmpty(): boolean {
    return this.#rows.size + this.#idRows.size === 0 && this.alarmAtMs === undefined;
  }

  get buckets(): StoredBucket[] {
    const buckets: StoredBucket[] = [];
    for (const row of this.#rows.values())
      for (const record of (row as Partial<ClientRecord>).buckets ?? [])
        buckets.push({ policy: record.policy.toLowerCase(), client: record.client, record });
    return buckets;
  }

  setAlarm(atMs: number): void {
    this.alarmAtMs = atMs;
  }

  async deleteAll(hasAlarm: boolean, done: () => void): Promise<void> {
    for (const map of [this.#rows, this.#idRows]) for (const name of [...map.keys()]) map.delete(name);
    if (hasAlarm) this.alarmAtMs = undefined;
    done();
  }

  abort(reason: string): never {
    throw new Error(reason);
  }

  /** Runs `action`, and then loses whatever it wrote, as a crash before the commit does. */
  withoutCommit(action: () => void): void {
    const { alarmAtMs } = this;
    const undoings: (() => void)[] = [];
    this.#rows.undoings = this.#idRows.undoings = undoings;
    action();
    this.#rows.undoings = this.#idRows.undoings = undefined;
    for (const undo of undoings.reverse()) undo();
    this.alarmAtMs = alarmAtMs;
  }
}
