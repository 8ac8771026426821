import * as v from "valibot";
import { statedRate } from "../config/rate.ts";

/* What the operations on keys answer. The types and the OpenAPI document are both made from these. */

export const described = <Schema extends v.GenericSchema>(schema: Schema, text: string) =>
  v.pipe(schema, v.description(text));
const marker = (text: string) => v.optional(described(v.literal(true), text));

const figures = {
  limit: v.number(),
  periodMs: v.number(),
  used: described(v.number(), "Permits that are spent and have not come back. It can exceed `limit`."),
  remaining: described(v.number(), "Whole permits left, top-ups included, and never negative."),
  resetMs: described(v.number(), "The time until the bucket is full."),
};

const outcome = {
  allowed: v.boolean(),
  retryAfterMs: described(v.nullable(v.number()), "0 on a grant, and null when waiting will not help."),
  waitMs: described(v.number(), "Above 0 the grant is a reservation, and the caller waits this long."),
};

export const decision = v.object({
  ...outcome,
  reason: v.optional(v.picklist(["limited", "blocked", "cost-exceeds-limit", "overloaded", "unavailable"])),
  policy: v.string(),
  key: v.string(),
  ...figures,
  id: v.optional(described(v.string(), "Names the slot or the reservation that was granted.")),
  unit: v.optional(
    described(v.literal("concurrent-requests"), "The policy counts slots, which last `periodMs`."),
  ),
  paused: marker("The wait or the refusal is due to a pause."),
  replayed: marker("This id was granted before, and nothing more was spent."),
  shadow: marker("The policy is in shadow mode."),
  wouldRefuse: marker("Only shadow mode let this through. `reason` says why."),
  degraded: marker("The key's object did not make this decision."),
  estimated: marker("It draws on a lease or an overdraft, so `remaining` is the Worker's best knowledge."),
});

export const warning = v.optional(
  described(v.string(), "The request was carried out, but is probably not what was meant."),
);

export const jointDecision = v.object({ ...outcome, decisions: v.array(decision) });
export const settleAnswer = v.object({ settled: v.boolean(), remaining: figures.remaining });
export const releaseAnswer = v.object({
  released: described(v.boolean(), "False if the slot had been released, or had run out."),
  remaining: figures.remaining,
});
export const renewAnswer = v.object({
  renewed: described(v.boolean(), "False if the slot had been released, or had run out."),
  remaining: figures.remaining,
});
export const pauseAnswer = v.object({
  endsAtMs: described(v.number(), "Unix time in milliseconds."),
  warning,
});
export const setRateAnswer = v.object({ applied: v.boolean(), rate: v.nullable(statedRate), warning });
export const getRateAnswer = v.object({ rate: v.nullable(statedRate) });

export const endsAtMs = described(v.nullable(v.number()), "Unix time in milliseconds, or null for never.");
const client = v.optional(v.string());
const leased = v.optional(described(v.number(), "Permits that Workers hold, which `remaining` leaves out."));
const after = v.optional(
  described(v.string(), "What was stored with no end, and comes back when this ends."),
);

const block = v.object({
  policy: described(v.nullable(v.string()), "null for all policies."),
  client,
  endsAtMs,
});

export const keyOverrides = v.object({
  key: v.string(),
  rates: v.array(v.object({ policy: v.string(), rate: statedRate, endsAtMs })),
  blocks: v.array(block),
  plan: v.optional(v.object({ name: v.string(), endsAtMs, after })),
  anchor: v.optional(v.object({ from: v.string(), endsAtMs, after })),
  topUps: v.optional(v.array(v.object({ policy: v.string(), permits: v.number(), endsAtMs }))),
});

export const bucketReport = v.object({
  policy: v.string(),
  client,
  rate: statedRate,
  plan: v.optional(described(v.string(), "The plan whose rate this is.")),
  ...figures,
  leased,
});

const suggestion = v.object({
  key: v.string(),
  needs: v.optional(
    described(v.array(v.string()), "`key` is only part of a key, which also has these sources."),
  ),
});

export const keyReport = v.object({
  ...keyOverrides.entries,
  blocks: v.array(v.object({ ...block.entries, lockout: marker("The policy's `blockFor` started it.") })),
  buckets: v.array(bucketReport),
  pauses: v.optional(v.array(v.object({ policy: v.string(), endsAtMs: v.number() }))),
  suggestions: v.optional(described(v.array(suggestion), "With `suggest`, the keys that may be meant.")),
  warning,
});

export const topUpAnswer = v.object({
  added: described(v.boolean(), "False if this id had been added before."),
  ...keyReport.entries,
});

export const revokeTopUpAnswer = v.object({
  revoked: described(v.number(), "The permits that were left of the top-up. A repeat finds none."),
  ...keyReport.entries,
});

/** One page of a list of keys. */
export const pageOf = <Entry extends v.GenericSchema>(entry: Entry) =>
  v.object({
    keys: v.array(entry),
    cursor: described(v.nullable(v.string()), "Pass it to get the next page. It is null on the last."),
  });

export const listOverridesAnswer = pageOf(keyOverrides);

/** The answer to a check. A refusal is a decision, not an error. */
export type Decision = v.InferOutput<typeof decision>;
/** The answer to several checks that stand or fall together. */
export type JointDecision = v.InferOutput<typeof jointDecision>;
export type KeyReport = v.InferOutput<typeof keyReport>;
export type KeyOverrides = v.InferOutput<typeof keyOverrides>;
