import { createReadStream, statSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { getSystemErrorMap } from "node:util";
import { createGunzip } from "node:zlib";
import type { Reading } from "./reading.ts";

export interface LogFile {
  name: string;
  /** This is known for a file on disk, which can be read more than once. A pipe has no size, and is read only once. */
  sizeBytes?: number;
  read(): AsyncIterable<Buffer>;
}

/** "-" is standard input. A file that is named twice, even by different paths, is found once, or it would count double. */
export function findFiles(paths: string[]): LogFile[] {
  const files = new Map<string, LogFile>();
  for (const path of paths) {
    const [identity, file] = path === "-" ? [path, STANDARD_INPUT] : findFile(path);
    if (!files.has(identity)) files.set(identity, file);
  }
  return [...files.values()];
}

const STANDARD_INPUT: LogFile = { name: "standard input", read: () => process.stdin };

function findFile(name: string): [identity: string, file: LogFile] {
  try {
    const stats = statSync(name, { bigint: true });
    if (stats.isDirectory())
      throw new Error(`${name} is a folder: name the logs in it, such as ${join(name, "access.log*")}`);
    // Some network file systems number every file 0.
    const identity = stats.ino ? `${stats.dev}:${stats.ino}` : `path:${name}`;
    if (!stats.isFile()) return [identity, { name, read: () => createReadStream(name) }];
    const sizeBytes = Number(stats.size);
    return [identity, { name, sizeBytes, read: () => readStored(name, stats.ino, sizeBytes) }];
  } catch (error) {
    throw explained(name, error);
  }
}

/** V8 does not move a string of this size, as it would move a smaller one twice while its lines wait to be sorted. */
const PIECE_BYTES = 256 * 1024;

/** Reads as much as the file held when it was found, so that a log which is still growing has an end. */
async function* readStored(path: string, inode: bigint, sizeBytes: number): AsyncGenerator<Buffer> {
  if (sizeBytes === 0) return;
  const isSame = statSync(path, { bigint: true }).ino === inode;
  const stream = isSame
    ? createReadStream(path, { end: sizeBytes - 1, highWaterMark: PIECE_BYTES })
    : undefined;
  yield* stream ?? [];
  if (stream?.bytesRead !== sizeBytes)
    throw new Error(`${path} was rotated while it was being read: run the command again`);
}

/** The file's text in pieces, unpacked if its name ends in .gz. The last piece ends in a line feed. */
export async function* readText(file: LogFile, reading: Reading): AsyncGenerator<string> {
  async function* stored() {
    for await (const chunk of file.read()) {
      reading.readBytes += chunk.length;
      yield chunk;
    }
  }
  const decoder = new StringDecoder();
  // An error in the pipeline also ends the loop below, which reports it.
  const gunzip =
    file.name.endsWith(".gz") && file.sizeBytes !== 0 && pipeline(stored, createGunzip(), () => {});
  try {
    for await (const chunk of gunzip || stored()) yield decoder.write(chunk);
  } catch (error) {
    throw explained(file.name, error);
  }
  // zlib stops without a word at a zero byte between two members.
  if (gunzip && gunzip.bytesWritten < (file.sizeBytes ?? 0))
    throw damaged(file.name, "more bytes follow its end");
  yield `${decoder.end()}\n`;
}

function explained(name: string, error: unknown): unknown {
  const { code, errno, message } = error as NodeJS.ErrnoException;
  if (code?.startsWith("Z_")) return damaged(name, message);
  return errno ? new Error(`cannot read ${name}: ${getSystemErrorMap().get(errno)?.[1] ?? message}`) : error;
}

const damaged = (name: string, reason: string) =>
  new Error(
    `${name} is gzip that is cut short or damaged (${reason}). To use what is left, pipe it through "gzip -dc" and name "-" as the log. If it is plain text, take .gz off its name`,
  );
