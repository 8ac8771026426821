import type * as v from "valibot";
import type { AlgorithmName, Scope } from "../../src/algorithms/rate.ts";
import type { condition } from "../../src/config/condition.ts";
import type { ON_ERROR, PolicyInput } from "../../src/config/policy.ts";
import type { RuleInput } from "../../src/config/rule.ts";
import type { StrictPolicy } from "../../src/config/strict-policy.ts";
import type { StrictCondition, StrictRule } from "../../src/config/strict-rule.ts";
import type { Rule } from "../../src/rules/rule.ts";

/*
 * The type check runs this test. The strict types are written out so that their errors read well, and this stops compiling
 * when they and the schemas disagree. The error names the field or the word that only one of them has.
 */

type FieldOf<Union> = Union extends object ? keyof Union : never;
type WordOf<Union, Field extends string> = Union extends { [Name in Field]?: infer Word }
  ? Word & string
  : never;
type Difference<A, B> = Exclude<A, B> | Exclude<B, A>;
type None<Found extends never> = Found;

export type Drift = [
  None<Difference<FieldOf<StrictPolicy>, FieldOf<PolicyInput>>>,
  None<Difference<FieldOf<StrictRule>, FieldOf<RuleInput>>>,
  None<Difference<keyof StrictCondition, keyof v.InferInput<typeof condition>>>,
  None<Difference<WordOf<StrictPolicy, "algorithm">, AlgorithmName>>,
  None<Difference<WordOf<StrictPolicy, "scope">, Scope>>,
  None<Difference<WordOf<StrictPolicy, "onError">, (typeof ON_ERROR)[number]>>,
  None<Difference<WordOf<StrictRule, "action">, Rule["action"]>>,
  None<Difference<WordOf<StrictRule, "onMissingKey">, WordOf<Rule, "onMissingKey">>>,
  None<Exclude<StrictPolicy, PolicyInput>>,
  None<Exclude<StrictRule, RuleInput>>,
];
