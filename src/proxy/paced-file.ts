import type { Payer } from "../client/payer.ts";

/** Larger reads than this save no more CPU. */
const BUFFER_BYTES = 256 * 1024;

/**
 * Passes on a body of known length, no faster than it is granted. Since the bytes are known to be coming, a slice is
 * paid for before it is read. So no slice is held in memory, and all of them pass through one buffer, which takes
 * little more than half the CPU of a new buffer for each read. `advance` gives the bytes that are paid for already.
 */
export function pacedFile(
  source: ReadableStreamBYOBReader,
  lengthBytes: number,
  payer: Payer,
  advance: Promise<number>,
): ReadableStream<Uint8Array> {
  const { readable, writable } = new FixedLengthStream(lengthBytes);
  const writer = writable.getWriter();
  const cancelled = new AbortController();

  async function copy(): Promise<void> {
    let buffer = new ArrayBuffer(Math.min(lengthBytes, BUFFER_BYTES));
    for (let leftBytes = lengthBytes, paidBytes = await advance; leftBytes > 0; ) {
      if (paidBytes === 0) {
        const bytes = Math.min(leftBytes, await payer.nextBytes());
        if (!(await payer.pay(bytes, cancelled.signal))) continue;
        paidBytes = bytes;
      }
      const { done, value } = await source.read(
        new Uint8Array(buffer, 0, Math.min(paidBytes, buffer.byteLength)),
      );
      if (done) throw new Error("the origin's body ended before its Content-Length");
      [buffer, paidBytes, leftBytes] = [
        value.buffer as ArrayBuffer,
        paidBytes - value.length,
        leftBytes - value.length,
      ];
      // This stream has copied the bytes out by the time that a write ends, so the buffer is free again.
      await writer.write(value);
    }
    // Reading to the end lets the runtime use the origin's connection again.
    await Promise.all([writer.close(), source.read(new Uint8Array(1))]);
  }

  writer.closed.catch((reason) => cancelled.abort(reason));
  copy().catch((reason) => Promise.allSettled([source.cancel(reason), writer.abort(reason)]));
  return readable;
}
