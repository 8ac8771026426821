import { algorithmOf } from "../algorithms/algorithms.ts";
import type { AlgorithmName } from "../algorithms/rate.ts";
import { systemClock } from "../clock.ts";

/** As much of a rate as it takes to size a slice. */
interface Pace {
  algorithm: AlgorithmName;
  limit: number;
  periodMs: number | "month";
  burst?: number;
}

export interface ByteStreamPair {
  readable: ReadableStream<Uint8Array>;
  writable: WritableStream<Uint8Array>;
}

/** Where a throttle gets its permits, one for each byte. */
export interface Pacer {
  rate(): Promise<Pace>;
  /** Resolves true once the permits are due, or false if the rate now in force never grants so many at once. */
  acquire(bytes: number, signal: AbortSignal): Promise<boolean>;
}

/** Bytes are paid for in slices of this much of the rate, which bounds the calls that a fast source causes. */
const SLICE_MS = 250;
/**
 * A full bucket with a long period would grant thousands of such slices at once, so its slices are larger, up to these
 * bounds.
 */
const SLICES_PER_BURST = 64;
const MAX_SLICE_MS = 10_000;
const MAX_SLICE_BYTES = 8 * 1024 * 1024;
/** How long after one grant a part-filled slice waits for more, which bounds the calls that a slow source causes. */
const GATHER_MS = 125;
/** A part-filled slice waits at least this long, so that bytes that arrive together are paid for together. */
const MIN_GATHER_MS = 10;
/** The rate is read again after so many slices. Under a raised rate, the old size would mean a flood of calls. */
const SLICES_PER_READING = 20;
const LONGEST_MONTH_MS = 31 * 86_400_000;

/** Passes bytes on unchanged, no faster than the pacer grants them. It pays only for bytes that it already holds. */
export function throttle(pacer: Pacer): ByteStreamPair {
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
  const source = new Source(readable);
  const cancelled = new AbortController();
  let sliceBytes = 0;
  let slicesLeft = 0;
  let grantedAtMs = 0;
  let acquiring: Promise<boolean> | undefined;

  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    if (slicesLeft === 0) [sliceBytes, slicesLeft] = [sliceBytesOf(await pacer.rate()), SLICES_PER_READING];
    const bytes = await source.gather(sliceBytes, grantedAtMs + GATHER_MS);
    cancelled.signal.throwIfAborted();
    if (bytes === 0) return controller.close();
    acquiring = pacer.acquire(bytes, cancelled.signal);
    if (!(await acquiring)) {
      slicesLeft = 0;
      return pull(controller);
    }
    slicesLeft--;
    grantedAtMs = systemClock.now();
    for (const chunk of source.take(bytes)) controller.enqueue(chunk);
  }

  /** Resolves once a reservation has been given back, so that the request does not end before that. */
  async function cancel(reason: unknown): Promise<void> {
    cancelled.abort(reason);
    await Promise.allSettled([source.cancel(reason), acquiring]);
  }

  const pullOrFail = (controller: ReadableStreamDefaultController<Uint8Array>) =>
    pull(controller).catch(async (error) => {
      if (cancelled.signal.aborted) return;
      await cancel(error);
      throw error;
    });
  return { writable, readable: new ReadableStream({ pull: pullOrFail, cancel }, { highWaterMark: 0 }) };
}

export function sliceBytesOf({ algorithm, limit, periodMs, burst = limit }: Pace): number {
  const bytesIn = (durationMs: number) =>
    Math.ceil((limit * durationMs) / (periodMs === "month" ? LONGEST_MONTH_MS : periodMs));
  if (algorithmOf({ algorithm }).grantsAnyCost) return Math.min(bytesIn(SLICE_MS), MAX_SLICE_BYTES);
  const shareOfBurst = Math.min(Math.floor(burst / SLICES_PER_BURST), bytesIn(MAX_SLICE_MS));
  return Math.min(Math.max(bytesIn(SLICE_MS), shareOfBurst), burst, MAX_SLICE_BYTES);
}

/** A stream's bytes, held until they are paid for. */
class Source {
  readonly #reader: ReadableStreamDefaultReader<Uint8Array>;
  readonly #chunks: Uint8Array[] = [];
  #heldBytes = 0;
  #isEnded = false;
  /** A read that outlasted the last gathering. */
  #reading: Promise<void> | undefined;

  constructor(stream: ReadableStream<Uint8Array>) {
    this.#reader = stream.getReader();
  }

  /** Waits for a first byte, then for up to `maxBytes` until `untilMs`. Returns how many there are: 0 at the end. */
  async gather(maxBytes: number, untilMs: number): Promise<number> {
    while (this.#heldBytes === 0 && !this.#isEnded) await this.#read();
    let isTimeUp = false;
    let cancel = () => {};
    const timeUp = new Promise<void>((resolve) => {
      cancel = systemClock.after(Math.max(MIN_GATHER_MS, untilMs - systemClock.now()), resolve);
    }).then(() => {
      isTimeUp = true;
    });
    try {
      while (this.#heldBytes < maxBytes && !this.#isEnded && !isTimeUp)
        await Promise.race([this.#read(), timeUp]);
    } finally {
      cancel();
    }
    return Math.min(this.#heldBytes, maxBytes);
  }

  *take(bytes: number): Generator<Uint8Array> {
    this.#heldBytes -= bytes;
    for (let left = bytes; left > 0; ) {
      const chunk = this.#chunks.shift() as Uint8Array;
      // The first part of a split chunk is copied, because whoever reads it may take over its buffer.
      if (chunk.byteLength > left) this.#chunks.unshift(chunk.subarray(left));
      const part = chunk.byteLength > left ? new Uint8Array(chunk.subarray(0, left)) : chunk;
      left -= part.byteLength;
      yield part;
    }
  }

  cancel(reason: unknown): Promise<void> {
    return this.#reader.cancel(reason);
  }

  #read(): Promise<void> {
    this.#reading ??= this.#reader.read().then(({ done, value }) => {
      if (!done && !(value instanceof Uint8Array)) {
        throw new TypeError(
          "a throttle takes Uint8Array chunks; pipe text through a TextEncoderStream first",
        );
      }
      this.#reading = undefined;
      this.#isEnded = done;
      if (done) return;
      this.#chunks.push(value);
      this.#heldBytes += value.byteLength;
    });
    return this.#reading;
  }
}
