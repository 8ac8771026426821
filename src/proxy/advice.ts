import { periodMsAt } from "../algorithms/algorithms.ts";
import type { Decision, JointDecision } from "../limiter/answers.ts";
import { join, type Ruling } from "../limiter/check.ts";
import type { Charge } from "../rules/charges.ts";
import { isPaced } from "../rules/rule.ts";

/** What the client is told. Weir's own policies are named only when they refuse. */
export function adviceOf(rulings: Ruling<Charge>[]): JointDecision {
  return join(
    rulings.filter(({ check, decision }) => check.rules.length > 0 || !decision.allowed).map(asSeenByClient),
  );
}

function asSeenByClient({ check, decision }: Ruling<Charge>): Decision {
  const seen = check.rules.some(isPaced) ? { ...decision, unit: "content-bytes" } : decision;
  const { policy, shards } = check.whole;
  if (shards === 1) return seen;
  // One shard stands for all, so `remaining` is an estimate.
  const { rate } = policy;
  const remaining = decision.remaining * shards;
  return { ...seen, limit: rate.limit, periodMs: periodMsAt(rate, Date.now()), remaining };
}
