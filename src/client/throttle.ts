import { type Clock, systemClock } from "../clock.ts";
import type { BodyReader } from "../http/body-end.ts";
import { HeldBytes } from "./held-bytes.ts";
import { type Pacer, Payer } from "./payer.ts";

export interface ByteStreamPair {
  readable: ReadableStream<Uint8Array>;
  writable: WritableStream<Uint8Array>;
}

/** How long after one grant a part-filled slice waits for more, which bounds the calls that a slow source causes. */
const GATHER_MS = 125;

/** `throttled`, as a stream to pipe through. */
export function throttle(pacer: Pacer): ByteStreamPair {
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
  return { writable, readable: throttled(readable.getReader(), new Payer(pacer, systemClock), systemClock) };
}

/** Passes bytes on unchanged, no faster than they are granted. It pays only for bytes that it already holds. */
export function throttled(source: BodyReader, payer: Payer, clock: Clock): ReadableStream<Uint8Array> {
  const held = new HeldBytes(source, clock);
  const cancelled = new AbortController();
  let gatherUntilMs = 0;
  let paying: Promise<boolean> | undefined;

  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    const bytes = await held.gather(await payer.nextBytes(), gatherUntilMs);
    cancelled.signal.throwIfAborted();
    if (bytes === 0) return controller.close();
    paying = payer.pay(bytes, cancelled.signal);
    if (!(await paying)) return pull(controller);
    gatherUntilMs = clock.now() + GATHER_MS;
    for (const chunk of held.take(bytes)) controller.enqueue(chunk);
  }

  /** Resolves once a reservation has been given back, so that the request does not end before that. */
  async function cancel(reason: unknown): Promise<void> {
    cancelled.abort(reason);
    await Promise.allSettled([source.cancel(reason), paying]);
  }

  const pullOrFail = (controller: ReadableStreamDefaultController<Uint8Array>) =>
    pull(controller).catch(async (error) => {
      if (cancelled.signal.aborted) return;
      await cancel(error);
      throw error;
    });
  return new ReadableStream({ pull: pullOrFail, cancel }, { highWaterMark: 0 });
}
