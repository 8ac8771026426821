import { existsSync } from "node:fs";
import { readFile, rename, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const inDashboard = (path: string) => fileURLToPath(new URL(`../src/dashboard/${path}`, import.meta.url));

/** Bundles the dashboard's page into a module of plain strings, which cost a Worker nothing until it serves them. */
export async function writeDashboardAssets(): Promise<void> {
  const assets = {
    HTML: await readFile(inDashboard("page/index.html"), "utf8"),
    ICON: await readFile(inDashboard("page/icon.svg"), "utf8"),
    SCRIPT: await bundle("page/main.tsx"),
    STYLE: await bundle("page/styles/index.css"),
  };
  const lines = Object.entries(assets).map(
    ([name, text]) => `export const ${name}: string = ${JSON.stringify(text)};\n`,
  );
  await writeIfChanged(
    inDashboard("assets.generated.ts"),
    `// Made from page/ by scripts/build-dashboard.ts.\n${lines.join("")}`,
  );
}

async function bundle(entry: string): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [inDashboard(entry)],
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2023",
    write: false,
  });
  return outputFiles.map(({ text }) => text).join("");
}

/** `wrangler dev` builds whenever src/ is written to, so a needless write would make it loop. */
async function writeIfChanged(path: string, text: string): Promise<void> {
  if (existsSync(path) && (await readFile(path, "utf8")) === text) return;
  // A bundler that is reading the file must not find half of it.
  const partial = `${path}.${process.pid}.generated.ts`;
  await writeFile(partial, text);
  await rename(partial, path);
}
