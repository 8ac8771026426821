import { existsSync } from "node:fs";
import { delimiter, resolve } from "node:path";

/** The folders to look for programs in: `APPS_BIN`, the PATH, and where Debian keeps its servers. */
export function searchPath(): string {
  const { APPS_BIN, PATH } = process.env;
  return [APPS_BIN && resolve(APPS_BIN), PATH, "/usr/sbin"].filter(Boolean).join(delimiter);
}

export function findProgram(name: string): string {
  const candidates = searchPath()
    .split(delimiter)
    .map((folder) => resolve(folder, name));
  const found = candidates.find((path) => existsSync(path));
  if (found) return found;
  throw new Error(`no ${name} in APPS_BIN or on the PATH: .ci/run shows how to install it`);
}
