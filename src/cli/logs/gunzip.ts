import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { LogError } from "./log-error.ts";

const GZIP_START = Buffer.from([0x1f, 0x8b]);
const UNPACKED_CHUNK_BYTES = 64 * 1024;

/** Unpacks gzip, and passes anything else through. The first bytes decide, since a pipe has no name to go by. */
export async function* gunzipIfPacked(name: string, stored: AsyncGenerator<Buffer>): AsyncGenerator<Buffer> {
  try {
    let start = Buffer.alloc(0);
    while (start.length < GZIP_START.length) {
      const next = await stored.next();
      if (next.done) break;
      start = Buffer.concat([start, next.value]);
    }
    const whole = prepend(start, stored);
    yield* GZIP_START.equals(start.subarray(0, GZIP_START.length)) ? gunzip(name, whole) : whole;
  } finally {
    // This is not awaited, because the unpacking may have read ahead on a pipe that stays silent.
    stored.return(undefined).catch(() => undefined);
  }
}

async function* prepend(start: Buffer, rest: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  yield start;
  yield* rest;
}

async function* gunzip(name: string, packed: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const source = Readable.from(packed, { objectMode: false });
  const unpacker = createGunzip({ chunkSize: UNPACKED_CHUNK_BYTES });
  let packedBytes = 0;
  // An error in either stream also ends the loop below, which reports it.
  pipeline(source, unpacker, () => undefined);
  source.on("data", (chunk: Buffer) => (packedBytes += chunk.length));
  try {
    yield* unpacker;
  } catch (error) {
    throw error instanceof LogError ? error : damaged(name, (error as Error).message);
  }
  // zlib stops without a word at a zero byte between two members.
  if (unpacker.bytesWritten < packedBytes) throw damaged(name, "more bytes follow its end");
}

function damaged(name: string, reason: string): LogError {
  return new LogError(
    `${name} is gzip that is cut short or damaged (${reason}). To use what is left, pipe it through "gzip -dc" and name "-" as the log`,
  );
}
