import type { BucketDecision, Check } from "../engine/protocol.ts";
import type { Decision } from "../operations/answers.ts";
import { toDecision } from "./decision.ts";

/** The verdict on each check of one request, in the order of asking. A check that was never asked has none. */
export type DecisionsByCheck = Map<Check, BucketDecision>;

export function note(
  verdicts: DecisionsByCheck,
  checks: Check[],
  answers: BucketDecision[],
): DecisionsByCheck {
  for (const [index, check] of checks.entries()) verdicts.set(check, answers[index] as BucketDecision);
  return verdicts;
}

export function decisionsOf(verdicts: DecisionsByCheck): Decision[] {
  const decisions: Decision[] = [];
  for (const [check, verdict] of verdicts) decisions.push(toDecision(check, verdict));
  return decisions;
}

/** Groups checks in the order in which each key first appears. This is `Map.groupBy`, which Node.js 20 lacks. */
export function byKey(checks: Iterable<Check>): Map<string, Check[]> {
  const groups = new Map<string, Check[]>();
  for (const check of checks) groups.set(check.key, [...(groups.get(check.key) ?? []), check]);
  return groups;
}
