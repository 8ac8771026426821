import { existsSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { UsageError } from "../failure.ts";
import { findFiles } from "../logs/log-files.ts";
import { parseOptionsOf } from "../logs/parse-line.ts";
import { readLogsAside } from "../logs/read-aside.ts";
import { loadConfig } from "../project/project.ts";
import { jsonText } from "../terminal.ts";
import type { ReplayOptions } from "./commands.ts";
import { headerNamesOf } from "./needs.ts";
import { pageOf } from "./page.ts";
import { withProgress } from "./progress.ts";
import { replay } from "./replay.ts";
import { textOf } from "./text.ts";

export async function runReplay(paths: string[], options: ReplayOptions): Promise<void> {
  if (options.html !== undefined) requirePlaceForPage(options.html);
  const host = options.host === undefined ? undefined : readHost(options.host);
  const config = await loadConfig(options);
  // The reader does both again. But a bad format is a usage error, and it cannot even start with a /dev/fd that is not open.
  const { proxies } = parseOptionsOf(options.logFormat, config.settings);
  findFiles(paths);
  const names = headerNamesOf(config);
  const logs = readLogsAside({ paths, logFormat: options.logFormat, proxies: proxies?.ranges, host, names });
  const report = await replay(withProgress(logs, "Replaying"), config);
  if (options.html !== undefined) writeFileSync(options.html, pageOf(report));
  console.log(options.json ? jsonText(report) : textOf(report));
}

/** Someone who takes `--html` for a switch writes `--html access.log`, and must not lose the log to it. */
function requirePlaceForPage(path: string): void {
  if (existsSync(path) && !/\.html?$/i.test(path))
    throw new UsageError(
      `--html: ${path} exists and is no .html file. Name the page to write, as in --html report.html`,
    );
  if (!existsSync(dirname(path))) throw new UsageError(`--html: there is no folder ${dirname(path)}`);
}

/** People paste a site's URL as often as they type its name. */
function readHost(typed: string): string {
  const url = typed.trim().replace(/^(?!\w+:\/\/)/, "https://");
  if (URL.canParse(url)) return new URL(url).hostname;
  throw new UsageError(`--host: expected a host name such as example.com, got "${typed}"`);
}
