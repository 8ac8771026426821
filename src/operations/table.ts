import type * as v from "valibot";
import type { Effect } from "../engine/protocol.ts";
import * as answers from "./answers.ts";
import { explainAnswer, explainRequest } from "./explain.ts";
import { getConfigAnswer, getConfigRequest } from "./get-config.ts";
import type { AdminOperations } from "./interfaces.ts";
import * as monitor from "./monitor.ts";
import * as requests from "./requests.ts";
import { changesAnswer, setPolicyRequest } from "./set-policy.ts";

export type Role = "api" | "admin";
/** Whose token a request has. `READ_TOKEN` is not a rank between the two roles, as it goes by effect. */
export type TokenRole = Role | "read";

interface Entry {
  summary: string;
  /** The least privileged token that opens the operation. */
  role: Role;
  effect: Effect;
  /**
   * An operation that only reads may always be sent again after a lost answer. This flag allows the same for a request
   * that has an `id`.
   */
  isRepeatableById?: true;
  request: v.GenericSchema;
  answer: v.GenericSchema;
}

/**
 * Every operation. Validation, the JSON routes, OpenAPI, RPC, the client and the audit log are all made from this.
 * A new operation needs its schemas, an entry here, a method in interfaces.ts and a handler.
 */
export const OPERATIONS = {
  check: {
    summary: "Decide at once",
    role: "api",
    effect: "counts",
    isRepeatableById: true,
    request: requests.checkRequest,
    answer: answers.decision,
  },
  checkAll: {
    summary: "Decide several checks, all or nothing",
    role: "api",
    effect: "counts",
    request: requests.checkAllRequest,
    answer: answers.jointDecision,
  },
  acquire: {
    summary: "Answer once the permits are due",
    role: "api",
    effect: "counts",
    request: requests.acquireRequest,
    answer: answers.decision,
  },
  peek: {
    summary: "Ask without spending",
    role: "api",
    effect: "reads",
    request: requests.checkRequest,
    answer: answers.decision,
  },
  settle: {
    summary: "Correct a check to its true cost",
    role: "api",
    effect: "counts",
    request: requests.settleRequest,
    answer: answers.settleAnswer,
  },
  charge: {
    summary: "Take permits after the fact",
    role: "api",
    effect: "counts",
    isRepeatableById: true,
    request: requests.chargeRequest,
    answer: answers.decision,
  },
  release: {
    summary: "End a slot",
    role: "api",
    effect: "counts",
    isRepeatableById: true,
    request: requests.slotRequest,
    answer: answers.releaseAnswer,
  },
  renew: {
    summary: "Extend a slot",
    role: "api",
    effect: "counts",
    isRepeatableById: true,
    request: requests.slotRequest,
    answer: answers.renewAnswer,
  },
  pause: {
    summary: "Let nothing go ahead for a time",
    role: "api",
    effect: "configures",
    request: requests.pauseRequest,
    answer: answers.pauseAnswer,
  },
  setRate: {
    summary: "Store a rate for one key",
    role: "api",
    effect: "configures",
    request: requests.setRateRequest,
    answer: answers.setRateAnswer,
  },
  getRate: {
    summary: "Read the rate in force",
    role: "api",
    effect: "reads",
    request: requests.getRateRequest,
    answer: answers.getRateAnswer,
  },
  block: {
    summary: "Refuse a key for a time",
    role: "admin",
    effect: "configures",
    request: requests.blockRequest,
    answer: answers.keyReport,
  },
  unblock: {
    summary: "Lift a key's blocks",
    role: "admin",
    effect: "configures",
    request: requests.unblockRequest,
    answer: answers.keyReport,
  },
  reset: {
    summary: "Forget a key's usage and blocks",
    role: "admin",
    effect: "configures",
    request: requests.keyAndPolicyRequest,
    answer: answers.keyReport,
  },
  inspect: {
    summary: "Read a key's state",
    role: "admin",
    effect: "reads",
    request: requests.inspectRequest,
    answer: answers.keyReport,
  },
  setPlan: {
    summary: "Store a key's plan and anchor",
    role: "admin",
    effect: "configures",
    request: requests.setPlanRequest,
    answer: answers.keyReport,
  },
  topUp: {
    summary: "Give a key extra permits",
    role: "admin",
    effect: "configures",
    isRepeatableById: true,
    request: requests.topUpRequest,
    answer: answers.topUpAnswer,
  },
  listOverrides: {
    summary: "List the keys that have special treatment",
    role: "admin",
    effect: "reads",
    request: requests.listOverridesRequest,
    answer: answers.listOverridesAnswer,
  },
  explain: {
    summary: "Try a request against the rules",
    role: "admin",
    effect: "reads",
    request: explainRequest,
    answer: explainAnswer,
  },
  getConfig: {
    summary: "Read the policies and rules",
    role: "admin",
    effect: "reads",
    request: getConfigRequest,
    answer: getConfigAnswer,
  },
  stats: {
    summary: "Read recent traffic",
    role: "admin",
    effect: "reads",
    request: monitor.statsRequest,
    answer: monitor.statsAnswer,
  },
  ban: {
    summary: "Turn an address away",
    role: "admin",
    effect: "configures",
    request: monitor.banRequest,
    answer: monitor.bansAnswer,
  },
  unban: {
    summary: "Lift a ban",
    role: "admin",
    effect: "configures",
    request: monitor.unbanRequest,
    answer: monitor.bansAnswer,
  },
  brake: {
    summary: "Limit all proxied traffic",
    role: "admin",
    effect: "configures",
    request: monitor.brakeRequest,
    answer: monitor.brakeAnswer,
  },
  setPolicy: {
    summary: "Change a policy for everybody",
    role: "admin",
    effect: "configures",
    request: setPolicyRequest,
    answer: changesAnswer,
  },
} satisfies Record<keyof AdminOperations, Entry>;

export type Method = keyof typeof OPERATIONS;
export const METHODS = Object.keys(OPERATIONS) as Method[];

/** The tokens that open an operation, the least privileged first. */
export function rolesOpening(method: Method): TokenRole[] {
  const { role, effect }: Entry = OPERATIONS[method];
  const roles: TokenRole[] = role === "api" ? ["api"] : [];
  if (effect === "reads") roles.push("read");
  return [...roles, "admin"];
}

export function isRepeatable(method: Method, request: { id?: unknown }): boolean {
  const { effect, isRepeatableById }: Entry = OPERATIONS[method];
  return effect === "reads" || (isRepeatableById === true && request.id != null);
}
