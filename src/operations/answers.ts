import * as v from "valibot";
import { statedRate } from "../config/rate.ts";

/* What the operations on keys answer. The types and the OpenAPI document are both made from these. */

export const described = <Schema extends v.GenericSchema>(schema: Schema, text: string) =>
  v.pipe(schema, v.description(text));
const marker = (text: string) => v.optional(described(v.literal(true), text));

const standing = {
  limit: v.number(),
  periodMs: v.number(),
  remaining: described(v.number(), "Whole permits left, never negative."),
  resetMs: described(v.number(), "The time until the bucket is full."),
};

const verdict = {
  allowed: v.boolean(),
  retryAfterMs: described(v.nullable(v.number()), "0 on a grant, and null when waiting will not help."),
  waitMs: described(v.number(), "Above 0 the grant is a reservation, and the caller waits this long."),
};

export const decision = v.object({
  ...verdict,
  reason: v.optional(v.picklist(["limited", "blocked", "cost-exceeds-limit", "overloaded", "unavailable"])),
  policy: v.string(),
  key: v.string(),
  ...standing,
  replayed: marker("This id was granted before, and nothing more was spent."),
  shadow: marker("The policy is in shadow mode."),
  wouldRefuse: marker("Only shadow mode let this through. `reason` says why."),
  degraded: marker("The key's object did not make this decision."),
  estimated: marker("It draws on a lease or an overdraft, so `remaining` is the Worker's best knowledge."),
});

const warning = v.optional(
  described(v.string(), "The request was carried out, but is probably not what was meant."),
);

export const jointDecision = v.object({ ...verdict, decisions: v.array(decision) });
export const settleAnswer = v.object({ settled: v.boolean(), remaining: standing.remaining });
export const setRateAnswer = v.object({ applied: v.boolean(), rate: v.nullable(statedRate), warning });
export const getRateAnswer = v.object({ rate: v.nullable(statedRate) });

export const endsAtMs = described(v.nullable(v.number()), "Unix time in milliseconds, or null for never.");
const client = v.optional(v.string());
const leased = v.optional(described(v.number(), "Permits that Workers hold, which `remaining` leaves out."));

export const keyReport = v.object({
  key: v.string(),
  buckets: v.array(v.object({ policy: v.string(), client, rate: statedRate, ...standing, leased })),
  rates: v.array(v.object({ policy: v.string(), rate: statedRate, endsAtMs })),
  blocks: v.array(
    v.object({ policy: described(v.nullable(v.string()), "null for all policies."), client, endsAtMs }),
  ),
  warning,
});

/** The answer to a check. A refusal is a decision, not an error. */
export type Decision = v.InferOutput<typeof decision>;
/** The answer to several checks that stand or fall together. */
export type JointDecision = v.InferOutput<typeof jointDecision>;
export type SettleAnswer = v.InferOutput<typeof settleAnswer>;
export type SetRateAnswer = v.InferOutput<typeof setRateAnswer>;
export type GetRateAnswer = v.InferOutput<typeof getRateAnswer>;
export type KeyReport = v.InferOutput<typeof keyReport>;
