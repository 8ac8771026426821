/** As much of a stream's reader as is needed to pass a body on. */
export interface BodyReader {
  read(): Promise<{ done: true } | { done: false; value: Uint8Array }>;
  cancel(reason?: unknown): Promise<void>;
}

export interface BodyEnd {
  /** Runs once the body has ended, broken off or been given up. It may be called again, and must not reject. */
  onEnd(): Promise<void>;
  /** The body's length, if the visitor knows it. */
  lengthBytes?: number;
  /** The request's signal. A runtime may not notice a disconnect in any other way until there is more to send. */
  disconnected?: AbortSignal;
}

/** Passes a body on. Its end is held back until `onEnd` is done, so that the visitor's next request finds that done. */
export function untilBodyEnds(source: BodyReader, { onEnd, lengthBytes, disconnected }: BodyEnd) {
  let leftBytes = lengthBytes ?? Infinity;
  let fail: (reason: unknown) => void;

  // The source stops first, so that it is never still at work once `onEnd` has let another begin.
  const giveUp = (reason: unknown) => source.cancel(reason).then(end, end);
  const leave = () => {
    fail(disconnected?.reason);
    void giveUp(disconnected?.reason);
  };
  function end(): Promise<void> {
    disconnected?.removeEventListener("abort", leave);
    return onEnd();
  }

  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    const result = await source.read().catch(async (error) => {
      await end();
      throw error;
    });
    if (disconnected?.aborted) return;
    leftBytes = result.done ? 0 : leftBytes - result.value.byteLength;
    if (leftBytes === 0) await end();
    if (result.done) controller.close();
    else controller.enqueue(result.value);
  }

  function start(controller: ReadableStreamDefaultController<Uint8Array>): void {
    fail = (reason) => controller.error(reason);
    if (disconnected?.aborted) leave();
    else disconnected?.addEventListener("abort", leave, { once: true });
  }

  // Nothing is read ahead, or a short body would seem to have ended before a slow visitor had any of it.
  return new ReadableStream<Uint8Array>({ start, pull, cancel: giveUp }, { highWaterMark: 0 });
}

/** Only the Workers runtime has these classes. */
const runtime = globalThis as unknown as {
  FixedLengthStream: new (lengthBytes: number) => TransformStream<Uint8Array, Uint8Array>;
  IdentityTransformStream: new () => TransformStream<Uint8Array, Uint8Array>;
};

export const IS_WORKER = "FixedLengthStream" in runtime;

/**
 * Passes a body through a stream of the Workers runtime's own, which reads one chunk ahead.
 *
 * When a write to the visitor fails, the runtime gives no signal, and cancels only such a stream. It also ignores a
 * Content-Length that is set by hand, and takes it from a stream of fixed length.
 */
export function inRuntimeStream(body: ReadableStream<Uint8Array>, lengthBytes: number | undefined) {
  const { FixedLengthStream, IdentityTransformStream } = runtime;
  return body.pipeThrough(
    lengthBytes === undefined ? new IdentityTransformStream() : new FixedLengthStream(lengthBytes),
  );
}
