import { expect, test } from "vitest";
import { inLargeReads } from "../../src/proxy/large-reads.ts";

async function chunksOf(body) {
  const [reader, chunks] = [inLargeReads(body), []];
  for (let result = await reader.read(); !result.done; result = await reader.read())
    chunks.push(result.value);
  return chunks;
}

test("a body that has arrived is read in chunks that grow to 256 KiB", async () => {
  const chunks = await chunksOf(new Response(new Uint8Array(600 * 1024)).body);
  expect(chunks.map(({ length }) => length / 1024)).toEqual([16, 64, 256, 256, 8]);
});

test("a few bytes are handed over at once, and keep no larger buffer alive", async () => {
  const { readable, writable } = new IdentityTransformStream();
  const [reader, writer, chunks] = [inLargeReads(readable), writable.getWriter(), []];
  for (const byte of [1, 2]) {
    writer.write(Uint8Array.of(byte));
    chunks.push((await reader.read()).value);
  }
  expect(chunks.map(({ buffer }) => [...new Uint8Array(buffer)])).toEqual([[1], [2]]);
});

test("a stream that JavaScript made is read as it comes", async () => {
  const chunks = [Uint8Array.of(1), Uint8Array.of(2, 3)];
  expect(await chunksOf(ReadableStream.from(chunks))).toEqual(chunks);
});
