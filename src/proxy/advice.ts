import { periodMsAt } from "../algorithms/algorithms.ts";
import { join, toDecision } from "../limiter/decision.ts";
import type { DecisionsByCheck } from "../limiter/verdicts.ts";
import type { Decision, JointDecision } from "../operations/answers.ts";
import { countsBytes, type RouteCheck } from "../rules/checks.ts";

/** What the client is told. Weir's own policies are named only when they refuse. */
export function adviceOf(limits: RouteCheck[], byCheck: DecisionsByCheck, nowMs: number): JointDecision {
  const decisions: Decision[] = [];
  for (const [check, decision] of byCheck) {
    const limit = limits.find((planned) => planned.check === check) as RouteCheck;
    if (limit.rules.length > 0 || decision.reason)
      decisions.push(asSeenByClient(limit, toDecision(check, decision), nowMs));
  }
  return join(decisions);
}

function asSeenByClient(limit: RouteCheck, decision: Decision, nowMs: number): Decision {
  const {
    policy: { rate },
    shards,
  } = limit;
  // Only the headers read this unit, and no decision that callers get has it.
  const seen = countsBytes(limit) ? { ...decision, unit: "content-bytes" as never } : decision;
  if (shards === 1) return seen;
  // The one shard that was asked stands for all of them, so `remaining` is an estimate.
  return {
    ...seen,
    limit: rate.limit,
    periodMs: periodMsAt(rate, nowMs),
    remaining: decision.remaining * shards,
  };
}
