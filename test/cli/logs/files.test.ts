import { appendFileSync, renameSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { findFiles } from "../../../src/cli/logs/log-files.ts";
import { MAX_LINE_CHARACTERS } from "../../../src/cli/logs/parse-line.ts";
import { readLogs } from "../../../src/cli/logs/read-logs.ts";
import { causesOf, lineAt, linesOf, readAll, readText, writeLogs } from "./support.ts";

const TWO_LINES = lineAt(0, "/é") + lineAt(1, "/b");

function pipeIn(chunks: Iterable<Buffer>) {
  const spy = vi.spyOn(process, "stdin", "get").mockReturnValue(Readable.from(chunks));
  onTestFinished(() => spy.mockRestore());
}

test.each([
  ["CRLF", TWO_LINES.replaceAll("\n", "\r\n")],
  ["a byte order mark", `\ufeff${lineAt(0, "/é")}\ufeff${lineAt(1, "/b")}`],
  ["blank lines and no last line feed", `\n \n${TWO_LINES.trim()}`],
])("a log with %s is read from a file, and byte by byte from a pipe", async (_, content) => {
  const bytes = Buffer.from(content);
  const counts = { lines: 2, skipped: 0, readBytes: bytes.length, formats: ["Apache or nginx, combined"] };
  const targets = ["/é", "/b"];
  expect(await readText(bytes)).toMatchObject({ targets, reading: { ...counts, totalBytes: bytes.length } });
  pipeIn([...bytes].map((byte) => Buffer.of(byte)));
  const piped = await readAll("-");
  expect(piped).toMatchObject({ targets, reading: counts });
  expect(piped.reading.totalBytes).toBeUndefined();
});

test.each([
  ["gzip", gzipSync(TWO_LINES)],
  ["gzip in two members", Buffer.concat([gzipSync(TWO_LINES.slice(0, 20)), gzipSync(TWO_LINES.slice(20))])],
])("%s is read from a .gz file, and elsewhere gets a message that says so", async (_, bytes) => {
  const counts = { lines: 2, skipped: 0, readBytes: bytes.length, totalBytes: bytes.length };
  expect(await readText(bytes, "log.gz")).toMatchObject({ targets: ["/é", "/b"], reading: counts });
  const remedy = /gzip only from a file whose name ends in .gz.*gzip -dc FILE/;
  await expect(readText(bytes)).rejects.toThrow(remedy);
  pipeIn([bytes]);
  await expect(readAll("-")).rejects.toThrow(remedy);
});

test("plain text under a name that ends in .gz is told to lose that ending", async () => {
  await expect(readText(TWO_LINES, "log.gz")).rejects.toThrow("take .gz off its name");
});

test("damaged gzip is an error, wherever the damage is", async () => {
  const packed = gzipSync(linesOf(3000, (second) => lineAt(second)));
  const flipped = Buffer.from(packed);
  flipped[flipped.length - 6] ^= 1;
  const cuts = [2, 100, packed.length >> 1, packed.length - 1].map((length) => packed.subarray(0, length));
  const joins = [Buffer.alloc(1), Buffer.from(TWO_LINES)].map((between) =>
    Buffer.concat([packed, between, packed]),
  );
  for (const damaged of [...cuts, flipped, ...joins]) {
    await expect(readText(damaged, "log.gz")).rejects.toThrow("log.gz is gzip that is cut short or damaged");
  }
});

test("a file that is named twice is read once, and empty files are no fault", async () => {
  const [log, ...empty] = writeLogs({ log: TWO_LINES, empty: "", "empty.gz": gzipSync(""), "bare.gz": "" });
  symlinkSync(log, `${log}.link`);
  expect((await readAll(log, ...empty, log, `${log}.link`)).targets).toEqual(["/é", "/b"]);
  expect((await readAll(...empty)).reading.lines).toBe(0);
});

test("a folder and a missing file are named", async () => {
  const [log] = writeLogs({ log: TWO_LINES });
  await expect(readAll(dirname(log))).rejects.toThrow(`${dirname(log)} is a folder: name the logs in it`);
  await expect(readAll(log, `${log}.1`)).rejects.toThrow(`cannot read ${log}.1: no such file or directory`);
});

test("a log that grows is read as it was, and one that is rotated meanwhile is an error", async () => {
  const [log] = writeLogs({ log: TWO_LINES });
  const growing = readAll(log);
  appendFileSync(log, lineAt(2));
  expect((await growing).targets).toEqual(["/é", "/b"]);

  const rotated = readLogs(findFiles([log])).batches[Symbol.asyncIterator]();
  renameSync(log, `${log}.1`);
  writeFileSync(log, TWO_LINES);
  await expect(rotated.next()).rejects.toThrow("was rotated while it was being read");
});

test.each([
  ["prose", "Dear diary,\n"],
  ["other JSON", '{"level":"info","ts":1,"msg":"started"}\n'],
  ["UTF-16", Buffer.from(TWO_LINES, "utf16le")],
])("%s gets an error that names the formats, even beside a log", async (_, other) => {
  await expect(readAll(...writeLogs({ log: TWO_LINES, other }))).rejects.toThrow(
    /other is not an access log.*Apache.*nginx.*Caddy.*Logpush.*--log-format '\$remote_addr.*haproxy/s,
  );
});

test.each([
  ["lines", Buffer.alloc(65_536, "\xff\x00binary\n", "latin1")],
  ["no line feed", Buffer.alloc(65_536)],
])("endless input with %s that is no log is given up", async (_, chunk) => {
  pipeIn({ [Symbol.iterator]: () => ({ next: () => ({ value: chunk }) }) });
  await expect(readAll("-")).rejects.toThrow("standard input is not an access log");
});

test("a log of host names says what to change, and one of only non-requests is still a log", async () => {
  await expect(readText(TWO_LINES.replaceAll("192.0.2.1", "crawler.example"))).rejects.toThrow(
    /line 1: no IP address.*%a in Apache/,
  );
  expect((await readText(lineAt(0).replace("GET / HTTP/1.1", "-"))).reading).toMatchObject({
    lines: 1,
    skipped: 1,
  });
});

test("a line at the bound is read, and a longer one is skipped", async () => {
  const lineOfBytes = (bytes: number) => lineAt(0, "/".repeat(bytes - lineAt(0, "").trim().length));
  const { entries, reading } = await readText(
    lineOfBytes(MAX_LINE_CHARACTERS) + lineOfBytes(MAX_LINE_CHARACTERS + 1),
  );
  expect([entries.length, causesOf(reading)]).toEqual([1, [["longer than 256 KiB", 1]]]);
});

test("the lines after one of 256 MiB are read", async () => {
  const [log] = writeLogs({ log: "" });
  truncateSync(log, 256 * 2 ** 20);
  appendFileSync(log, `\n${TWO_LINES}`);
  expect(await readAll(log)).toMatchObject({ targets: ["/é", "/b"], reading: { lines: 3, skipped: 1 } });
});

test("skips are counted by cause, with a few short examples that leave out queries and headers", async () => {
  const lines = [
    "",
    "GET /reset?token=secret",
    '{"request":{"headers":{"X-Key":["secret"]',
    "x".repeat(500),
    "b",
    "c",
  ];
  const [file] = writeLogs({ log: `${lineAt(0)}${lines.join("\n")}` });
  const { reading } = await readAll(file);
  expect(reading).toMatchObject({ lines: 6, skipped: 5 });
  expect(reading.skips).toEqual([
    {
      cause: "not in the format of an access log",
      count: 4,
      examples: [
        { file, line: 3, text: "GET /reset…" },
        { file, line: 5, text: `${"x".repeat(120)}…` },
        { file, line: 6, text: "b" },
      ],
    },
    { cause: "cut short or damaged", count: 1, examples: [{ file, line: 4, text: '{"request":{…' }] },
  ]);
});
