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

const statedOrigin = v.object({
  hosts: v.array(v.string()),
  url: v.optional(described(v.string(), 'Its URL, "zone" or "a service binding". Only an admin is told.')),
  rewriteHost: v.boolean(),
  overload: v.nullable(
    v.object({ maxDelay: v.string(), maxInFlight: v.optional(v.number()), shadow: v.boolean() }),
  ),
});

export const getConfigAnswer = v.object({
  origins: described(v.optional(v.array(statedOrigin)), "The entries of ORIGIN, if it goes by host."),
  policies: described(v.array(statedPolicy), "As they are configured, without the changes."),
  ...changesAnswer.entries,
  rules: described(v.array(v.record(v.string(), v.unknown())), "As they were written."),
  allow: described(v.array(v.string()), "The addresses and ranges in SETTINGS.allow."),
  deny: described(v.array(v.string()), "The addresses and ranges in SETTINGS.deny."),
  role: described(v.picklist(["admin", "read"]), "Whether the caller may change things, or only read."),
});

export type GetConfigAnswer = v.InferOutput<typeof getConfigAnswer>;
