import type { LogEntry } from "./entry.ts";
import type { Batch } from "./file-reader.ts";

/** An entry finds its place if no more than this many later ones came before it. */
export const REORDER_ENTRIES = 50_000;
/** Fewer entries are held if their lines are longer than this in all. */
const REORDER_CHARACTERS = 64 * 2 ** 20;
/** A release looks at all that is held, so it waits until this share of the buffer is new. */
const NEW_SHARE = 0.25;
/** An entry that belongs at most this far from the end is put there at once, which is much cheaper than a sort. */
const NEAR_PLACES = 64;

interface Held {
  entry: LogEntry;
  fileRank: number;
  characters: number;
}

/** Holds the latest entries back, so that those which were logged late can still go before them. */
export class ReorderBuffer {
  /** These are always in order. */
  readonly #held: Held[] = [];
  /** These belong further back, and are sorted in at the next release. */
  readonly #strays: Held[] = [];
  #newShare = 0;
  #releasedMs = Number.NEGATIVE_INFINITY;

  /** The time of the last entry that was released. It is too late to add an earlier one. */
  get releasedMs(): number {
    return this.#releasedMs;
  }

  get isDue(): boolean {
    return this.#newShare >= NEW_SHARE;
  }

  /** Within one instant, entries of a lower `fileRank` go first. */
  add(batch: Batch, fileRank: number): void {
    const characters = Math.ceil(batch.characters / batch.entries.length);
    for (const entry of batch.entries) this.#insert({ entry, fileRank, characters });
    this.#newShare += Math.max(batch.entries.length / REORDER_ENTRIES, batch.characters / REORDER_CHARACTERS);
  }

  /**
   * Releases the earliest entries, as far as they are beyond the bounds. One batch of a quiet file may reach hours past
   * `reachedMs`, the time up to which all files have been read. Up to `maxAhead` such entries take none of the room,
   * or many quiet files would leave none for a busy one.
   */
  release(reachedMs: number, maxAhead: number): LogEntry[] {
    const held = this.#sorted();
    const reached = held.findLastIndex(({ entry }) => entry.atMs <= reachedMs) + 1;
    let count = Math.max(reached, held.length - maxAhead);
    for (
      let kept = 0, characters = 0;
      count > 0 && kept < REORDER_ENTRIES && characters < REORDER_CHARACTERS;
      kept++
    ) {
      characters += (held[--count] as Held).characters;
    }
    return this.#take(count);
  }

  releaseAll(): LogEntry[] {
    return this.#take(this.#sorted().length);
  }

  #insert(added: Held): void {
    const held = this.#held;
    let place = held.length;
    if (place > 0 && compare(held[place - 1] as Held, added) > 0) {
      if (place > NEAR_PLACES && compare(held[place - 1 - NEAR_PLACES] as Held, added) > 0) {
        this.#strays.push(added);
        return;
      }
      for (; place > 0 && compare(held[place - 1] as Held, added) > 0; place--)
        held[place] = held[place - 1] as Held;
    }
    held[place] = added;
  }

  /** Sorts the strays and merges them in from the end. The sort is stable, which keeps each file's order. */
  #sorted(): Held[] {
    const held = this.#held;
    const strays = this.#strays.sort(compare);
    let unmoved = held.length;
    for (const stray of strays) held.push(stray);
    for (let place = held.length - 1; strays.length > 0; place--) {
      const isStrayLast = unmoved === 0 || compare(held[unmoved - 1] as Held, strays.at(-1) as Held) <= 0;
      held[place] = (isStrayLast ? strays.pop() : held[--unmoved]) as Held;
    }
    this.#newShare = 0;
    return held;
  }

  #take(count: number): LogEntry[] {
    const entries = this.#held.splice(0, count).map(({ entry }) => entry);
    this.#releasedMs = entries.at(-1)?.atMs ?? this.#releasedMs;
    return entries;
  }
}

function compare(a: Held, b: Held): number {
  if (a.entry.atMs === b.entry.atMs) return a.fileRank - b.fileRank;
  return a.entry.atMs < b.entry.atMs ? -1 : 1;
}
