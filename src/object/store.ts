import type { Page } from "../algorithms/grant-log.ts";
import { type Bucket, NO_CLIENT } from "../engine/bucket.ts";
import { KeyState } from "../engine/key-state.ts";
import type { Tables } from "../engine/tables.ts";
import { type Credits, chargeCredit } from "./credit.ts";
import * as records from "./records.ts";

const RECORD_PREFIX = "record/";

/** Reads a key's state from storage, and writes back the records that have changed. */
export class Store {
  readonly state: KeyState;
  /** When the alarm is set for, or 0. It is stored, as asking the runtime would need an `await`. */
  alarmAtMs = 0;
  isEmpty = true;
  readonly #rows: Tables["rows"];
  /** The sealed pages that storage holds, for each client that has any. */
  readonly #pages = new Map<string, Pages>();

  constructor(tables: Tables, nowMs: number, random: () => number) {
    this.#rows = tables.rows;
    this.state = new KeyState(random, tables);
    for (const [name, record] of [...this.#rows.list<records.ClientRecord>({ prefix: RECORD_PREFIX })])
      this.#load(name.slice(RECORD_PREFIX.length), record, nowMs);
  }

  write(clients: Set<string>, credits: Credits): void {
    if (this.isEmpty) clients.add(NO_CLIENT);
    this.isEmpty = false;
    for (const client of clients) {
      const own = this.state.bucketsOfClient(client);
      this.#writePages(client, own);
      const buckets = own.map((bucket) => records.encodeBucket(bucket, credits.of(bucket)));
      const key = client === NO_CLIENT ? records.encodeKey(this.state, this.alarmAtMs) : undefined;
      const record: records.ClientRecord = { version: records.formatOf(own, key), buckets, key };
      const windows = records.encodeWindows(this.state, client);
      if (windows) record.windows = windows;
      if (key || windows || buckets.length > 0) this.#rows.put(RECORD_PREFIX + client, record);
      else this.#rows.delete(RECORD_PREFIX + client);
    }
  }

  #load(
    client: string,
    { version, buckets: stored, key, windows = [] }: records.ClientRecord,
    nowMs: number,
  ): void {
    // Guessing at a newer release's record could admit too much. Failing hands the decision to `onError`.
    if (!(version <= records.NEWEST_FORMAT))
      throw new Error(`this release cannot read storage format ${version}`);
    this.isEmpty = false;
    const readPages = (uid: number, log: records.LogName) =>
      Array.from(this.#rows.list<Page>({ prefix: prefixOf(uid, log) }), ([, page]) => page);
    const buckets = stored.map((record) => records.decodeBucket(record, readPages));
    this.#pages.set(client, pagesOf(buckets));
    for (const [index, bucket] of buckets.entries()) {
      const credit = stored[index]?.credit;
      // The charge is written back. Made again after the next eviction, it would fall later and spoil earlier decisions.
      if (credit) this.state.put(chargeCredit(bucket, credit, nowMs));
      else this.state.restore(bucket);
    }
    if (key) {
      this.alarmAtMs = key.alarmAtMs;
      records.decodeKeyInto(this.state, key);
    }
    // The record that has the key comes first, as its name is the shortest.
    for (const [policy, window] of windows) this.state.histories.get(policy)?.latest.set(client, window);
  }

  /** Each page is a row that is written only when it changes. Pages are immutable, so the same page is the same object. */
  #writePages(client: string, buckets: Bucket[]): void {
    const [before, after] = [this.#pages.get(client), pagesOf(buckets)];
    if (after.size > 0) this.#pages.set(client, after);
    else this.#pages.delete(client);
    for (const prefix of new Set([...(before?.keys() ?? []), ...after.keys()])) {
      if (before?.get(prefix) === after.get(prefix)) continue;
      // The name is padded, so that storage lists pages in time order.
      const nameOf = (page: Page) => prefix + String(page[0]?.[0]).padStart(16, "0");
      const outdated = new Set(before?.get(prefix));
      const added = (after.get(prefix) ?? []).filter((page) => !outdated.delete(page));
      const addedNames = new Set(added.map(nameOf));
      for (const name of [...outdated].map(nameOf)) if (!addedNames.has(name)) this.#rows.delete(name);
      for (const page of added) this.#rows.put(nameOf(page), page);
    }
  }
}

/** The sealed pages of some logs, by the prefix of their rows. */
type Pages = Map<string, readonly Page[]>;

const prefixOf = (uid: number, log: string) => `page/${uid}/${log}/`;

function pagesOf(buckets: Bucket[]): Pages {
  const pages: Pages = new Map();
  for (const { uid, count } of buckets.flatMap((bucket) => [bucket, ...bucket.former])) {
    const logs = { log: count.meter.log, queue: count.queue, vacancies: count.vacancies };
    for (const [name, log] of Object.entries(logs))
      if (log?.sealed.length) pages.set(prefixOf(uid, name), log.sealed);
  }
  return pages;
}
