import * as v from "valibot";
import { described, endsAtMs, pageOf } from "./answers.ts";

/* What the operations on usage answer. */

const window = v.object({
  startsAtMs: described(v.number(), "Unix time in milliseconds. The window includes its start."),
  endsAtMs: described(v.number(), "When the next window starts."),
  plan: described(v.nullable(v.string()), "The last plan in force within the window, or null for none."),
  limit: described(v.number(), "The last limit in force within the window."),
  used: described(v.number(), "The window's grants and charges, at their settled costs."),
  fromTopUps: described(v.number(), "The part of `used` that top-ups paid for."),
  overage: described(v.number(), "The part of `used` that neither the limit nor a top-up covered."),
});

const topUp = v.object({
  id: described(v.nullable(v.string()), "null for those that were added without one."),
  permits: described(v.number(), "What is left of it."),
  endsAtMs,
});

export const usageAnswer = v.object({
  ...window.entries,
  remaining: described(v.number(), "Whole permits left, top-ups included, and never negative."),
  topUps: described(v.array(topUp), "In the order in which they are spent."),
  history: described(v.array(window), "The kept windows in which anything was used, newest first."),
});

const keyUsage = v.object({
  key: v.string(),
  client: v.optional(described(v.string(), "Under a per-client rate, each client has an entry.")),
  ...window.entries,
});

export const listUsageAnswer = pageOf(keyUsage);

/** One window of a key's usage. */
export type UsageWindow = v.InferOutput<typeof window>;
/** One entry of `listUsage`. */
export type KeyUsage = v.InferOutput<typeof keyUsage>;
