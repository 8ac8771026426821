import type { Batch } from "./batches.ts";
import type { LogEntry } from "./entry.ts";

/** An entry finds its place if no more than this many later ones came before it. */
export const REORDER_ENTRIES = 50_000;
/** Fewer entries are held if their lines are longer than this in all. */
const REORDER_CHARACTERS = 64 * 2 ** 20;
/** Taking sorts all that is held, so it waits until this share of the buffer is new. */
const NEW_SHARE = 0.25;

/** Neighbouring entries of one file that share an instant, and so are sorted as one. */
interface Run {
  entries: LogEntry[];
  atMs: number;
  fileRank: number;
  charactersEach: number;
}

/** Holds the latest entries back, so that those which were logged late can still go before them. */
export class ReorderBuffer {
  /** The time of the last entry that was taken. It is too late to add an earlier one. */
  takenMs = 0;
  readonly #held: Run[] = [];
  #newShare = 0;

  get isDue(): boolean {
    return this.#newShare >= NEW_SHARE;
  }

  /** Within one instant, entries of a lower `fileRank` go first. */
  add(batch: Batch, fileRank: number): void {
    const charactersEach = Math.ceil(batch.characters / batch.entries.length);
    let run: Run | undefined;
    for (const entry of batch.entries) {
      if (run?.atMs === entry.atMs) {
        run.entries.push(entry);
      } else {
        run = { entries: [entry], atMs: entry.atMs, fileRank, charactersEach };
        this.#held.push(run);
      }
    }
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
    let [ahead, kept, keptCharacters] = [0, 0, 0];
    const lastTakenAt = held.findLastIndex(({ entries: { length }, atMs, charactersEach }) => {
      if (kept >= keptEntries || keptCharacters >= REORDER_CHARACTERS) return true;
      if (atMs > reachedMs && ahead < maxAhead) {
        ahead += length;
      } else {
        kept += length;
        keptCharacters += length * charactersEach;
      }
      return false;
    });
    const entries: LogEntry[] = [];
    for (const run of held.splice(0, lastTakenAt + 1)) for (const entry of run.entries) entries.push(entry);
    this.takenMs = entries.at(-1)?.atMs ?? this.takenMs;
    this.#newShare = 0;
    return entries;
  }

  takeAll(): LogEntry[] {
    return this.take(Infinity, 0, 0);
  }
}
