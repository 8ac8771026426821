import { type Config, parseConfig, type Vars } from "../../config/config.ts";
import type { CommonOptions } from "../options.ts";
import { findWranglerFile, readWranglerFile } from "./wrangler-file.ts";

/** The validated configuration that a deploy would run with. */
export async function loadConfig(options: CommonOptions): Promise<Config> {
  return parseConfig((readWranglerFile(findWranglerFile(options.config)).vars ?? {}) as Vars);
}
