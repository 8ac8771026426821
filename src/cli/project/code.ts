import { existsSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import type { WorkerOptions } from "../../config/config.ts";
import { isWeirsFolder, PACKAGE_NAME } from "../own-package.ts";
import type { Environment } from "./environment.ts";

/** What a Worker's code does with Weir. */
export interface Code {
  /** Whether `main` does anything besides exporting Weir as it comes. */
  isOwn: boolean;
  /** Whether the Weir Worker is part of it. This is absent if the code could not be bundled. */
  hasWorker?: boolean;
  /** What `createWorker` was last given, which is the configuration that the entrypoints follow too. */
  options: WorkerOptions;
  /** The policies of each embedded limiter, as they were written. `createLimiter` has accepted them. */
  limiterPolicies: object[];
  /** The names that it exports. This is absent unless it was bundled and run. */
  exports?: string[];
  /** What the code asked its environment for in vain. A deployed Worker may have these as secrets. */
  secrets?: string[];
  /** Why some of the configuration in the code could not be seen. */
  gaps: string[];
}

const COMMENT = /\/\*.*?\*\/|\/\/[^\n]*/gs;
const EXPORT = /export\s*(?:\{[\w\s,]*\}|\*)\s*from\s*["'](.*?)["'];?/g;

/**
 * Finds the configuration that is in code, by running the Worker's top level. Throws if Weir refuses it there. Most
 * Workers only export Weir, and those are told by their text, which takes no time and needs no wrangler.
 */
export async function readCode(environment: Environment): Promise<Code> {
  const { main } = environment;
  const nothing = { options: {}, limiterPolicies: [], gaps: [] };
  if (!main || !existsSync(main) || onlyExportsWeir(main))
    return { ...nothing, isOwn: false, hasWorker: true };
  const { observeCode } = await import("./observe.ts");
  return { ...nothing, isOwn: true, ...(await observeCode(main, environment)) };
}

function onlyExportsWeir(main: string): boolean {
  const source = readFileSync(main, "utf8").replace(COMMENT, "");
  if (isWeirsFolder(dirname(dirname(main)))) return /export default\s+createWorker\(\);/.test(source);
  const rest = source.replace(EXPORT, (line, from) => (from === PACKAGE_NAME ? "" : line));
  return /\bdefault\b/.test(source) && rest.trim() === "";
}
