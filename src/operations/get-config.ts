import * as v from "valibot";
import { ON_ERROR } from "../config/policy.ts";
import { statedRate } from "../config/rate.ts";
import { described } from "./answers.ts";
import { changesAnswer } from "./set-policy.ts";

export const statedPolicy = v.object({
  name: v.string(),
  rate: statedRate,
  plans: v.optional(v.record(v.string(), statedRate)),
  blockFor: v.optional(v.string()),
  lease: v.optional(v.string()),
  overdraft: v.optional(v.number()),
  history: v.optional(v.string()),
  shadow: v.boolean(),
  onError: v.picklist(ON_ERROR),
});

export const getConfigAnswer = v.object({
  policies: described(v.array(statedPolicy), "As they are configured, without the changes."),
  ...changesAnswer.entries,
  rules: described(v.array(v.record(v.string(), v.unknown())), "As they were written."),
  allow: described(v.array(v.string()), "The addresses and ranges in SETTINGS.allow."),
  deny: described(v.array(v.string()), "The addresses and ranges in SETTINGS.deny."),
  role: described(v.picklist(["admin", "read"]), "Whether the caller may change things, or only read."),
});

export type GetConfigAnswer = v.InferOutput<typeof getConfigAnswer>;
