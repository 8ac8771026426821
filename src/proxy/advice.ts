import { periodMsAt } from "../algorithms/algorithms.ts";
import { join, toDecision } from "../limiter/decision.ts";
import type { Verdicts } from "../limiter/verdicts.ts";
import type { Decision, JointDecision } from "../operations/answers.ts";
import type { PlannedLimit } from "../rules/checks.ts";
import { isPaced } from "../rules/rule.ts";

/** What the client is told. Weir's own policies are named only when they refuse. */
export function adviceOf(limits: PlannedLimit[], verdicts: Verdicts, nowMs: number): JointDecision {
  const decisions: Decision[] = [];
  for (const [check, verdict] of verdicts) {
    const limit = limits.find((planned) => planned.check === check) as PlannedLimit;
    if (limit.rules.length > 0 || verdict.reason)
      decisions.push(asSeenByClient(limit, toDecision(check, verdict), nowMs));
  }
  return join(decisions);
}

function asSeenByClient(
  { rules, policy: { rate }, shards }: PlannedLimit,
  decision: Decision,
  nowMs: number,
): Decision {
  const seen = rules.some(isPaced) ? { ...decision, unit: "content-bytes" } : decision;
  if (shards === 1) return seen;
  // The one shard that was asked stands for all of them, so `remaining` is an estimate.
  return {
    ...seen,
    limit: rate.limit,
    periodMs: periodMsAt(rate, nowMs),
    remaining: decision.remaining * shards,
  };
}
