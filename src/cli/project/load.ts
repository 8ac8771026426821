import type { Config } from "../../config/config.ts";
import type { CommonOptions } from "../options.ts";
import { plainText } from "../terminal.ts";
import { readProject } from "./project.ts";

/**
 * The validated configuration that a deploy would run with, for a command that needs no Worker. If some of it is in
 * code that could not be seen or is doubtful, that is said on standard error.
 */
export async function loadConfig({ config, env }: CommonOptions): Promise<Config> {
  const project = await readProject({ config, env });
  for (const warning of [...project.code.gaps, ...project.config.doubts])
    console.error(`Warning: ${plainText(warning)}`);
  return project.config;
}
