import * as v from "valibot";
import { MAX_KEY_BYTES, MAX_PERMITS, MAX_WAIT_MS } from "../bounds.ts";
import { anchor } from "../config/calendar.ts";
import { lifetime } from "../config/duration.ts";
import { expected } from "../config/parse.ts";
import { inlinePolicy, planName, policyName } from "../config/policy.ts";
import { fields, tidied, tidyFlag, tidyNumber, wholeNumber, withShortcut } from "../config/values.ts";

/* The fields that the operations on keys have in common, and the body of a check. */

const LABEL = `text of 1 to ${MAX_KEY_BYTES} bytes, or an integer`;

/** A key, a client or an id. */
export const label = v.pipe(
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

export const policy = v.union([policyName, inlinePolicy], expected("a policy's name, or an inline policy"));
export const cost = tidied(wholeNumber(0, MAX_PERMITS), tidyNumber);
const maxWaitMs = tidied(wholeNumber(0, MAX_WAIT_MS), tidyNumber);
export const yesOrNo = v.optional(tidied(v.boolean(expected("true or false")), tidyFlag), false);
export const forever = v.optional(lifetime, "forever");

/** The plan and the anchor of the key, for a caller that keeps them itself. */
export const planAndAnchor = { plan: v.optional(planName), anchor: v.optional(anchor) };

const checkEntries = {
  policy,
  key: label,
  cost: v.optional(cost, 1),
  maxWaitMs: v.optional(maxWaitMs, 0),
  client: v.optional(label),
  id: v.optional(label),
  ...planAndAnchor,
};

export const acquireRequest = fields({ ...checkEntries, maxWaitMs: v.optional(maxWaitMs, 30_000) });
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
