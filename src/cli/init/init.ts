import { lstatSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { CommonOptions } from "../options.ts";
import { readProject } from "../project/project.ts";
import { FILE_NAMES, shownPath } from "../project/wrangler-file.ts";
import { jsonText, plainLines } from "../terminal.ts";
import { manifestFor, projectFiles, varsToml, WORKER_FILE } from "./files.ts";
import { presetFor } from "./presets.ts";
import { sourceFor } from "./source.ts";

type InitOptions = CommonOptions & { from?: string; app?: string[] };

/** Writes a project into a folder, which may be new or already hold other things. No file is ever replaced. */
export async function init(typedFolder: string, { from, app, config, json }: InitOptions): Promise<void> {
  const preset = app && presetFor(app);
  const folder = resolve(typedFolder);
  if (statSync(folder, { throwIfNoEntry: false })?.isDirectory() === false)
    throw new Error(`${shownPath(folder)}: expected a folder, got a file`);
  // A link that leads nowhere is still somebody's file.
  const has = (name: string) => lstatSync(join(folder, name), { throwIfNoEntry: false }) !== undefined;
  const inTheWay = [...FILE_NAMES, WORKER_FILE].find(has);
  if (inTheWay)
    throw new Error(
      `${shownPath(join(folder, inTheWay))} exists already, so nothing was written. Name a new folder.`,
    );

  const source = sourceFor(folder, from);
  const given = config === undefined ? undefined : await readProject({ config, mayLackOverload: true });
  const files = projectFiles(folder, source, given ? varsToml(given.environment.vars) : preset);
  const kept = Object.keys(files).filter(has);
  const written = Object.keys(files).filter((name) => !kept.includes(name));
  mkdirSync(folder, { recursive: true });
  for (const name of written) writeFileSync(join(folder, name), files[name] as string, { flag: "wx" });

  const lastStep = preset
    ? 'Then set ORIGIN in wrangler.toml, whose comments say what the application needs, and run "npx weir deploy".'
    : 'Then set ORIGIN and your limits in wrangler.toml, and run "npx weir deploy".';
  const steps = `${nextSteps(folder, source, written, kept)}\n\n${lastStep}`;
  console.log(json ? jsonText({ folder, written, kept }) : plainLines(steps));
}

function nextSteps(folder: string, source: string, written: string[], kept: string[]): string {
  const isHere = folder === process.cwd();
  const { dependencies, devDependencies } = manifestFor(folder, source);
  const steps = kept.includes("package.json")
    ? [
        `npm install ${specsOf(dependencies)}`,
        `npm install --save-dev ${specsOf(devDependencies)}`,
        "npx weir dev",
      ]
    : ["npm install", "npm start"];
  return [
    `Wrote ${written.join(", ")}${isHere ? "" : ` in ${shownPath(folder)}`}.`,
    ...kept.map((name) => `Left your ${name} as it is.`),
    ...(kept.includes(".gitignore") ? ["It should list node_modules, .wrangler and .dev.vars."] : []),
    "\nTo see Weir limit a demo site:",
    ...[...(isHere ? [] : [`cd ${quoted(shownPath(folder))}`]), ...steps].map((step) => `  ${step}`),
  ].join("\n");
}

const specsOf = (versions: Record<string, string>) =>
  Object.entries(versions)
    .map(([name, version]) => quoted(`${name}@${version}`))
    .join(" ");

/** Quotes a word for the shell, if it needs that. */
const quoted = (word: string) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
