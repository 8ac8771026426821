import { existsSync } from "node:fs";
import { delimiter, resolve } from "node:path";

const INSTALL = "micromamba create -p DIR -c conda-forge gitea jupyterlab django prometheus nginx caddy";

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
  throw new Error(
    `no ${name} in APPS_BIN or on the PATH: run "${INSTALL}", and set APPS_BIN to DIR/bin. The tested versions are in .ci/run`,
  );
}
