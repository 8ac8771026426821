import * as v from "valibot";
import { statedChange } from "../config/policy-change.ts";
import { statedRate } from "../config/rate.ts";
import { described, endsAtMs } from "./answers.ts";

export const changeInForce = v.object({
  policy: v.string(),
  change: statedChange,
  endsAtMs,
  endsSooner: described(
    v.optional(v.array(v.object({ fields: v.array(v.string()), endsAtMs }))),
    "The fields that end before the rest of the change does.",
  ),
  rate: described(v.optional(statedRate), "The policy's rate with the change."),
  plans: v.optional(v.record(v.string(), statedRate)),
  shadow: v.optional(v.boolean()),
  toml: described(v.optional(v.string()), "The line of POLICIES that would make the change last."),
  fault: described(
    v.optional(v.string()),
    "Why the change does not fit what has been deployed since. It then has no effect, and no rate, shadow or toml.",
  ),
});

export const changesAnswer = v.object({ changes: v.array(changeInForce) });

export type ChangesAnswer = v.InferOutput<typeof changesAnswer>;
