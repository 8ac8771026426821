import { closeSync, createReadStream, fstatSync, openSync, readSync, type Stats, statSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { getSystemErrorMap } from "node:util";
import { LogError } from "./log-error.ts";

const CHUNK_BYTES = 64 * 1024;

export interface LogFile {
  name: string;
  /** This is known for a file on disk, which can be read more than once. A pipe has no size, and is read only once. */
  sizeBytes?: number;
  read(): AsyncIterable<Buffer>;
}

/** A file that is named twice, even by different paths, is read once: otherwise each request would count double. */
export function findFiles(paths: string[]): LogFile[] {
  const files = new Map<string, LogFile>();
  for (const path of paths) {
    const [identity, file] = path === "-" ? [path, STANDARD_INPUT] : findFile(path);
    if (!files.has(identity)) files.set(identity, file);
  }
  return [...files.values()];
}

const STANDARD_INPUT: LogFile = {
  name: "standard input",
  read: () => readPipe("standard input", process.stdin),
};

function findFile(path: string): [identity: string, file: LogFile] {
  let stats: Stats;
  try {
    stats = statSync(path);
  } catch (error) {
    throw cannotRead(path, error);
  }
  if (stats.isDirectory()) {
    throw new LogError(`${path} is a folder: name the logs in it, such as ${join(path, "access.log*")}`);
  }
  const { dev, ino } = statSync(path, { bigint: true });
  // Some network file systems number every file 0.
  const identity = ino ? `${dev}:${ino}` : `path:${path}`;
  if (!stats.isFile()) return [identity, { name: path, read: () => readPipe(path, createReadStream(path)) }];
  return [identity, { name: path, sizeBytes: stats.size, read: () => readStored(path, stats) }];
}

async function* readPipe(name: string, pipe: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  try {
    yield* pipe;
  } catch (error) {
    throw cannotRead(name, error);
  }
}

/** Reads as much as the file held when it was found, so that a log which is still growing has an end. */
async function* readStored(path: string, found: Stats): AsyncGenerator<Buffer> {
  for (let offset = 0; offset < found.size; ) {
    const chunk = readChunk(path, found, offset);
    offset += chunk.length;
    yield chunk;
    // The reads block, so this gives timers and signals their turn.
    await setImmediate();
  }
}

/** The file is open only for this one read, so any number of files can be read side by side. */
function readChunk(path: string, found: Stats, offset: number): Buffer {
  const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, found.size - offset));
  let descriptor: number | undefined;
  let readBytes = 0;
  try {
    descriptor = openSync(path, "r");
    if (fstatSync(descriptor).ino === found.ino)
      readBytes = readSync(descriptor, chunk, 0, chunk.length, offset);
  } catch (error) {
    throw cannotRead(path, error);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
  if (readBytes === 0)
    throw new LogError(`${path} was rotated while it was being read: run the command again`);
  return chunk.subarray(0, readBytes);
}

function cannotRead(name: string, error: unknown): LogError {
  const { errno = 0, message } = error as NodeJS.ErrnoException;
  return new LogError(`cannot read ${name}: ${getSystemErrorMap().get(errno)?.[1] ?? message}`, {
    cause: error,
  });
}
