// This program is a replay from its files to its report, which it posts as text. `run.ts` runs it in a thread.
import { writeFileSync } from "node:fs";
import { parentPort, workerData } from "node:worker_threads";
import type { LogEntry } from "../logs/entry.ts";
import { readLogs } from "../logs/read-logs.ts";
import { loadConfig } from "../project/load.ts";
import { jsonText } from "../terminal.ts";
import type { ReplayOptions } from "./command.ts";
import { withProgress } from "./progress.ts";
import { replay } from "./replay.ts";
import { textOf } from "./text.ts";

export interface Job {
  paths: string[];
  options: ReplayOptions;
  /** Whether standard error leads to a terminal, which a thread cannot see. */
  isTerminal: boolean;
}

const { paths, options, isTerminal }: Job = workerData;
process.stderr.isTTY = isTerminal;

const config = await loadConfig(options);
const { reading, batches } = withProgress(readLogs(paths), "Replaying");
const report = await replay(
  { reading, batches: options.host ? withHost(batches, options.host) : batches },
  config,
);
if (options.html !== undefined) {
  const { pageOf } = await import("./page.ts");
  writeFileSync(options.html, pageOf(report));
}
parentPort?.postMessage(options.json ? jsonText(report) : textOf(report));

async function* withHost(batches: AsyncIterable<LogEntry[]>, host: string) {
  for await (const batch of batches) {
    for (const entry of batch) entry.host ??= host;
    yield batch;
  }
}
