import { statSync } from "node:fs";
import { type Config, parseConfig } from "../../config/config.ts";
import { readLogs } from "../logs/read-logs.ts";
import type { CommonOptions } from "../options.ts";
import { loadConfig } from "../project/load.ts";
import { findWranglerFile } from "../project/wrangler-file.ts";
import { withProgress } from "../replay/progress.ts";
import { jsonText } from "../terminal.ts";
import { rereadable } from "./rereadable.ts";
import { suggest } from "./suggest.ts";
import { tomlOf } from "./toml.ts";

export async function runSuggest(typedPaths: string[], options: CommonOptions): Promise<void> {
  const project = await projectIfAny(options);
  const paths = await rereadable(typedPaths);
  const suggestion = await suggest((doing) => withProgress(readLogs(paths), doing), project);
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
