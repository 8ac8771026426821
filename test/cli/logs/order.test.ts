import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { findFiles } from "../../../src/cli/logs/log-files.ts";
import { readLogs } from "../../../src/cli/logs/read-logs.ts";
import { REORDER_ENTRIES, ReorderBuffer } from "../../../src/cli/logs/reorder-buffer.ts";
import { causesOf, lineAt, linesOf, readAll, readText, writeLogs } from "./support.ts";

/** This many lines make the buffer give up entries before the end. */
const MANY = REORDER_ENTRIES * 1.5;
const YEAR_SECONDS = 365 * 86_400;

function expectWholeAndInOrder({ entries, reading }, count: number) {
  expect([entries.length, reading.lines, reading.skipped]).toEqual([count, count, 0]);
  expect(entries.findIndex(({ atMs }, index) => atMs < entries[index - 1]?.atMs)).toBe(-1);
}

test("the buffer orders as a stable sort by time and file does, whenever it is asked for entries", () => {
  const batch = fc.record({
    rank: fc.nat(2),
    times: fc.array(fc.nat(20), { size: "large" }),
    asks: fc.boolean(),
  });
  const property = fc.property(fc.array(batch), (batches) => {
    const buffer = new ReorderBuffer();
    const added = [];
    for (const { rank, times, asks } of batches) {
      const entries = times.map((atMs, index) => ({ atMs, rank, id: added.length + index }));
      added.push(...entries);
      buffer.add({ entries, characters: entries.length }, rank);
      if (asks) expect(buffer.take(20, 0)).toEqual([]);
    }
    const sorted = added.sort((a, b) => a.atMs - b.atMs || a.rank - b.rank);
    expect(buffer.takeAll().map(({ id }) => id)).toEqual(sorted.map(({ id }) => id));
  });
  fc.assert(property, { seed: 14, numRuns: 50 });
});

test("the buffer holds fewer entries when their lines are long", () => {
  const buffer = new ReorderBuffer();
  buffer.add(
    { entries: Array.from({ length: 1000 }, (_, atMs) => ({ atMs })), characters: 1000 * 2 ** 17 },
    0,
  );
  expect([buffer.isDue, buffer.take(1000, 0).length]).toEqual([true, 1000 - 512]);
});

test("rotated files are read oldest first, however they are named on the command line", async () => {
  const paths = writeLogs({
    "access.log": lineAt(2, "/6") + lineAt(4, "/8") + lineAt(3, "/7"),
    "access.log.1": lineAt(1, "/4") + lineAt(2, "/5"),
    "access.log.2.gz": gzipSync(lineAt(1, "/2") + lineAt(1, "/3")),
    "access.log.10.gz": gzipSync(lineAt(1, "/1")),
  });
  for (const named of [paths, paths.toReversed()]) {
    expect((await readAll(...named)).targets.join("")).toBe("/1/2/3/4/5/6/7/8");
  }
});

test("within one instant, files with a date in their name go before the current one", async () => {
  const paths = writeLogs({
    log: lineAt(0, "/3"),
    "log-20250129": lineAt(0, "/2"),
    "log-20250128": lineAt(0, "/1"),
  });
  expect((await readAll(...paths)).targets.join("")).toBe("/1/2/3");
});

test("two servers' long logs are merged, with lines out of order and wild dates in both", async () => {
  const secondOf = (index: number) => {
    if (index % 5000 === 0) return 70 * YEAR_SECONDS;
    return index - (index % 1000 === 1 ? 20_000 : (index * 7) % 30);
  };
  const log = linesOf(MANY, (index) => lineAt(secondOf(index)));
  const paths = writeLogs({ a: log, "b.gz": gzipSync(lineAt(-30 * YEAR_SECONDS) + log, { level: 1 }) });
  expectWholeAndInOrder(await readAll(...paths), 2 * MANY + 1);
});

test("hundreds of quiet files that span the day leave room for a busy one", async () => {
  const quiet = linesOf(300, (index) => lineAt(index * 250));
  const files = Object.fromEntries(Array.from({ length: 300 }, (_, index) => [`quiet-${index}`, quiet]));
  const busy = linesOf(MANY, (index) => lineAt(index - (index % 100) * 10));
  expectWholeAndInOrder(await readAll(...writeLogs({ ...files, busy })), 300 * 300 + MANY);
});

test("lines that come too late are skipped, with what to do about it", async () => {
  const newer = linesOf(MANY, (index) => lineAt(1000 + index));
  const { entries, reading } = await readText(newer + lineAt(0) + lineAt(1) + lineAt(1000 + MANY));
  expect(entries).toHaveLength(MANY + 1);
  expect(causesOf(reading)).toEqual([[expect.stringContaining("by name rather than through cat"), 2]]);
  expect(reading.skips[0].examples[0].line).toBe(MANY + 1);
});

test.each([
  ["forwards", 1],
  ["backwards", -1],
])("entries come before the end of a long log that runs %s, so it is never held whole", async (_, step) => {
  const { reading, batches } = readLogs(
    findFiles(writeLogs({ log: linesOf(MANY, (index) => lineAt(index * step)) })),
  );
  const iterator = batches[Symbol.asyncIterator]();
  expect((await iterator.next()).value.length).toBeGreaterThan(0);
  expect(reading.readBytes).toBeLessThan(reading.totalBytes);
  await iterator.return();
});
