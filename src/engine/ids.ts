import { periodMsAt } from "../algorithms/algorithms.ts";
import { hasSlots } from "../algorithms/rate.ts";
import { resetMs } from "../algorithms/room.ts";
import type { Usage } from "../algorithms/usage.ts";
import { MAX_ID_LIFETIME_MS, MAX_IDS_PER_KEY, MAX_POLICIES_PER_KEY, MIN_ID_LIFETIME_MS } from "../bounds.ts";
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
  settledAtMs?: number;
  /** The cost that a settle gave before the object had heard of any grant. */
  earlyCost?: number;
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
  usedAfter(policy: string, afterMs: number): IdRow[];
  /** Deletes one policy's rows, or all. Returns when the last of the remaining rows ends, or 0. */
  deletePolicy(policy: string | undefined): number;
  /** Deletes the rows that have ended, and all but the newest `most` of the others. */
  deleteOld(nowMs: number, most: number): void;
}

const SWEEP_EVERY = MAX_IDS_PER_KEY / 10;
const MAX_WOKEN = 10_000;

/** How long an id lasts, if its grant can count for `countsMs`. */
export const idLifetimeMs = (countsMs: number) =>
  Math.min(MAX_ID_LIFETIME_MS, Math.max(MIN_ID_LIFETIME_MS, countsMs));

/** The grants that a key remembers by their ids, so that a check can be repeated or settled. */
export class Ids {
  /** These three are stored with the key, so that a key without ids never touches the table, or creates it. */
  issued = 0;
  endsAtMs = 0;
  /** How the rows spell their policies. An id may outlast its bucket, and must be found in any letter case. */
  policies: string[] = [];
  readonly #table: IdTable;
  /** The serials of the waiters that were lately told to go ahead. Forgetting one only makes a pause count it twice. */
  readonly #woken = new Set<number>();

  constructor(table: IdTable) {
    this.#table = table;
  }

  find(name: IdName, nowMs: number): IdRow | undefined {
    const row = nowMs < this.endsAtMs ? this.#table.get(name) : undefined;
    return row && nowMs < row.endsAtMs ? row : undefined;
  }

  /** A policy's reservations that are due after `afterMs` and have not been told to go ahead, in their order. */
  waiters(policy: string, afterMs: number, nowMs: number): IdRow[] {
    const rows = nowMs < this.endsAtMs ? this.#table.usedAfter(policy, afterMs) : [];
    return rows
      .filter(
        ({ wait, settledCost, serial }) => wait && settledCost === undefined && !this.#woken.has(serial),
      )
      .sort((a, b) => a.usedAtMs - b.usedAtMs || a.serial - b.serial);
  }

  noteWoken({ serial }: IdRow): void {
    if (this.#woken.size >= MAX_WOKEN) this.#woken.clear();
    this.#woken.add(serial);
  }

  /**
   * Makes a row the key's newest. `usage` has its grant. The row lasts a whole period even if its window is about to
   * end, since a retry that found nothing would be billed again in the next.
   */
  add(name: IdName, row: Omit<IdRow, "serial" | "endsAtMs">, usage: Usage, nowMs: number): void {
    const { rate } = usage;
    const fromMs = Math.max(row.usedAtMs, nowMs);
    const countsMs = Math.max(periodMsAt(rate, nowMs), nowMs + resetMs(usage, nowMs) - fromMs);
    // A slot can be released only by its id, however long it may be held.
    const endsAtMs = fromMs + Math.max(idLifetimeMs(countsMs), hasSlots(rate) ? rate.periodMs : 0);
    this.#table.put(name, { ...row, serial: this.issued + 1, endsAtMs });
    this.issued++;
    if (!this.policies.includes(name.policy))
      this.policies = [...this.policies, name.policy].slice(-MAX_POLICIES_PER_KEY);
    this.endsAtMs = Math.max(this.endsAtMs, endsAtMs);
    if (this.issued % SWEEP_EVERY === 0) this.sweep(nowMs);
  }

  /** A repeat of an id holds the grant too, so it stays spent even if the first caller leaves. */
  share(row: IdRow): void {
    if (row.settledCost !== undefined) return;
    this.update({ ...row.grant, id: row.grant.id as string }, { ...row, holders: row.holders + 1 });
  }

  update(name: IdName, row: IdRow): void {
    this.#table.put(name, row);
  }

  /** Forgets one policy's ids, or all. */
  forget(policy?: string): void {
    if (this.issued > 0) this.endsAtMs = this.#table.deletePolicy(policy);
  }

  /** Only ids that still last count towards the bound, so that a flood of brief ones leaves those of a quota alone. */
  sweep(nowMs: number): void {
    if (this.issued > 0) this.#table.deleteOld(nowMs, MAX_IDS_PER_KEY);
  }
}
