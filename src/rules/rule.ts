import { MAX_PERMITS } from "../bounds.ts";
import type { AddressSet } from "./address.ts";
import type { AttemptFilter } from "./attempts.ts";
import type { Condition } from "./conditions.ts";
import type { KeySource } from "./key-sources.ts";
import type { Matcher, PathPattern } from "./pattern.ts";
import type { RatedPolicy } from "./policy.ts";

/** Which requests a rule applies to. A field that is absent matches every request. */
interface Scope {
  hosts?: Matcher[];
  paths?: PathPattern[];
  exceptPaths?: PathPattern[];
  methods?: Set<string>;
  when?: Condition[];
  unless?: Condition[];
}

interface Labelled {
  /** Its place in RULES, from 0. */
  index: number;
  name?: string;
}

/** Lets requests skip the counting rules, or turns them away. */
export interface AccessRule extends Scope {
  action: "allow" | "deny";
  /** Why a request that it matches is exempt, or is turned away. */
  cause: string;
}

/** Where a rule puts its requests when the origin is full. */
export type Priority = "first" | "last";

export interface CountingRule extends Scope, Labelled, AttemptFilter {
  action: "count";
  /** A rule that has a priority may have none. */
  policies: RatedPolicy[];
  priority?: Priority;
  keySources: KeySource[];
  /** The claim of a verified token that names the plan. */
  planClaim?: string;
  onMissingKey: "ip" | "skip" | "reject";
  cost: number | "response-bytes";
  /** The header of the response that has the true cost. With it, `cost` is an estimate. */
  costHeader?: string;
  maxWaitMs: number;
  shards: number;
}

/** An entry of RULES. */
export type Rule = (AccessRule & Labelled) | CountingRule;

/** The rule that a list of addresses stands for, unless that is empty. It is not in RULES, and so has no number. */
export function addressRule(
  action: AccessRule["action"],
  ip: AddressSet,
  cause: string,
): AccessRule | undefined {
  return ip.ranges.length > 0 ? { action, when: [{ ip }], cause } : undefined;
}

/** What people call a rule. A name is never a number, so the two cannot be confused. */
export const nameOrNumberOf = ({ name, index }: Labelled) => name ?? index;

export const isCounting = (rule: Rule): rule is CountingRule => rule.action === "count";
export const isGlobal = ({ keySources }: CountingRule) => keySources.every(({ kind }) => kind === "global");
export const isKeyedByToken = ({ keySources }: CountingRule) => keySources.some(({ kind }) => kind === "jwt");
export const readsBody = ({ keySources }: CountingRule) => keySources.some(({ kind }) => kind === "body");
export const readsTokens = (rule: CountingRule) => rule.planClaim !== undefined || isKeyedByToken(rule);
/** Whether the origin's answer decides if a request counts, as it does for a login. */
export const countsAttempts = (rule: AttemptFilter) => Boolean(rule.countStatus || rule.exceptResponses);
export const countsStatus = ({ countStatus }: AttemptFilter, status: number) =>
  countStatus?.has(status) ?? true;
export const isPaced = ({ cost }: CountingRule) => cost === "response-bytes";
export const upfrontCostOf = ({ cost }: CountingRule) => (typeof cost === "number" ? cost : 0);

/** A cost as a rule or an origin writes it, if it is one. */
export const readCost = (typed?: string | null) =>
  /^\d+$/.test(typed ?? "") && Number(typed) <= MAX_PERMITS ? Number(typed) : undefined;
