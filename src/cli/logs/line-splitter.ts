export const MAX_LINE_BYTES = 256 * 1024;
const LINE_FEED = 0x0a;
const KEPT_START_BYTES = 256;

/** Stands for a line over the bound, of which only the start was kept. */
export interface LongLine {
  start: string;
}

/** Cuts chunks of bytes into lines. A chunk must be smaller than the bound on a line, as those of files and pipes are. */
export class LineSplitter {
  /** The pieces of the line that has begun and not yet ended. */
  #pieces: Buffer[] = [];
  #lineBytes = 0;

  /** Returns the lines that end in this chunk. */
  split(chunk: Buffer): (string | LongLine)[] {
    const firstEnd = chunk.indexOf(LINE_FEED);
    if (firstEnd < 0) {
      this.#extend(chunk);
      return [];
    }
    const lastEnd = chunk.lastIndexOf(LINE_FEED);
    this.#extend(chunk.subarray(0, firstEnd));
    // This text starts with a line feed, which leaves an empty first place for the line that began earlier.
    const lines: (string | LongLine)[] = chunk.toString("utf8", firstEnd, lastEnd).split("\n");
    lines[0] = this.endLine();
    this.#extend(chunk.subarray(lastEnd + 1));
    return lines;
  }

  /** Returns the line that has begun. The last line of a file needs this, as it may lack its line feed. */
  endLine(): string | LongLine {
    const isLong = this.#lineBytes > MAX_LINE_BYTES;
    const text = Buffer.concat(this.#pieces, isLong ? KEPT_START_BYTES : this.#lineBytes).toString();
    this.#pieces = [];
    this.#lineBytes = 0;
    return isLong ? { start: text } : text;
  }

  #extend(piece: Buffer): void {
    if (this.#lineBytes <= MAX_LINE_BYTES) this.#pieces.push(piece);
    this.#lineBytes += piece.length;
  }
}
