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
  /** A reservation has this. It is "paused" once a pause has moved it. */
  wait?: "reserved" | "paused";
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
  endingAfter(policy: string, afterMs: number): IdRow[];
  /** Deletes one policy's rows, or all. Returns when the last of the remaining rows ends, or 0. */
  deletePolicy(policy: string | undefined): number;
  deleteOld(throughMs: number, throughSerial: number): void;
}

const SWEEP_EVERY = MAX_IDS_PER_KEY / 10;
const MAX_WOKEN = 10_000;

/** The grants that a key remembers by their ids, so that a check can be repeated or settled. */
export class Ids {
  /** These two are stored with the key, so that a key without ids never touches the table, or creates it. */
  issued = 0;
  endsAtMs = 0;
  readonly #table: IdTable;
  /** The serials of the waiters that were lately told to go ahead. Forgetting one only makes a pause count it twice. */
  readonly #woken = new Set<number>();

  constructor(table: IdTable) {
    this.#table = table;
  }

  find(name: IdName, nowMs: number): IdRow | undefined {
    const row = nowMs < this.endsAtMs ? this.#table.get(name) : undefined;
    return row && nowMs < row.endsAtMs && row.serial > this.#newestDropped ? row : undefined;
  }

  /** A policy's reservations that are due after `afterMs` and have not been told to go ahead, in their order. */
  waiters(policy: string, afterMs: number, nowMs: number): IdRow[] {
    const rows = nowMs < this.endsAtMs ? this.#table.endingAfter(policy, afterMs + ID_LIFETIME_MS) : [];
    return rows
      .filter(({ wait, settledCost, usedAtMs }) => wait && settledCost === undefined && usedAtMs > afterMs)
      .filter(({ serial }) => serial > this.#newestDropped && !this.#woken.has(serial))
      .sort((a, b) => a.usedAtMs - b.usedAtMs || a.serial - b.serial);
  }

  noteWoken({ serial }: IdRow): void {
    if (this.#woken.size >= MAX_WOKEN) this.#woken.clear();
    this.#woken.add(serial);
  }

  /** Makes a row the key's newest. A slot's must last for as long as the slot can be held. */
  add(name: IdName, row: Omit<IdRow, "serial" | "endsAtMs">, nowMs: number, holdMs = 0): void {
    const endsAtMs = Math.max(row.usedAtMs, nowMs) + Math.max(ID_LIFETIME_MS, holdMs);
    this.#table.put(name, { ...row, serial: this.issued + 1, endsAtMs });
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
