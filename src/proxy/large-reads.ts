import type { BodyReader } from "../http/body-end.ts";

const FIRST_READ_BYTES = 16 * 1024;
/** Larger reads than this save no more CPU. */
const MAX_READ_BYTES = 256 * 1024;
const GROWTH = 4;

/**
 * Reads a body in chunks as large as what has arrived. The runtime's default reader hands over 4 kB at a time, and the
 * CPU that it takes goes by the chunk, not by the byte.
 *
 * `readAtLeast` would also join the chunks of a chunked body. But such a read cannot be ended early, so it would hold
 * back the last bytes before a pause for as long as the origin is silent.
 */
export function inLargeReads(body: ReadableStream<Uint8Array>): BodyReader {
  const reader = byobReaderOf(body);
  if (!reader) return body.getReader();
  // The buffer grows only when a read fills it, so a quiet feed keeps a small one.
  let buffer = new ArrayBuffer(FIRST_READ_BYTES);
  return {
    async read() {
      const { done, value } = await reader.read(new Uint8Array(buffer));
      if (done) return { done };
      const isFull = value.byteLength === value.buffer.byteLength;
      buffer = isFull
        ? new ArrayBuffer(Math.min(value.byteLength * GROWTH, MAX_READ_BYTES))
        : (value.buffer as ArrayBuffer);
      return { done, value: isFull ? value : value.slice() };
    },
    cancel: (reason) => reader.cancel(reason),
  };
}

/** A stream that JavaScript made has none, and the only way to learn that is to ask for one. */
export function byobReaderOf(body: ReadableStream<Uint8Array>): ReadableStreamBYOBReader | undefined {
  try {
    return body.getReader({ mode: "byob" });
  } catch {
    return undefined;
  }
}
