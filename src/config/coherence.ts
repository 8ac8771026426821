import { MAX_KEY_BYTES, MAX_POLICIES_PER_KEY } from "../bounds.ts";
import { Invalid, show } from "../invalid.ts";
import { labelOf } from "../rules/key-sources.ts";
import type { RatedPolicy } from "../rules/policy.ts";
import { type CountingRule, isCounting, isGlobal, isPaced, type Rule } from "../rules/rule.ts";

/** The longest value in a key is a SHA-256 hash in hex. */
const LONGEST_VALUE = "f".repeat(64);

/** Refuses a rule whose fields are each valid, but together could not do what was meant. */
export function requireCoherent(rule: CountingRule): CountingRule {
  const { keySources, cost, shards } = rule;
  const invalid = (field: string, cause: string) => new Invalid(cause, rule.index, field);

  const longestKey = keySources.map((source) => `${labelOf(source)}:${LONGEST_VALUE}`).join("|");
  if (longestKey.length > MAX_KEY_BYTES)
    throw invalid("key", `these sources make keys of more than ${MAX_KEY_BYTES} bytes; use fewer`);
  for (const source of keySources) {
    if (source.kind === "param" && !rule.paths?.every(({ names }) => names.includes(source.name)))
      throw invalid("key", `"${labelOf(source)}" needs ":${source.name}" in each of the rule's paths`);
  }

  if (rule.planClaim && !rule.policies.some(({ plans }) => plans)) {
    const names = rule.policies.map(({ name }) => show(name)).join(", ");
    throw invalid("plan", `needs a policy that has plans, and there are none in ${names}`);
  }

  const unpaced = {
    countStatus: rule.countStatus,
    exceptResponse: rule.exceptResponses,
    maxWait: rule.maxWaitMs,
  };
  for (const [field, value] of Object.entries(unpaced))
    if (value && isPaced(rule)) throw invalid(field, 'does not go with cost "response-bytes"');

  if (shards === 1) return rule;
  if (!isGlobal(rule)) throw invalid("shards", 'needs key = "global"');
  for (const { name, rate, plans } of rule.policies) {
    if (plans) throw invalid("shards", `does not go with plans, which "${name}" has`);
    if (!("burst" in rate))
      throw invalid("shards", `needs a token bucket, and "${name}" is "${rate.algorithm}"`);
    if (Math.floor(rate.burst / shards) < Math.max(1, typeof cost === "number" ? cost : 1)) {
      const cause = `a share of the burst of "${name}" (${rate.burst}) must cover the cost`;
      throw invalid("shards", `${shards} is too many: ${cause}`);
    }
  }
  return rule;
}

/** Refuses rules that contradict each other. */
export function requireCompatible(rules: Rule[]): Rule[] {
  const names = new Set<string>();
  for (const { name, index } of rules) {
    if (name === undefined) continue;
    if (names.has(name)) throw new Invalid(`an earlier rule is named ${show(name)} too`, index, "name");
    names.add(name);
  }

  // Shards are buckets of their own, so two ways of splitting one policy would admit its rate twice.
  const shardsByPolicy = new Map<RatedPolicy, number>();
  for (const rule of rules.filter(isCounting).filter(isGlobal)) {
    for (const policy of rule.policies) {
      const shards = shardsByPolicy.get(policy) ?? rule.shards;
      if (shards !== rule.shards) {
        const cause = `expected ${shards}, as in the earlier global rule for "${policy.name}", got ${rule.shards}`;
        throw new Invalid(cause, rule.index, "shards");
      }
      shardsByPolicy.set(policy, shards);
    }
  }

  const counting = rules.filter(isCounting);
  for (const source of new Set(counting.map(keySourceOf))) {
    const rule = firstToOverfillKey(counting.filter((other) => keySourceOf(other) === source));
    if (!rule) continue;
    const cause = `a key holds at most ${MAX_POLICIES_PER_KEY} policies, and the rules so far put more on ${source}`;
    throw new Invalid(cause, rule.index, "policy");
  }
  return rules;
}

/**
 * Names the keys that a rule counts under, so rules with the same result share their keys. All sharded rules share the
 * key of the first shard.
 */
function keySourceOf({ keySources, shards }: CountingRule): string {
  const source = `the key source "${keySources.map(labelOf).join("|")}"`;
  return shards > 1 ? `the shards of ${source}` : source;
}

/** Given rules that count under one key, returns the first whose policies no longer fit in that key. */
export function firstToOverfillKey(rules: CountingRule[]): CountingRule | undefined {
  const policies = new Set<RatedPolicy>();
  for (const rule of rules) {
    for (const policy of rule.policies) policies.add(policy);
    if (policies.size > MAX_POLICIES_PER_KEY) return rule;
  }
  return undefined;
}
