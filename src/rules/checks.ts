import { hasSlots } from "../algorithms/rate.ts";
import { MAX_WAIT_MS } from "../bounds.ts";
import type { Check } from "../engine/protocol.ts";
import { checkUnder, mostGenerousPlan, type RatedPolicy } from "./policy.ts";
import { type CountingRule, countsAttempts, isGlobal, isPaced, upfrontCostOf } from "./rule.ts";
import { shardOf } from "./shards.ts";

/** A rule that counts a request, and under which key. */
export interface Match {
  rule: CountingRule;
  key: string;
  /** The plans that a verified token names, in lower case. */
  plans?: string[];
}

/** A limit as it was stated, before it was split into shards. */
export interface Limit {
  policy: RatedPolicy;
  key: string;
  shards: number;
}

/** A limit that a request must pass, on behalf of every rule that counts the request there. */
export interface RouteLimit extends Limit {
  /** The rules that count the request here. A limit of Weir's own, such as the brake, has none. */
  rules: CountingRule[];
  /** The check of the one shard that the request meets. */
  check: Check;
}

/**
 * Returns the limits in rule order, but with the global key last. Everybody shares that key, so it is asked only about
 * requests that the other limits allow. The whole request uses one `shardPick`, so that policies with
 * the same number of shards share a call.
 */
export function limitsOf(matches: Match[], shardPick: number): RouteLimit[] {
  const limits: RouteLimit[] = [];
  for (const { rule, key, plans } of matches.some(hasGlobalKey) ? matches.toSorted(globalLast) : matches) {
    for (const policy of rule.policies) {
      let limit = limits.find((known) => known.key === key && known.policy === policy);
      if (!limit) {
        limit = routeLimitOf({ policy, key, shards: rule.shards }, 0, shardPick);
        limits.push(limit);
      }
      const { rules, check } = limit;
      rules.push(rule);
      // Of the rules that share a bucket, the first that finds a plan decides.
      if (plans && check.plan === "") check.plan = mostGenerousPlan(policy, plans) ?? "";
      // A request holds one slot until it ends, whatever its rule says of costs and attempts.
      const isSlot = hasSlots(policy.rate);
      check.cost = isSlot ? 1 : Math.max(check.cost, upfrontCostOf(rule));
      // A download pays for its bytes as they flow. This check only queues it behind other downloads, or refuses it if
      // the key is blocked.
      const maxWaitMs = isPaced(rule) && !isSlot ? MAX_WAIT_MS : rule.maxWaitMs;
      if (maxWaitMs > (check.maxWaitMs ?? 0)) check.maxWaitMs = maxWaitMs;
      if (countsAttempts(rule) && !isSlot) check.provisional = true;
      if (rule.costHeader && !isSlot) check.isEstimate = true;
    }
  }
  return limits;
}

const hasGlobalKey = ({ rule }: Match) => isGlobal(rule);
const globalLast = (a: Match, b: Match) => Number(hasGlobalKey(a)) - Number(hasGlobalKey(b));

export function routeLimitOf({ policy, key, shards }: Limit, cost: number, shardPick: number): RouteLimit {
  const shard = shards > 1 ? shardOf(policy, key, shards, shardPick) : { policy, key };
  return { policy, key, shards, rules: [], check: checkUnder(shard.policy, { key: shard.key, cost }) };
}

export const needsSlot = ({ checks }: { checks: Check[] }) => checks.some(({ rate }) => hasSlots(rate));

export const hasAttempt = ({ checks }: { checks: Check[] }) => checks.some(({ provisional }) => provisional);

export const hasEstimate = ({ checks }: { checks: Check[] }) => checks.some(({ isEstimate }) => isEstimate);

/** Whether a request holds anything that only the origin's answer ends. */
export const holdsUntilAnswered = (route: { checks: Check[] }) =>
  hasAttempt(route) || hasEstimate(route) || needsSlot(route);

export const countsBytes = ({ rules, policy }: RouteLimit) => rules.some(isPaced) && !hasSlots(policy.rate);
