import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { VAR_NAMES } from "../../config/config.ts";
import { isTable, type Table } from "../../config/values.ts";
import { findWrangler } from "../wrangler/find.ts";

/* These are mistakes that wrangler would deploy, and that a running Worker could not tell from what was meant. */

const SECRET_NAME = /^((API|ADMIN)[-_]?TOKEN|JWT[-_]?SECRET)$/i;
const LIKE_WEIRS_VAR = /^(origins?|polic(y|ys|es|ies)|rules?|settings?)$/i;
const WHERE_VARS_GO = `Weir's ${VAR_NAMES.join(", ")} go under "vars"`;

/** A command that failed leaves such a file, if its output was sent there. */
export function requireContent(file: Table): void {
  if (Object.values(file).every((value) => isTable(value) && Object.keys(value).length === 0))
    throw new Error("the file is empty: it has no vars, and describes no Worker");
}

/** Wrangler only warns of `[[RULES]]` or `[[var.RULES]]`, and would deploy without them. */
export function requireKnownFields(path: string, fields: Table): void {
  const isKnown = wranglerFieldTest(path);
  const unknown = Object.keys(fields).find((field) => !isKnown(field));
  if (unknown) throw new Error(`${unknown}: unknown field; ${WHERE_VARS_GO}`);
  if ([fields.rules].flat().some((rule) => isTable(rule) && !("globs" in rule)))
    throw new Error(`rules: this field is wrangler's, for kinds of modules; ${WHERE_VARS_GO}`);
}

/** The project's wrangler has the list of fields. Without it, only a field that looks like one of Weir's is unknown. */
function wranglerFieldTest(path: string): (field: string) => boolean {
  const folder = findWrangler(dirname(path));
  if (!folder)
    return (field) => field === "rules" || !(LIKE_WEIRS_VAR.test(field) || /^var$|[A-Z]/.test(field));
  const schema = JSON.parse(readFileSync(join(folder, "config-schema.json"), "utf8"));
  // Wrangler 4.86 obeys "cache", which its list lacks.
  return (field) => field === "cache" || Object.hasOwn(schema.definitions.RawConfig.properties, field);
}

export function requireNoSecrets(vars: Table): void {
  const name = Object.keys(vars).find((name) => SECRET_NAME.test(name));
  if (!name) return;
  const what = /token/i.test(name) ? "a token" : "a signing key";
  throw new Error(`vars.${name}: ${what} is a secret; remove it, and use "npx wrangler secret put"`);
}

/** A Worker with code of its own may have vars of its own, unless they look like a misspelling of Weir's. */
export function requireKnownVars(vars: Table, hasOwnCode: boolean): void {
  const unknown = Object.keys(vars).find(
    (name) => !VAR_NAMES.some((known) => known === name) && (!hasOwnCode || LIKE_WEIRS_VAR.test(name)),
  );
  if (unknown) throw new Error(`vars.${unknown}: unknown var; the vars are ${VAR_NAMES.join(", ")}`);
}
