import { MAX_WAIT_MS } from "../bounds.ts";
import { type Answer, countsAttempts, isCounted } from "./attempts.ts";
import type { RatedPolicy } from "./policy.ts";
import { type CountingRule, isGlobal, isPaced } from "./rule.ts";
import { shardOf } from "./shards.ts";

/** A rule that counts a request, and under which key. */
export interface Match {
  rule: CountingRule;
  key: string;
}

/** A limit as it was stated, before it was split into shards. */
export interface Limit {
  policy: RatedPolicy;
  key: string;
  shards: number;
}

/** The check of one bucket, on behalf of every rule that counts a request there. */
export interface Charge {
  policy: RatedPolicy;
  key: string;
  cost: number;
  maxWaitMs: number;
  /** The permits may yet be given back, depending on the origin's answer. */
  provisional?: boolean;
  /** None for a limit of Weir's own, such as the brake. */
  rules: CountingRule[];
  whole: Limit;
}

/**
 * In rule order, with the global key last: everybody shares it, so it is asked only about what the rest allow.
 * `draw` picks the shard. It is one for the whole request, so that policies with as many shards share a call.
 */
export function chargesOf(matches: Match[], draw: number): Charge[] {
  const charges: Charge[] = [];
  for (const { rule, key } of matches.toSorted(
    (a, b) => Number(isGlobal(a.rule)) - Number(isGlobal(b.rule)),
  )) {
    for (const policy of rule.policies) {
      let charge = charges.find(({ whole }) => whole.key === key && whole.policy === policy);
      if (!charge) {
        charge = chargeOf({ policy, key, shards: rule.shards }, 0, draw);
        charges.push(charge);
      }
      charge.rules.push(rule);
      charge.cost = Math.max(charge.cost, upfrontCostOf(rule));
      // A download pays as it goes. Here it only takes its turn behind the others, or meets a block.
      charge.maxWaitMs = Math.max(charge.maxWaitMs, isPaced(rule) ? MAX_WAIT_MS : rule.maxWaitMs);
      if (countsAttempts(rule)) charge.provisional = true;
    }
  }
  return charges;
}

export function chargeOf(whole: Limit, cost: number, draw: number): Charge {
  const { key, policy } = shardOf(whole.policy, whole.key, whole.shards, draw);
  return { key, policy, cost, maxWaitMs: 0, rules: [], whole };
}

/** What to give back of a provisional charge, now that the answer is known. */
export function refundOf({ cost, rules }: Charge, answer: Answer): number {
  return cost - Math.max(0, ...rules.filter((rule) => isCounted(rule, answer)).map(upfrontCostOf));
}

const upfrontCostOf = ({ cost }: CountingRule) => (typeof cost === "number" ? cost : 0);
