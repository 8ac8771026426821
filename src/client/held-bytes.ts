import type { Clock } from "../clock.ts";
import type { BodyReader } from "../http/body-end.ts";

/** A part-filled slice waits at least this long, so that bytes that arrive together are paid for together. */
const MIN_GATHER_MS = 10;
/** Passing on a chunk that is smaller than this takes more CPU than copying it into a larger one. */
const SMALL_CHUNK_BYTES = 32 * 1024;

/** A stream's bytes, held until they are paid for. */
export class HeldBytes {
  readonly #reader: BodyReader;
  readonly #clock: Clock;
  readonly #chunks: Uint8Array[] = [];
  #heldBytes = 0;
  #isEnded = false;
  /** A read that outlasted the last gathering. */
  #reading: Promise<void> | undefined;

  constructor(reader: BodyReader, clock: Clock) {
    this.#reader = reader;
    this.#clock = clock;
  }

  /** Waits for a first byte, then for up to `maxBytes` until `untilMs`. Returns how many there are: 0 at the end. */
  async gather(maxBytes: number, untilMs: number): Promise<number> {
    while (this.#lacks(1)) await this.#read();
    if (this.#lacks(maxBytes))
      await this.#fill(maxBytes, Math.max(MIN_GATHER_MS, untilMs - this.#clock.now()));
    return Math.min(this.#heldBytes, maxBytes);
  }

  /** Returns the next bytes. None shares a buffer with the rest of its chunk, as a reader may take the buffer over. */
  take(bytes: number): Uint8Array[] {
    const parts: Uint8Array[] = [];
    let leftBytes = bytes;
    for (const chunk of this.#chunks) {
      if (chunk.byteLength > leftBytes) break;
      parts.push(chunk);
      leftBytes -= chunk.byteLength;
    }
    this.#chunks.splice(0, parts.length);
    if (leftBytes > 0) {
      const chunk = this.#chunks[0] as Uint8Array;
      parts.push(new Uint8Array(chunk.subarray(0, leftBytes)));
      this.#chunks[0] = chunk.subarray(leftBytes);
    }
    this.#heldBytes -= bytes;
    return parts.length > 1 && bytes / parts.length < SMALL_CHUNK_BYTES ? [join(parts, bytes)] : parts;
  }

  #lacks(bytes: number): boolean {
    return this.#heldBytes < bytes && !this.#isEnded;
  }

  async #fill(bytes: number, durationMs: number): Promise<void> {
    let cancel = () => {};
    const timeUp = new Promise<true>((resolve) => {
      cancel = this.#clock.after(durationMs, () => resolve(true));
    });
    try {
      while (this.#lacks(bytes)) if (await Promise.race([timeUp, this.#read()])) return;
    } finally {
      cancel();
    }
  }

  #read(): Promise<void> {
    this.#reading ??= this.#reader.read().then((result) => {
      if (!result.done) this.#hold(result.value);
      this.#reading = undefined;
      this.#isEnded = result.done;
    });
    return this.#reading;
  }

  #hold(chunk: unknown): void {
    if (!(chunk instanceof Uint8Array))
      throw new TypeError("a throttle takes Uint8Array chunks; pipe text through a TextEncoderStream first");
    if (chunk.byteLength > 0) this.#chunks.push(chunk);
    this.#heldBytes += chunk.byteLength;
  }
}

function join(parts: Uint8Array[], bytes: number): Uint8Array {
  const joined = new Uint8Array(bytes);
  let offset = 0;
  for (const part of parts) {
    joined.set(part, offset);
    offset += part.byteLength;
  }
  return joined;
}
