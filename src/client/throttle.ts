import { type Clock, systemClock } from "../clock.ts";
import { type ChunkReader, HeldBytes } from "./held-bytes.ts";
import { PAUSE_PER_AGE, type Pace, type SliceGrant, Slices } from "./slices.ts";

export interface ByteStreamPair {
  readable: ReadableStream<Uint8Array>;
  writable: WritableStream<Uint8Array>;
}

/** Where a throttle gets its permits, one for each byte. */
export interface Pacer {
  rate(): Promise<Pace>;
  /** Resolves once the permits are due, or with nothing if the rate now in force never grants so many at once. */
  acquire(bytes: number, signal: AbortSignal): Promise<SliceGrant | undefined>;
}

interface Options {
  clock: Clock;
  /** The source is known to be no live feed, so nobody is waiting for each byte as it is made. */
  isFile?: boolean;
}

/** How long after one grant a part-filled slice waits for more, which bounds the calls that a slow source causes. */
const GATHER_MS = 125;
/** For a file that time grows, up to this. */
const MAX_FILE_GATHER_MS = 1000;
/** The rate is read again after so many slices. Under a raised rate, the old size would mean a flood of calls. */
const SLICES_PER_READING = 20;

/** `throttled`, as a stream to pipe through. */
export function throttle(pacer: Pacer): ByteStreamPair {
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
  return { writable, readable: throttled(readable.getReader(), pacer, { clock: systemClock }) };
}

/** Passes bytes on unchanged, no faster than the pacer grants them. It pays only for bytes that it already holds. */
export function throttled(
  source: ChunkReader,
  pacer: Pacer,
  { clock, isFile }: Options,
): ReadableStream<Uint8Array> {
  const held = new HeldBytes(source, clock);
  const cancelled = new AbortController();
  const slices = new Slices();
  const startedAtMs = clock.now();
  let pace: Pace;
  let slicesLeft = 0;
  let gatherUntilMs = 0;
  let acquiring: Promise<SliceGrant | undefined> | undefined;

  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    if (slicesLeft === 0) [pace, slicesLeft] = [await pacer.rate(), SLICES_PER_READING];
    const bytes = await held.gather(slices.nextBytes(pace, clock.now()), gatherUntilMs);
    cancelled.signal.throwIfAborted();
    if (bytes === 0) return controller.close();
    const askedAtMs = clock.now();
    acquiring = pacer.acquire(bytes, cancelled.signal);
    const grant = await acquiring;
    if (!grant) {
      slices.startOver();
      slicesLeft = 0;
      return pull(controller);
    }
    slices.noteGrant(pace, bytes, askedAtMs, grant);
    slicesLeft--;
    gatherUntilMs = clock.now() + gatherMs();
    for (const chunk of held.take(bytes)) controller.enqueue(chunk);
  }

  function gatherMs(): number {
    const grownMs = Math.min((clock.now() - startedAtMs) * PAUSE_PER_AGE, MAX_FILE_GATHER_MS);
    return isFile ? Math.max(GATHER_MS, grownMs) : GATHER_MS;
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
  return new ReadableStream({ pull: pullOrFail, cancel }, { highWaterMark: 0 });
}
