import type * as v from "valibot";
import { TOKEN_SECRETS } from "../config/token-length.ts";
import { WeirError } from "../error.ts";
import * as answers from "./answers.ts";
import { API_REQUESTS } from "./api-operations.ts";
import { EFFECTS } from "./effects.ts";
import { explainAnswer } from "./explain.ts";
import { getConfigAnswer } from "./get-config.ts";
import { KEY_ADMIN_REQUESTS } from "./key-admin-operations.ts";
import { bansAnswer, brakeAnswer, statsAnswer } from "./monitor.ts";
import { changesAnswer } from "./set-policy.ts";
import { SITE_REQUESTS } from "./site-operations.ts";
import { listUsageAnswer, usageAnswer } from "./usage.ts";

export type Requests = typeof API_REQUESTS & typeof KEY_ADMIN_REQUESTS & typeof SITE_REQUESTS;
export type Method = keyof Requests;

/** Each entry's doc comment is what callers see in their editor. */
export const REQUESTS: Requests = { ...API_REQUESTS, ...KEY_ADMIN_REQUESTS, ...SITE_REQUESTS };
export const METHODS = Object.keys(REQUESTS) as Method[];

/** Only OpenAPI and the command read these. They are apart from the requests, so that an embedded limiter has none. */
const ANSWERS = {
  check: { summary: "Decide at once", answer: answers.decision },
  checkAll: { summary: "Decide several checks, all or nothing", answer: answers.jointDecision },
  acquire: { summary: "Answer once the permits are due", answer: answers.decision },
  peek: { summary: "Ask without spending", answer: answers.decision },
  settle: { summary: "Correct a check to its true cost", answer: answers.settleAnswer },
  charge: { summary: "Take permits after the fact", answer: answers.decision },
  release: { summary: "End a slot", answer: answers.releaseAnswer },
  renew: { summary: "Extend a slot", answer: answers.renewAnswer },
  pause: { summary: "Let nothing go ahead for a time", answer: answers.pauseAnswer },
  setRate: { summary: "Store a rate for one key", answer: answers.setRateAnswer },
  getRate: { summary: "Read the rate in force", answer: answers.getRateAnswer },
  usage: { summary: "Read a key's usage and its past windows", answer: usageAnswer },
  block: { summary: "Refuse a key for a time", answer: answers.keyReport },
  unblock: { summary: "Lift a key's blocks", answer: answers.keyReport },
  reset: { summary: "Forget a key's usage and blocks", answer: answers.keyReport },
  inspect: { summary: "Read a key's state", answer: answers.keyReport },
  setPlan: { summary: "Store a key's plan and anchor", answer: answers.keyReport },
  topUp: { summary: "Give a key extra permits", answer: answers.topUpAnswer },
  revokeTopUp: { summary: "Take back what is left of a top-up", answer: answers.revokeTopUpAnswer },
  listUsage: { summary: "List what every key used in its window", answer: listUsageAnswer },
  listOverrides: {
    summary: "List the keys that have special treatment",
    answer: answers.listOverridesAnswer,
  },
  explain: { summary: "Try a request against the rules", answer: explainAnswer },
  getConfig: { summary: "Read the policies and rules", answer: getConfigAnswer },
  stats: { summary: "Read recent traffic", answer: statsAnswer },
  ban: { summary: "Turn an address away", answer: bansAnswer },
  unban: { summary: "Lift a ban", answer: bansAnswer },
  brake: { summary: "Limit all proxied traffic", answer: brakeAnswer },
  setPolicy: { summary: "Change a policy for everybody", answer: changesAnswer },
} satisfies Record<Method, { summary: string; answer: v.GenericSchema }>;

export type Table = { [M in Method]: (typeof ANSWERS)[M] & { request: Requests[M] } };

/**
 * Every operation. Validation, the JSON endpoints, OpenAPI, RPC, the command and the methods' types are all made from
 * this. A new operation needs its request in one of the three parts, a line above, a line in effects.ts, and a handler.
 */
export const OPERATIONS = Object.fromEntries(
  METHODS.map((method) => [method, { ...ANSWERS[method], request: REQUESTS[method] }]),
) as Table;

/** Whose token a request has. `READ_TOKEN` is not a rank between the other two, as it goes by effect. */
export type Role = "api" | "read" | "admin";

/** The tokens that open an operation, the least privileged first. */
export function rolesOpening(method: Method): Role[] {
  const roles: Role[] = method in API_REQUESTS ? ["api"] : [];
  if (EFFECTS[method] === "reads") roles.push("read");
  return [...roles, "admin"];
}

export const secretNamesOf = (roles: Role[]) => roles.map((role) => TOKEN_SECRETS[role]).join(" or ");

/** What a good token is told when it has none of the `accepted` roles. */
export const needsOtherToken = (accepted: Role[]) =>
  new WeirError(403, `Authorization: this operation needs ${secretNamesOf(accepted)}`);
