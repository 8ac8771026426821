import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { ROOT } from "./bundle.ts";

/** The vars of the wrangler.toml that Weir ships with. `root` may be another commit's checkout. */
export function shippedVars(root = ROOT): { SETTINGS?: object } {
  return parse(readFileSync(join(root, "wrangler.toml"), "utf8")).vars as object;
}
