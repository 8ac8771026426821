import { existsSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { ownManifest } from "../own-package.ts";
import { foldersUpFrom } from "../project/wrangler-file.ts";

/** Without these, wrangler reports usage, downloads `request.cf` and looks for a newer version of itself. */
export const NO_CALLS_HOME = {
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
  WRANGLER_HIDE_BANNER: "true",
};

/** The folder of the wrangler that is installed for the project, or else for the current folder. */
export function findWrangler(projectFolder: string): string | undefined {
  const found = [projectFolder, process.cwd()]
    .flatMap(foldersUpFrom)
    .map((folder) => join(folder, "node_modules/wrangler"))
    .find((folder) => existsSync(join(folder, "package.json")));
  // Some package managers install a link, and wrangler's own dependencies lie beside what it leads to.
  return found && realpathSync(found);
}

export function requireWrangler(projectFolder: string): string {
  const folder = findWrangler(projectFolder);
  if (folder) return folder;
  const add = `npm install --save-dev wrangler@${ownManifest().devDependencies.wrangler}`;
  throw new Error(
    `Wrangler is not installed in this project. Run "npm install", or "${add}" if package.json does not list it.`,
  );
}

/** Wrangler brings esbuild and workerd, so the package need not make everybody who only wants the client install them. */
export const loadFromWrangler = (projectFolder: string, name: "wrangler" | "esbuild" | "workerd") =>
  createRequire(join(requireWrangler(projectFolder), "package.json"))(name);
