import * as v from "valibot";
import { ON_ERROR } from "../config/policy.ts";
import { statedRate } from "../config/rate.ts";
import { fields } from "../config/values.ts";
import { changesAnswer } from "./set-policy.ts";

export const getConfigRequest = fields({});

export const statedPolicy = v.object({
  name: v.string(),
  rate: statedRate,
  plans: v.optional(v.record(v.string(), statedRate)),
  blockFor: v.optional(v.string()),
  lease: v.optional(v.string()),
  overdraft: v.optional(v.number()),
  shadow: v.boolean(),
  onError: v.picklist(ON_ERROR),
});

export const getConfigAnswer = v.object({
  policies: v.pipe(v.array(statedPolicy), v.description("As they are configured, without the changes.")),
  ...changesAnswer.entries,
  rules: v.pipe(v.array(v.record(v.string(), v.unknown())), v.description("As they were written.")),
  allow: v.pipe(v.array(v.string()), v.description("The addresses and ranges in SETTINGS.allow.")),
  deny: v.pipe(v.array(v.string()), v.description("The addresses and ranges in SETTINGS.deny.")),
  role: v.pipe(
    v.picklist(["admin", "read"]),
    v.description("Whether the caller may change things, or only read."),
  ),
});

export type GetConfigAnswer = v.InferOutput<typeof getConfigAnswer>;
