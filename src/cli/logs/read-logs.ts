import { type Batch, readBatches, SAMPLED_ENTRIES } from "./batches.ts";
import type { LogEntry } from "./entry.ts";
import type { LogFile } from "./log-files.ts";
import type { ParseOptions } from "./parse-line.ts";
import { Reading } from "./reading.ts";
import { ReorderBuffer } from "./reorder-buffer.ts";

export interface Logs {
  /** This is brought up to date as the batches are taken. */
  reading: Reading;
  batches: AsyncIterable<LogEntry[]>;
}

export interface ReadOptions extends ParseOptions {
  /** This is for entries that name no host. */
  host?: string;
}

/** One file's place in the merge. */
type Cursor = Awaited<ReturnType<typeof cursorAtStart>>;

/**
 * Gives the entries of all files in order of time. Within one instant they keep the file's order, and the older file
 * goes first.
 */
export function readLogs(files: LogFile[], options: ReadOptions = {}): Logs {
  const reading = new Reading();
  if (files.every(({ sizeBytes }) => sizeBytes !== undefined))
    reading.totalBytes = files.reduce((sum, { sizeBytes = 0 }) => sum + sizeBytes, 0);
  return { reading, batches: merge(files, reading, options) };
}

/** Always reads on in the file that is furthest behind, so that all files pass through the buffer in step. */
async function* merge(files: LogFile[], reading: Reading, options: ReadOptions): AsyncGenerator<LogEntry[]> {
  const buffer = new ReorderBuffer();
  const cursors: Cursor[] = [];
  const earliestMs = () => buffer.takenMs;
  let maxAhead = 0;

  function advance(cursor: Cursor, batch: Batch | undefined): void {
    cursor.reachedMs = batch ? medianMs(batch.entries.slice(-SAMPLED_ENTRIES)) : Infinity;
    if (!batch) return;
    for (const entry of batch.entries) entry.host ??= options.host;
    buffer.add(batch, cursors.indexOf(cursor));
    maxAhead += Math.max(0, batch.entries.length - cursor.largestBatchEntries);
    cursor.largestBatchEntries = Math.max(cursor.largestBatchEntries, batch.entries.length);
  }

  try {
    for (const file of files)
      cursors.push(await cursorAtStart(file, readBatches(file, reading, options, earliestMs), options));
    for (const cursor of cursors.sort(byAge)) if (cursor.firstBatch) advance(cursor, cursor.firstBatch);
    for (;;) {
      const cursor = cursors.reduce((behind, other) => (other.reachedMs < behind.reachedMs ? other : behind));
      if (cursor.reachedMs === Infinity) break;
      const entries = buffer.isDue ? buffer.take(cursor.reachedMs, maxAhead) : [];
      if (entries.length > 0) yield entries;
      advance(cursor, (await cursor.batches.next()).value);
    }
    yield buffer.takeAll();
  } finally {
    await Promise.all(cursors.map(({ batches }) => batches.return(undefined)));
  }
}

/** Looks at the start of a file, to learn when its turn comes. This also finds a file that is no log before any work. */
async function cursorAtStart(file: LogFile, batches: AsyncGenerator<Batch>, options: ParseOptions) {
  const isPipe = file.sizeBytes === undefined;
  // A stored file is read again in its turn, so that thousands of them take no memory until then.
  const scout = isPipe ? batches : readBatches(file, new Reading(), options);
  const batch: Batch | undefined = (await scout.next()).value;
  if (!isPipe) await scout.return(undefined);
  const { entries = [] } = batch ?? {};
  const startMs = medianMs(entries.slice(0, SAMPLED_ENTRIES));
  // What is still to be read from the file is expected to be no earlier than this.
  const reachedMs = entries.reduce((earliestMs, { atMs }) => Math.min(earliestMs, atMs), startMs);
  // A pipe cannot be read again, so what it gave is kept.
  const firstBatch = isPipe ? batch : undefined;
  return { name: file.name, batches, startMs, reachedMs, largestBatchEntries: 0, firstBatch };
}

/** A line with a wild date does not move a median. */
const medianMs = (entries: LogEntry[]) =>
  entries.map(({ atMs }) => atMs).sort((a, b) => a - b)[(entries.length - 1) >> 1] ?? 0;

/** Puts the older file first. The order in which the files were named plays no part. */
const byAge = (a: Cursor, b: Cursor) =>
  a.startMs - b.startMs ||
  rotationsOf(b.name) - rotationsOf(a.name) ||
  a.name.localeCompare(b.name, "en", { numeric: true });

/** logrotate gives older files higher numbers, or else a date, and the current file neither. */
function rotationsOf(name: string): number {
  const number = /\.(\d{1,4})(?:\.gz)?$/.exec(name)?.[1];
  if (number !== undefined) return Number(number) + 1;
  return /\d{4}-?\d\d-?\d\d[^/\\]{0,40}$/.test(name) ? 1 : 0;
}
