import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { show } from "../../invalid.ts";
import { UsageError } from "../failure.ts";
import { PACKAGE_FOLDER } from "../own-package.ts";

const FOLDER = join(PACKAGE_FOLDER, "presets");

/** The text of an application's preset. People write its name as they see it, such as "WordPress" or "Jupyter Lab". */
export function presetFor([typed = "", ...others]: string[]): string {
  if (others.length > 0)
    throw new UsageError('--app: expected one application. For more, see "Several sites" in docs/site.md.');
  const names = readdirSync(FOLDER).map((file) => basename(file, ".toml"));
  const name = names.find((name) => name === typed.toLowerCase().replace(/[\s_-]/g, ""));
  if (!name) throw new UsageError(`--app: expected one of ${names.join(", ")}, got ${show(typed)}`);
  return readFileSync(join(FOLDER, `${name}.toml`), "utf8");
}
