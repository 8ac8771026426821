import type { LogEntry } from "./entry.ts";
import { compareAge, reachedMsOf, startMsOf } from "./file-order.ts";
import { type Batch, FileReader } from "./file-reader.ts";
import { findFiles, type LogFile } from "./log-files.ts";
import type { Reading } from "./reading.ts";
import { ReorderBuffer } from "./reorder-buffer.ts";

/** One file's place in the merge. */
interface Cursor {
  name: string;
  reader: FileReader;
  startMs: number;
  /** What is still to be read from the file is expected to be no earlier than this. */
  reachedMs: number;
  rank: number;
  largestBatchEntries: number;
  /** The first batch of a pipe, which cannot be read again. */
  firstBatch?: Batch;
}

/**
 * Reads access logs, where "-" is standard input. The batches hold the entries of all files in order of time. Within
 * one instant they keep the file's order, and the older file goes first. `reading` is updated on the way.
 */
export function readLogs(paths: string[]): { reading: Reading; batches: AsyncIterable<LogEntry[]> } {
  const files = findFiles(paths);
  const reading = emptyReading();
  if (files.every(({ sizeBytes }) => sizeBytes !== undefined)) {
    reading.totalBytes = files.reduce((sum, { sizeBytes = 0 }) => sum + sizeBytes, 0);
  }
  return { reading, batches: readInOrder(files, reading) };
}

const emptyReading = (): Reading => ({ lines: 0, skipped: 0, skips: [], formats: [], readBytes: 0 });

async function* readInOrder(files: LogFile[], reading: Reading): AsyncGenerator<LogEntry[]> {
  const cursors: Cursor[] = [];
  try {
    for (const file of files) cursors.push(await cursorAtStart(file, reading));
    for (const [rank, cursor] of cursors.sort(compareAge).entries()) cursor.rank = rank;
    yield* merge(cursors);
  } finally {
    await Promise.all(cursors.map(({ reader }) => reader.close()));
  }
}

/** Looks at the start of a file, to learn when its turn comes. This also finds a file that is no log before any work. */
async function cursorAtStart(file: LogFile, reading: Reading): Promise<Cursor> {
  const reader = new FileReader(file, reading);
  const isPipe = file.sizeBytes === undefined;
  // A stored file is read again in its turn, so that thousands of them take no memory until then.
  const scout = isPipe ? reader : new FileReader(file, emptyReading());
  const batch = await scout.next().catch(async (error) => {
    await scout.close();
    throw error;
  });
  if (!isPipe) await scout.close();
  return {
    name: file.name,
    reader,
    startMs: startMsOf(batch.entries),
    reachedMs: batch.entries.reduce(
      (earliestMs, { atMs }) => Math.min(earliestMs, atMs),
      startMsOf(batch.entries),
    ),
    rank: 0,
    largestBatchEntries: 0,
    firstBatch: isPipe ? batch : undefined,
  };
}

/** Always reads on in the file that is furthest behind, so that all files pass through the buffer in step. */
async function* merge(cursors: Cursor[]): AsyncGenerator<LogEntry[]> {
  const buffer = new ReorderBuffer();
  const unfinished = new Set(cursors);
  let maxAhead = 0;

  function advance(cursor: Cursor, batch: Batch): void {
    buffer.add(batch, cursor.rank);
    cursor.reachedMs = reachedMsOf(batch.entries);
    maxAhead += Math.max(0, batch.entries.length - cursor.largestBatchEntries);
    cursor.largestBatchEntries = Math.max(cursor.largestBatchEntries, batch.entries.length);
    if (cursor.reader.hasEnded) unfinished.delete(cursor);
  }

  for (const cursor of cursors) if (cursor.firstBatch) advance(cursor, cursor.firstBatch);
  for (let cursor = furthestBehind(unfinished); cursor; cursor = furthestBehind(unfinished)) {
    const entries = buffer.isDue ? buffer.release(cursor.reachedMs, maxAhead) : [];
    if (entries.length > 0) yield entries;
    advance(cursor, await cursor.reader.next(buffer.releasedMs));
  }
  const rest = buffer.releaseAll();
  if (rest.length > 0) yield rest;
}

function furthestBehind(cursors: Iterable<Cursor>): Cursor | undefined {
  let furthest: Cursor | undefined;
  for (const cursor of cursors) if (!furthest || cursor.reachedMs < furthest.reachedMs) furthest = cursor;
  return furthest;
}
