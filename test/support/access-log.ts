import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { caddyLine, combinedLine } from "../../harness/log-lines.ts";

export const START_MS = Date.UTC(2026, 0, 5, 12);

/** A new folder with these files in it, which is removed after the test. Returns the path of a name in it. */
export function folderWith(files) {
  const folder = mkdtempSync(join(tmpdir(), "weir-replay-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return (name = "") => join(folder, name);
}

const writerOf = (line) => (requests) =>
  requests
    .map(({ ms = 0, ...rest }) => line({ atMs: START_MS + ms, address: "192.0.2.1", ...rest }))
    .join("");

/** Each request gives its time as `ms` since `START_MS`. */
export const combinedLog = writerOf(combinedLine);
export const caddyLog = writerOf(caddyLine);

export const times = (count, request = {}) =>
  Array.from({ length: count }, (_, at) => (typeof request === "function" ? request(at) : request));
