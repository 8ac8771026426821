import { existsSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import type { WorkerOptions } from "../../config/config.ts";
import type { Table } from "../../config/values.ts";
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

const WEIR_AS_IT_COMES: Code = { isOwn: false, hasWorker: true, options: {}, limiterPolicies: [], gaps: [] };

const COMMENT = /\/\*.*?\*\/|\/\/[^\n]*/gs;
const EXPORT_OF_WEIR = new RegExp(
  `export\\s*(\\{[\\w\\s,]*\\}|\\*)\\s*from\\s*["']${PACKAGE_NAME}["'];?`,
  "g",
);

/**
 * Finds the configuration that is in code, by running the Worker's top level with `vars`. Throws if Weir refuses it
 * there. Most Workers only export Weir, and those are told by their text, which takes no time and needs no bundler.
 */
export async function readCode(environment: Environment, vars: Table): Promise<Code> {
  const { main } = environment;
  if (!main || !existsSync(main) || onlyExportsWeir(main)) return WEIR_AS_IT_COMES;
  const { observeCode } = await import("./observe.ts");
  return observeCode({ ...environment, main }, vars);
}

function onlyExportsWeir(main: string): boolean {
  const source = readFileSync(main, "utf8").replace(COMMENT, "");
  if (isWeirsFolder(dirname(dirname(main)))) return /export default\s+createWorker\(\);/.test(source);
  return /\bdefault\b/.test(source) && source.replace(EXPORT_OF_WEIR, "").trim() === "";
}
