import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { findFiles } from "../../../src/cli/logs/log-files.ts";
import { lineParser } from "../../../src/cli/logs/parse-line.ts";
import { readLogs } from "../../../src/cli/logs/read-logs.ts";

export const START_MS = Date.UTC(2025, 0, 29);

/** A line of the combined format, with its line feed. */
export function lineAt(second: number, target = "/") {
  const [, day, month, year, clock] = new Date(START_MS + second * 1000).toUTCString().split(" ");
  return `192.0.2.1 - - [${day}/${month}/${year}:${clock} +0000] "GET ${target} HTTP/1.1" 200 5 "-" "curl"\n`;
}

export const linesOf = (count: number, line: (index: number) => string) =>
  Array.from({ length: count }, (_, index) => line(index)).join("");

/** Writes files that last for one test, and returns their paths. */
export function writeLogs(files: Record<string, string | Buffer>): string[] {
  const folder = mkdtempSync(join(tmpdir(), "weir-logs-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return Object.entries(files).map(([name, content]) => {
    writeFileSync(join(folder, name), content);
    return join(folder, name);
  });
}

export const parseLine = (line: string, options = {}) => lineParser(options)(line);

export const readAll = (...paths: string[]) => readWith({}, ...paths);

export async function readWith(options, ...paths: string[]) {
  const { reading, batches } = readLogs(findFiles(paths), options);
  const all = [];
  for await (const batch of batches) all.push(batch);
  const entries = all.flat();
  return { reading, entries, targets: entries.map(({ target }) => target) };
}

export const readText = (content: string | Buffer, name = "access.log") =>
  readAll(...writeLogs({ [name]: content }));

export const causesOf = ({ skips }) => skips.map(({ cause, count }) => [cause, count]);
