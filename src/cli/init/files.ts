import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { parse as parseToml, stringify as stringifyToml } from "smol-toml";
import type { Table } from "../../config/values.ts";
import { ownManifest, PACKAGE_FOLDER, PACKAGE_NAME } from "../own-package.ts";

export const WORKER_FILE = "worker.ts";
/** A Worker's name is a label in its host name. */
const MAX_NAME_CHARACTERS = 63;

/** The text of each file in a new project. `vars` is TOML that takes the place of the shipped vars. */
export function projectFiles(folder: string, source: string, vars?: string): Record<string, string> {
  return {
    "wrangler.toml": wranglerToml(nameFor(folder), vars),
    [WORKER_FILE]: `export { Admin, default, KeyObject, Limiter, MonitorObject } from "${PACKAGE_NAME}";\n`,
    "package.json": `${JSON.stringify(manifestFor(folder, source), null, 2)}\n`,
    ".gitignore": "node_modules/\n.wrangler/\n.dev.vars*\n.env*\n",
  };
}

const shippedToml = () => readFileSync(join(PACKAGE_FOLDER, "wrangler.toml"), "utf8");
const paragraphsOf = (text: string) => text.replaceAll("\r\n", "\n").split("\n\n");

/** The package's own wrangler.toml, so that what is tested before real applications is what a project starts with. */
function wranglerToml(name: string, vars?: string): string {
  // Each table is one paragraph with its comments. The package comes built, so a project needs no build step.
  const [head = "", ...tables] = paragraphsOf(shippedToml()).filter(
    (paragraph) => !/^\[build\]/m.test(paragraph),
  );
  const kept = vars
    ? [...paragraphsOf(vars.trim()), ...tables.filter((table) => !/^\[+vars\b/m.test(table))]
    : tables;
  return [
    head.replace(/^name = .*/m, `name = "${name}"`).replace(/^main = .*/m, `main = "${WORKER_FILE}"`),
    ...kept,
  ]
    .join("\n\n")
    .replaceAll(" docs/", ` node_modules/${PACKAGE_NAME}/docs/`);
}

/** These vars as TOML, with the shipped settings unless they have their own. */
export function varsToml(vars: Table): string {
  const { SETTINGS } = parseToml(shippedToml()).vars as Table;
  return stringifyToml({ vars: { SETTINGS, ...vars } });
}

/** Names the package and the Worker. Two Workers of one name would replace each other in an account. */
function nameFor(folder: string): string {
  const name = basename(folder)
    .toLowerCase()
    .replace(/[^a-z\d]+/g, "-")
    .slice(0, MAX_NAME_CHARACTERS)
    .replace(/^-|-$/g, "");
  // A package cannot depend on another of its own name.
  return name && name !== PACKAGE_NAME ? name : "weir";
}

export function manifestFor(folder: string, source: string) {
  const { engines, devDependencies, allowScripts } = ownManifest();
  return {
    name: nameFor(folder),
    private: true,
    type: "module",
    engines,
    scripts: { start: "weir dev", check: "weir check", deploy: "weir deploy" },
    // These are the versions that Weir is tested with. Later wranglers need a later Node.js.
    dependencies: { [PACKAGE_NAME]: source, hono: devDependencies.hono },
    devDependencies: { wrangler: devDependencies.wrangler },
    allowScripts,
  };
}
