import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { UsageError } from "../failure.ts";
import { PACKAGE_FOLDER, PACKAGE_NAME } from "../own-package.ts";
import { foldersUpFrom } from "../project/wrangler-file.ts";

/* The package is on no registry, so a version would not find it. A project must say where it is to be had. */

const LIKE_A_PATH = /^(file:|\.{1,2}([\\/]|$)|[\\/]|~[\\/]|[a-z]:[\\/])|^[^:]*\.(tgz|tar|tar\.gz)$/i;

/** What a project in `projectFolder` writes as its dependency on the package. */
export function sourceFor(projectFolder: string, named?: string): string {
  if (named?.trim() === "") throw new UsageError("--from: expected a tarball, a git URL or a folder");
  const { source, base } = named === undefined ? ownSource() : { source: named.trim(), base: process.cwd() };
  if (!LIKE_A_PATH.test(source) && !existsSync(resolve(base, source))) return source;

  const path = resolve(base, pathOf(source));
  if (!existsSync(path))
    throw new Error(
      `${path} does not exist, so npm could not install from it. Name the package with --from.`,
    );
  // A path inside the project moves with it. Any other is better left whole, so that the project can move alone.
  const inside = relative(projectFolder, path);
  return `file:${(inside.startsWith("..") || isAbsolute(inside) ? path : inside).split(sep).join("/")}`;
}

function pathOf(source: string): string {
  if (source.startsWith("file://")) return fileURLToPath(source);
  return source.replace(/^file:/, "").replace(/^~(?=[\\/])/, homedir());
}

/** Whoever installed this copy wrote down where it came from. For `npx`, that is a package.json in npm's cache. */
function ownSource(): { source: string; base: string } {
  if (basename(dirname(PACKAGE_FOLDER)) !== "node_modules") return { source: PACKAGE_FOLDER, base: "." };
  for (const base of foldersUpFrom(dirname(PACKAGE_FOLDER))) {
    const manifest = join(base, "package.json");
    if (!existsSync(manifest)) continue;
    const { dependencies, devDependencies } = JSON.parse(readFileSync(manifest, "utf8"));
    const source = dependencies?.[PACKAGE_NAME] ?? devDependencies?.[PACKAGE_NAME];
    if (source) return { source, base };
  }
  throw new Error(
    "Nothing records where this copy of Weir came from. Name its tarball, git URL or folder with --from.",
  );
}
