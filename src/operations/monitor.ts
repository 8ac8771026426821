import * as v from "valibot";
import { KEPT_MS } from "../bounds.ts";
import { CONDITIONS } from "../config/alerts.ts";
import { duration } from "../config/duration.ts";
import { statedRate } from "../config/rate.ts";
import { fields } from "../config/values.ts";
import { RANKS } from "../ranks.ts";
import { decision, described, endsAtMs, warning } from "./answers.ts";
import { changesAnswer } from "./set-policy.ts";

/** The top lists give an address as its key, "ip:192.0.2.7", and people paste it as it is. */
export const bareAddress = (typed: string) => typed.trim().replace(/^ip:\s*/i, "");

export const statsRequest = fields({ duration: v.optional(duration(1000, KEPT_MS), "15m") });

const counts = { allowed: v.number(), refused: v.number(), wouldRefuse: v.number(), degraded: v.number() };
const countsByPolicy = v.array(
  v.object({
    policy: v.string(),
    ...counts,
    givenBack: described(
      v.number(),
      "How many of the allowed were attempts that the origin's answer gave back.",
    ),
  }),
);
const topKey = { key: v.string(), count: v.number() };
const ruleName = v.union([v.string(), v.number()]);

const cause = v.object({
  reason: described(
    v.picklist([...decision.entries.reason.wrapped.options, "banned", "denied", "rejected", "origin-busy"]),
    "A policy's reason, or one of the last four if the proxy refused the request by itself.",
  ),
  policy: v.optional(v.string()),
  rule: v.optional(
    described(ruleName, "The rule that denied or rejected it. A denial with none is by SETTINGS.deny."),
  ),
  status: v.optional(described(v.number(), "The status of a rejection.")),
});
const causes = v.optional(v.array(v.object({ ...cause.entries, count: v.number() })), []);

const quantileMs = described(
  v.nullable(v.number()),
  "Estimated from the buckets. It is null with no answers.",
);
export const originStats = v.object({
  requests: described(v.number(), "The calls that began, whether or not they have ended."),
  late: described(v.optional(v.number(), 0), "The calls that had no answer after 5 s, or timed out sooner."),
  errors: described(v.number(), "The sum of 5xx, unreachable and timeout."),
  responses: v.object({
    "1xx": v.number(),
    "2xx": v.number(),
    "3xx": v.number(),
    "4xx": v.number(),
    "5xx": v.number(),
    unreachable: described(v.number(), "Weir answered 502."),
    timeout: described(v.number(), "Weir answered 504."),
  }),
  latency: v.object({
    counts: described(
      v.array(v.number()),
      "The answers in each bucket of latencyBoundsMs, and then the slower ones.",
    ),
    sumMs: v.number(),
    p50Ms: quantileMs,
    p95Ms: quantileMs,
  }),
});

const byRank = (description: string) =>
  described(v.optional(v.object(v.entriesFromList(RANKS, v.optional(v.number(), 0))), {}), description);
const busy = {
  turnedAway: byRank("Those of the refused that overload control turned away, by rank."),
  wouldTurnAway: byRank("The requests that it would have turned away but for shadow mode, by rank."),
};

const overload = v.object({
  fullSinceMs: described(
    v.nullable(v.number()),
    "Since when the origin has been full, in Unix milliseconds. It is null while it is not.",
  ),
  inFlight: described(v.number(), "The calls that are at the origin now."),
  delayMs: described(v.number(), "How much later than usual the origin answers."),
  turningAway: described(
    v.nullable(v.picklist(RANKS)),
    "The highest rank that is being turned away, in whole or in part. So are all below it.",
  ),
  shadow: described(v.boolean(), "All this is worked out, and nobody is turned away."),
});

const originName = described(v.string(), 'The hosts of its entry in ORIGIN, such as "*.example.com".');
const namedOrigin = { name: originName, ...originStats.entries };

const alert = v.object({
  condition: v.picklist(CONDITIONS),
  origin: v.optional(described(v.string(), "The name of the origin that it is about, if there are several.")),
  sinceMs: described(v.number(), "When it began, in Unix milliseconds."),
  share: described(v.number(), "How much of the traffic met it when the alert was raised, from 0 to 1."),
  isRecovering: v.optional(
    described(v.boolean(), "The latest traffic is well, but it is too soon to be sure."),
  ),
});

const bans = v.array(v.object({ address: v.string(), endsAtMs }));
export const bansAnswer = v.object({ bans, warning });
export const brakeAnswer = v.object({ brake: v.nullable(v.object({ rate: statedRate, endsAtMs })) });
export const statsAnswer = v.object({
  totals: v.object(counts),
  policies: countsByPolicy,
  origin: originStats,
  ...busy,
  origins: described(
    v.optional(v.array(v.object({ ...namedOrigin, ...busy, overload: v.nullable(overload) }))),
    "Each entry of ORIGIN by itself, if there are several.",
  ),
  latencyBoundsMs: described(v.array(v.number()), "The upper bound of each latency bucket."),
  stepMs: v.number(),
  series: v.array(
    v.object({
      atMs: v.number(),
      ...counts,
      policies: countsByPolicy,
      origin: originStats,
      ...busy,
      origins: v.optional(v.array(v.object(namedOrigin))),
    }),
  ),
  wrongTokens: described(
    v.optional(v.number(), 0),
    "Requests to Weir's own endpoints whose token opened nothing.",
  ),
  causes: described(causes, "Why requests were refused, the commonest cause first."),
  topRefused: v.array(v.object({ ...topKey, causes })),
  topWouldRefuse: v.array(
    v.object({
      ...topKey,
      policy: described(v.optional(v.string()), "Counts from an earlier release have none."),
    }),
  ),
  topAddresses: v.array(v.object({ address: v.string(), count: v.number() })),
  rules: v.array(
    v.object({
      rule: described(ruleName, "Its name, or else its place in RULES."),
      count: v.number(),
    }),
  ),
  overload: described(
    v.optional(v.nullable(overload)),
    "The origin's load now, whatever the duration, or that of the fullest. It is null while overload control is off.",
  ),
  alerts: described(v.array(alert), "The conditions that hold now, whatever the duration."),
  bans,
  ...brakeAnswer.entries,
  ...changesAnswer.entries,
});

/** Why a request was refused. */
export type Cause = v.InferOutput<typeof cause>;
export type StatsRequest = v.InferInput<typeof statsRequest>;
export type StatsAnswer = v.InferOutput<typeof statsAnswer>;
export type BansAnswer = v.InferOutput<typeof bansAnswer>;
export type BrakeAnswer = v.InferOutput<typeof brakeAnswer>;
