import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { ROOT } from "./bundle.ts";

export interface ShippedVars {
  SETTINGS?: object;
  POLICIES: Record<string, object> & { visitors: object };
  RULES: object[];
}

/** The vars of the wrangler.toml that Weir ships with. `root` may be another commit's checkout. */
export function shippedVars(root = ROOT): ShippedVars {
  return parse(readFileSync(join(root, "wrangler.toml"), "utf8")).vars as unknown as ShippedVars;
}
