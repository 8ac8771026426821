import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const PACKAGE_NAME = "edge-weir";

/** The folder of the package that this command is part of, whether it runs from src/ or from dist/. */
export const PACKAGE_FOLDER = resolve(fileURLToPath(new URL("../..", import.meta.url)));

interface Manifest {
  version: string;
  engines: { node: string };
  allowScripts: Record<string, boolean>;
  devDependencies: { hono: string; wrangler: string };
}

export function ownManifest(): Manifest {
  return JSON.parse(readFileSync(join(PACKAGE_FOLDER, "package.json"), "utf8"));
}

/** Whether a folder is a copy of Weir's package, installed or checked out. */
export function isWeirsFolder(folder: string): boolean {
  try {
    return JSON.parse(readFileSync(join(folder, "package.json"), "utf8")).name === PACKAGE_NAME;
  } catch {
    return false;
  }
}
