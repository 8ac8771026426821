import type { Batch } from "./batches.ts";
import type { LogEntry } from "./entry.ts";

/** An entry finds its place if no more than this many later ones came before it. */
export const REORDER_ENTRIES = 50_000;
/** Fewer entries are held if their lines are longer than this in all. */
const REORDER_CHARACTERS = 64 * 2 ** 20;
/** Taking sorts all that is held, so it waits until this share of the buffer is new. */
const NEW_SHARE = 0.25;

/** Holds the latest entries back, so that those which were logged late can still go before them. */
export class ReorderBuffer {
  /** The time of the last entry that was taken. It is too late to add an earlier one. */
  takenMs = 0;
  readonly #held: { entry: LogEntry; atMs: number; fileRank: number; characters: number }[] = [];
  #newShare = 0;

  get isDue(): boolean {
    return this.#newShare >= NEW_SHARE;
  }

  /** Within one instant, entries of a lower `fileRank` go first. */
  add(batch: Batch, fileRank: number): void {
    const characters = Math.ceil(batch.characters / batch.entries.length);
    for (const entry of batch.entries) this.#held.push({ entry, atMs: entry.atMs, fileRank, characters });
    this.#newShare += Math.max(batch.entries.length / REORDER_ENTRIES, batch.characters / REORDER_CHARACTERS);
  }

  /**
   * Takes the earliest entries, as far as they are beyond the bounds. One batch of a quiet file may reach hours past
   * `reachedMs`, the time up to which all files have been read. Up to `maxAhead` such entries take none of the room,
   * or many quiet files would leave none for a busy one.
   */
  take(reachedMs: number, maxAhead: number, keptEntries = REORDER_ENTRIES): LogEntry[] {
    // The sort is stable, which keeps each file's order, and is quick on what is nearly sorted.
    const held = this.#held.sort((a, b) => a.atMs - b.atMs || a.fileRank - b.fileRank);
    let count = Math.max(held.findLastIndex(({ atMs }) => atMs <= reachedMs) + 1, held.length - maxAhead);
    const least = Math.max(0, count - keptEntries);
    for (let kept = 0; count > least && kept < REORDER_CHARACTERS; ) kept += held[--count]?.characters ?? 0;
    const entries = held.splice(0, count).map(({ entry }) => entry);
    this.takenMs = entries.at(-1)?.atMs ?? this.takenMs;
    this.#newShare = 0;
    return entries;
  }

  takeAll(): LogEntry[] {
    return this.take(Infinity, 0, 0);
  }
}
