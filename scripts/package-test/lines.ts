import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../harness/bundle.ts";

/** A Node.js binary, and the versions of the tools that a user of it would have. */
export interface Line {
  name: string;
  node: string;
  tools: Record<string, string>;
  /** Vitest and Cloudflare's pool for it, on the line that tries them. */
  testTools?: Record<string, string>;
}

const NEWEST_TOOLS = { wrangler: "4.173.1", hono: "5.0.3", "@cloudflare/workers-types": "5.20261217.1" };

function lockedVersions(...names: string[]): Record<string, string> {
  const { packages } = JSON.parse(readFileSync(join(ROOT, "package-lock.json"), "utf8"));
  return Object.fromEntries(names.map((name) => [name, packages[`node_modules/${name}`].version]));
}

export function lockedLine(): Line {
  return {
    name: "locked",
    node: process.execPath,
    tools: lockedVersions(...Object.keys(NEWEST_TOOLS), "typescript", "@types/node"),
    testTools: lockedVersions("vitest", "vite", "@cloudflare/vitest-pool-workers"),
  };
}

/** The newest tools need Node.js 22.19: this one, or the binary that `NEWEST_NODE` names. */
export function newestLine(): Line | undefined {
  const node = process.env.NEWEST_NODE || process.execPath;
  const version = execFileSync(node, ["-p", "process.versions.node"], { encoding: "utf8" }).trim();
  if (version.localeCompare("22.19", "en", { numeric: true }) >= 0) {
    return { name: "newest", node, tools: { ...lockedLine().tools, ...NEWEST_TOOLS } };
  }
  if (process.env.NEWEST_NODE)
    throw new Error(`NEWEST_NODE: expected Node.js 22.19 or later, got ${version}`);
  return undefined;
}
