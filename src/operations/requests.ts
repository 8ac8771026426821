import * as v from "valibot";
import { MAX_CHECKS_PER_CALL, MAX_KEY_BYTES, MAX_PERIOD_MS, MAX_PERMITS, MAX_WAIT_MS } from "../bounds.ts";
import { anchor } from "../config/calendar.ts";
import { duration, lifetime } from "../config/duration.ts";
import { expected } from "../config/parse.ts";
import { inlinePolicy, planName, policyName } from "../config/policy.ts";
import { partialRate } from "../config/rate.ts";
import { choice, fields, tidied, tidyFlag, tidyNumber, wholeNumber, withShortcut } from "../config/values.ts";

/* The bodies of the operations on keys. They validate requests, and the OpenAPI document is made from them. */

const LABEL = `text of 1 to ${MAX_KEY_BYTES} bytes, or an integer`;

/** A key, a client or an id. */
const label = v.pipe(
  v.union([v.string(), v.pipe(v.number(), v.safeInteger(expected(LABEL)))], expected(LABEL)),
  v.description(`Compared exactly: ${LABEL}, which is taken as its digits.`),
  v.transform(String),
  v.nonEmpty(expected(LABEL)),
  v.check(
    // No character takes more than three bytes, so most keys need no encoding to be measured.
    (text) => text.length * 3 <= MAX_KEY_BYTES || new TextEncoder().encode(text).length <= MAX_KEY_BYTES,
    `too long: expected ${LABEL}`,
  ),
  // Object names are UTF-8, in which all lone surrogates would become the same character.
  v.check((text) => text.isWellFormed(), "expected well-formed Unicode, got a lone surrogate"),
);

const policy = v.union([policyName, inlinePolicy], expected("a policy's name, or an inline policy"));
const cost = tidied(wholeNumber(0, MAX_PERMITS), tidyNumber);
const maxWaitMs = tidied(wholeNumber(0, MAX_WAIT_MS), tidyNumber);
const yesOrNo = v.optional(tidied(v.boolean(expected("true or false")), tidyFlag), false);

/** The plan and the anchor of the key, for a caller that keeps them itself. */
const terms = { plan: v.optional(planName), anchor: v.optional(anchor) };

const checkEntries = {
  policy,
  key: label,
  cost: v.optional(cost, 1),
  maxWaitMs: v.optional(maxWaitMs, 0),
  client: v.optional(label),
  id: v.optional(label),
  ...terms,
};

export const anyCheckRequest = fields(checkEntries);

const CLEAN_NAME = /^[\w.-]{1,64}$/;
const CLEAN_KEY = new RegExp(`^[ -~]{1,${MAX_KEY_BYTES}}$`);

/** Most checks are only a name and a key in ASCII, and the schema would take a twentieth of such a request's time. */
export const checkRequest = withShortcut(anyCheckRequest, (input) => {
  const { policy, key, cost } = (input ?? {}) as Record<string, unknown>;
  if (typeof policy !== "string" || typeof key !== "string" || cost !== undefined) return undefined;
  for (const name in input as object)
    if (name !== "policy" && name !== "key" && name !== "cost") return undefined;
  return CLEAN_NAME.test(policy) && CLEAN_KEY.test(key) ? { policy, key, cost: 1, maxWaitMs: 0 } : undefined;
});

export const acquireRequest = fields({ ...checkEntries, maxWaitMs: v.optional(maxWaitMs, 30_000) });

const checkCount = (issue: { received: string }) =>
  `expected 1 to ${MAX_CHECKS_PER_CALL} checks, got ${issue.received}`;
export const checkAllRequest = fields({
  checks: v.pipe(
    v.array(checkRequest, expected("a list of checks")),
    v.minLength(1, checkCount),
    v.maxLength(MAX_CHECKS_PER_CALL, checkCount),
  ),
  parallel: yesOrNo,
});

export const settleRequest = fields({
  policy,
  key: label,
  client: v.optional(label),
  id: label,
  cost,
  unlessRepeated: yesOrNo,
  ...terms,
});

export const chargeRequest = fields({
  policy,
  key: label,
  client: v.optional(label),
  cost,
  id: v.optional(label),
  ...terms,
});

export const slotRequest = fields({ policy, key: label, client: v.optional(label), id: label });
export const pauseRequest = fields({ policy, key: label, duration: duration(0, MAX_PERIOD_MS) });

export const setRateRequest = fields({
  policy,
  key: label,
  rate: v.nullable(partialRate),
  ifAbsent: yesOrNo,
  reset: yesOrNo,
  duration: v.optional(lifetime, "forever"),
});

export const getRateRequest = fields({ policy, key: label, ...terms });
export const blockRequest = fields({ key: label, policy: v.optional(policyName), duration: lifetime });
export const keyAndPolicyRequest = fields({ key: label, policy: v.optional(policyName) });
export const unblockRequest = fields({
  key: label,
  policy: v.optional(policyName),
  only: v.optional(choice(["block", "lockout", "pause"])),
  client: v.optional(label),
});
export const inspectRequest = fields({ key: label, suggest: yesOrNo });

export const setPlanRequest = fields({
  key: label,
  plan: v.nullish(planName),
  anchor: v.nullish(anchor),
  duration: v.optional(lifetime, "forever"),
});

export const topUpRequest = fields({
  policy,
  key: label,
  permits: tidied(wholeNumber(1, MAX_PERMITS), tidyNumber),
  id: v.optional(label),
  duration: v.optional(lifetime, "forever"),
});

export const listOverridesRequest = fields({
  policy: v.optional(policyName),
  cursor: v.pipe(
    v.nullish(label),
    v.transform((cursor) => cursor ?? undefined),
  ),
});

export type CheckRequest = v.InferInput<typeof checkRequest>;
export type CheckAllRequest = v.InferInput<typeof checkAllRequest>;
export type SettleRequest = v.InferInput<typeof settleRequest>;
export type SetRateRequest = v.InferInput<typeof setRateRequest>;
export type GetRateRequest = v.InferInput<typeof getRateRequest>;
export type BlockRequest = v.InferInput<typeof blockRequest>;
export type KeyAndPolicyRequest = v.InferInput<typeof keyAndPolicyRequest>;
export type UnblockRequest = v.InferInput<typeof unblockRequest>;
export type InspectRequest = v.InferInput<typeof inspectRequest>;
export type ChargeRequest = v.InferInput<typeof chargeRequest>;
export type SlotRequest = v.InferInput<typeof slotRequest>;
export type PauseRequest = v.InferInput<typeof pauseRequest>;
export type SetPlanRequest = v.InferInput<typeof setPlanRequest>;
export type TopUpRequest = v.InferInput<typeof topUpRequest>;
export type ListOverridesRequest = v.InferInput<typeof listOverridesRequest>;
