import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { VAR_NAMES, varMeantBy } from "../../config/config.ts";
import { isTable, type Table } from "../../config/values.ts";
import { findWrangler } from "../wrangler/installed.ts";
import type { Code } from "./code.ts";
import { sectionOf } from "./environment.ts";
import { PLACES } from "./warnings.ts";

/* These are mistakes that wrangler would deploy, and that a running Worker could not tell from what was meant. */

const SECRET_NAME = /^((API|ADMIN)[-_]?TOKEN|JWT[-_]?SECRET)$/i;
const WHERE_VARS_GO = `Weir's ${VAR_NAMES.join(", ")} go under "vars"`;

export function* mistakesInFields(path: string, file: Table, environmentName?: string): Iterable<string> {
  // A command that failed leaves such a file, if its output was sent there.
  if (Object.values(file).every((value) => isTable(value) && Object.keys(value).length === 0))
    yield "the file is empty: it has no vars, and describes no Worker";
  // Wrangler only warns of `[[RULES]]` or `[[var.RULES]]`, and would deploy without them.
  const fields = { ...file, ...sectionOf(file, environmentName) };
  const isKnown = wranglerFieldTest(path);
  for (const field of Object.keys(fields))
    if (!isKnown(field)) yield `${field}: unknown field; ${WHERE_VARS_GO}`;
  if ([fields.rules].flat().some((rule) => isTable(rule) && !("globs" in rule)))
    yield `rules: this field is wrangler's, for kinds of modules; ${WHERE_VARS_GO}`;
}

/** The project's wrangler has the list of fields. Without it, only a field that looks like one of Weir's is unknown. */
function wranglerFieldTest(path: string): (field: string) => boolean {
  const folder = findWrangler(dirname(path));
  if (!folder) return (field) => field === "rules" || !(varMeantBy(field) || /^var$|[A-Z]/.test(field));
  const schema = JSON.parse(readFileSync(join(folder, "config-schema.json"), "utf8"));
  // Wrangler 4.86 obeys "cache", which its list lacks.
  return (field) => field === "cache" || Object.hasOwn(schema.definitions.RawConfig.properties, field);
}

export function* mistakesInVars(vars: Table, servesWeir: boolean, { isOwn }: Code): Iterable<string> {
  for (const name of Object.keys(vars).filter((name) => SECRET_NAME.test(name))) {
    const what = /token/i.test(name) ? "a token" : "a signing key";
    yield `vars.${name}: ${what} is a secret; remove it, and use "npx wrangler secret put"`;
  }
  // A Worker with code of its own may have vars of its own, unless they look like a misspelling of Weir's.
  for (const name of Object.keys(vars).filter((name) => !VAR_NAMES.some((known) => known === name))) {
    const place = PLACES.get(name);
    if (servesWeir && (!isOwn || varMeantBy(name)))
      yield `vars.${name}: unknown var; ${place ? `put it ${place}` : `the vars are ${VAR_NAMES.join(", ")}`}`;
  }
}
