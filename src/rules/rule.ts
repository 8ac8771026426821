import type { AttemptFilter } from "./attempts.ts";
import type { Condition } from "./conditions.ts";
import type { KeySource } from "./key-sources.ts";
import type { Matcher, PathPattern } from "./pattern.ts";
import type { RatedPolicy } from "./policy.ts";

/** Which requests a rule applies to. A field that is absent matches every request. */
export interface Scope {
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
export interface AccessRule extends Scope, Labelled {
  action: "allow" | "deny";
}

export interface CountingRule extends Scope, Labelled, AttemptFilter {
  action: "count";
  policies: RatedPolicy[];
  keySources: KeySource[];
  /** The claim of a verified token that names the plan. */
  planClaim?: string;
  onMissingKey: "ip" | "skip" | "reject";
  cost: number | "response-bytes";
  maxWaitMs: number;
  shards: number;
}

export type Rule = AccessRule | CountingRule;

/** What people call a rule. A name is never a number, so the two cannot be confused. */
export const nameOrNumberOf = ({ name, index }: Labelled) => name ?? index;

export const isCounting = (rule: Rule): rule is CountingRule => rule.action === "count";
export const isGlobal = ({ keySources }: CountingRule) => keySources.every(({ kind }) => kind === "global");
export const isKeyedByToken = ({ keySources }: CountingRule) => keySources.some(({ kind }) => kind === "jwt");
export const readsBody = ({ keySources }: CountingRule) => keySources.some(({ kind }) => kind === "body");
export const readsTokens = (rule: CountingRule) => rule.planClaim !== undefined || isKeyedByToken(rule);
export const isPaced = ({ cost }: CountingRule) => cost === "response-bytes";
