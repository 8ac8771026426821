import { ID_LIFETIME_MS, MAX_IDS_PER_KEY } from "../bounds.ts";
import type { Grant } from "./protocol.ts";

/** An id belongs to one bucket. */
export interface IdName {
  policy: string;
  client: string;
  id: string;
}

/** What is remembered of the grant that an id stands for. */
export interface IdRow {
  grant: Grant;
  /** When the caller may go ahead. */
  usedAtMs: number;
  settledCost?: number;
  /** How many callers have been given the grant, and have not let go of it. */
  holders: number;
  /** Counts the key's ids from 1, so that the oldest can make way. */
  serial: number;
  endsAtMs: number;
}

/** Where the rows are kept. A key may have too many for memory, so they are read one at a time. */
export interface IdTable {
  get(name: IdName): IdRow | undefined;
  put(name: IdName, row: IdRow): void;
  /** Deletes one policy's rows, or all. Returns when the last of the remaining rows ends, or 0. */
  deletePolicy(policy: string | undefined): number;
  deleteOld(throughMs: number, throughSerial: number): void;
}

const SWEEP_EVERY = MAX_IDS_PER_KEY / 10;

/** The grants that a key remembers by their ids, so that a check can be repeated or settled. */
export class Ids {
  /** These two are stored with the key, so that a key without ids never touches the table, or creates it. */
  issued = 0;
  endsAtMs = 0;
  readonly #table: IdTable;

  constructor(table: IdTable) {
    this.#table = table;
  }

  find(name: IdName, nowMs: number): IdRow | undefined {
    const row = nowMs < this.endsAtMs ? this.#table.get(name) : undefined;
    return row && nowMs < row.endsAtMs && row.serial > this.#newestDropped ? row : undefined;
  }

  add(name: IdName, grant: Grant, usedAtMs: number, nowMs: number): void {
    const endsAtMs = usedAtMs + ID_LIFETIME_MS;
    this.#table.put(name, { grant, usedAtMs, holders: 1, serial: this.issued + 1, endsAtMs });
    this.issued++;
    this.endsAtMs = Math.max(this.endsAtMs, endsAtMs);
    if (this.issued % SWEEP_EVERY === 0) this.sweep(nowMs);
  }

  update(name: IdName, row: IdRow): void {
    this.#table.put(name, row);
  }

  /** Forgets one policy's ids, or all. */
  forget(policy?: string): void {
    if (this.issued > 0) this.endsAtMs = this.#table.deletePolicy(policy);
  }

  /** Deletes the rows that `find` already passes over. */
  sweep(nowMs: number): void {
    if (this.issued > 0) this.#table.deleteOld(nowMs, this.#newestDropped);
  }

  get #newestDropped(): number {
    return this.issued - MAX_IDS_PER_KEY;
  }
}
