import { NO_CLIENT } from "../engine/bucket.ts";
import { KeyState } from "../engine/key-state.ts";
import type { Rows } from "../engine/rows.ts";
import { type Credits, chargeCredit } from "./credit.ts";
import type { KeyStorage } from "./key-storage.ts";
import { Pages } from "./pages.ts";
import {
  type ClientRecord,
  decodeBucket,
  decodeKeyInto,
  encodeBucket,
  encodeKey,
  formatOf,
  NEWEST_FORMAT,
} from "./records.ts";

const RECORD_PREFIX = "record/";

/** Reads a key's state from storage, and writes back the records that have changed. */
export class Store {
  readonly state: KeyState;
  /** When the alarm is set for, or 0. It is stored, as asking the runtime would need an `await`. */
  alarmAtMs = 0;
  isEmpty = true;
  readonly #rows: Rows;
  readonly #pages: Pages;

  constructor({ rows, ids }: Pick<KeyStorage, "rows" | "ids">, nowMs: number, random: () => number) {
    this.#rows = rows;
    this.#pages = new Pages(rows);
    this.state = new KeyState(ids, random, rows);
    for (const [name, record] of [...rows.list<ClientRecord>({ prefix: RECORD_PREFIX })]) {
      this.#load(name.slice(RECORD_PREFIX.length), record, nowMs);
    }
  }

  write(clients: Set<string>, credits: Credits): void {
    if (this.isEmpty) clients.add(NO_CLIENT);
    this.isEmpty = false;
    for (const client of clients) {
      const buckets = this.state.bucketsOfClient(client);
      this.#pages.write(client, buckets);
      const record: Omit<ClientRecord, "version"> = {
        buckets: buckets.map((bucket) => encodeBucket(bucket, credits.of(bucket))),
      };
      if (client === NO_CLIENT) record.key = encodeKey(this.state, this.alarmAtMs);
      if (record.key || buckets.length > 0)
        this.#rows.put(RECORD_PREFIX + client, { version: formatOf(record), ...record });
      else this.#rows.delete(RECORD_PREFIX + client);
    }
  }

  #load(client: string, { version, buckets: records, key }: ClientRecord, nowMs: number): void {
    // Guessing at a newer release's record could admit too much. Failing hands the decision to `onError`.
    if (!(version <= NEWEST_FORMAT)) throw new Error(`this release cannot read storage format ${version}`);
    this.isEmpty = false;
    const buckets = records.map((record) => decodeBucket(record, this.#pages));
    this.#pages.note(client, buckets);
    for (const [index, bucket] of buckets.entries()) {
      const credit = records[index]?.credit;
      // The charge is written back. Made again after the next eviction, it would fall later and spoil earlier advice.
      if (credit) this.state.put(chargeCredit(bucket, credit, nowMs));
      else this.state.restore(bucket);
    }
    if (!key) return;
    this.alarmAtMs = key.alarmAtMs;
    decodeKeyInto(this.state, key);
  }
}
