import { randomUUID } from "node:crypto";
import { statSync } from "node:fs";
import { open, unlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Config, parseConfig } from "../../config/config.ts";
import { findFiles, type LogFile } from "../logs/log-files.ts";
import { parseOptionsOf } from "../logs/parse-line.ts";
import { readLogs } from "../logs/read-logs.ts";
import type { CommonOptions } from "../options.ts";
import { loadConfig } from "../project/project.ts";
import { findWranglerFile } from "../project/wrangler-file.ts";
import type { LogOptions } from "../replay/commands.ts";
import { withProgress } from "../replay/progress.ts";
import { jsonText } from "../terminal.ts";
import { suggest } from "./suggest.ts";
import { tomlOf } from "./toml.ts";

export async function runSuggest(paths: string[], options: LogOptions): Promise<void> {
  const project = await projectIfAny(options);
  const parsing = parseOptionsOf(options.logFormat, project.settings);
  const files = await Promise.all(findFiles(paths).map(rereadable));
  const suggestion = await suggest((doing) => withProgress(readLogs(files, parsing), doing), project);
  console.log(options.json ? jsonText(suggestion) : tomlOf(suggestion, options.env));
}

/** People choose limits before they have a project, so none is needed. */
async function projectIfAny(options: CommonOptions): Promise<Config> {
  try {
    // After "> wrangler.toml" the shell has made that file already, and it is empty.
    if (options.config === undefined && statSync(findWranglerFile()).size === 0) return parseConfig({});
  } catch {
    return parseConfig({});
  }
  return loadConfig(options);
}

/** A pipe is copied to a file that has no name, so that no visitor's address is left behind however the process ends. */
async function rereadable(file: LogFile): Promise<LogFile> {
  if (file.sizeBytes !== undefined) return file;
  const path = join(tmpdir(), `weir-${randomUUID()}`);
  const copy = await open(path, "wx+", 0o600);
  await unlink(path);
  await writeFile(copy, file.read());
  const read = () =>
    copy.createReadStream({ start: 0, autoClose: false }).iterator({ destroyOnReturn: false });
  return { name: file.name, sizeBytes: (await copy.stat()).size, read };
}
