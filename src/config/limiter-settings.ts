import * as v from "valibot";
import { JURISDICTIONS } from "../bounds.ts";
import { duration } from "./duration.ts";
import { choice } from "./values.ts";

/** The settings that an embedded limiter takes too. They stand apart so that its bundle has none of the proxy's. */
export const limiterEntries = {
  // Work that outlives its request is cut off after 30 s, and a shared call may have to outlive its request.
  timeout: v.optional(duration(1, 30_000), "2s"),
  jurisdiction: v.optional(choice(JURISDICTIONS)),
  locationHint: v.optional(
    choice(["wnam", "enam", "sam", "weur", "eeur", "apac", "apac-ne", "apac-se", "oc", "afr", "me"]),
  ),
};
