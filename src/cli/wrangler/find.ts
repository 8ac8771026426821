import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { ownManifest } from "../own-package.ts";
import { foldersUpFrom } from "../project/wrangler-file.ts";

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
