import { hasSlots } from "../algorithms/rate.ts";
import { MAX_KEY_BYTES, MAX_POLICIES_PER_KEY } from "../bounds.ts";
import { show } from "../invalid.ts";
import { labelOf } from "../rules/key-sources.ts";
import type { RatedPolicy } from "../rules/policy.ts";
import { type CountingRule, isCounting, isGlobal, isPaced, type Rule } from "../rules/rule.ts";

/** The longest value in a key is a SHA-256 hash in hex. */
const LONGEST_VALUE = "f".repeat(64);

export const OVERFULL = `a key holds at most ${MAX_POLICIES_PER_KEY} policies, and the rules so far`;

/** What is wrong with a rule. Those in this file are errors, and those in doubts.ts are warnings. */
export type Findings = Iterable<[field: string, cause: string]>;

/** Inspects each rule, and returns messages that say where each finding is. */
export const findingsIn = (rules: Rule[], inspect: (rule: Rule) => Findings) =>
  rules.flatMap((rule) =>
    [...inspect(rule)].map(([field, cause]) => `RULES[${rule.index}].${field}: ${cause}`),
  );

/** Finds fields and rules that are each valid, but together could not do what was meant. */
export function conflictsIn(rules: Rule[]): string[] {
  const counting = rules.filter(isCounting);
  const overfilling = firstToOverfillKey(counting, keySourceOf);
  return findingsIn(rules, function* (rule): Findings {
    if (rule.name && rule !== rules.find(({ name }) => name === rule.name))
      yield ["name", `an earlier rule is named ${show(rule.name)} too`];
    if (!isCounting(rule)) return;
    yield* aboutFields(rule);
    yield* aboutSettle(rule, counting);
    yield* aboutShards(rule, counting);
    if (rule === overfilling) yield ["policy", `${OVERFULL} put more on ${keySourceOf(rule)}`];
  });
}

function* aboutFields(rule: CountingRule): Findings {
  const { keySources, policies, countStatus, exceptResponses: exceptResponse, maxWaitMs: maxWait } = rule;
  if (keySources.map((source) => `${labelOf(source)}:${LONGEST_VALUE}`).join("|").length > MAX_KEY_BYTES)
    yield ["key", `these sources make keys of more than ${MAX_KEY_BYTES} bytes; use fewer`];
  for (const { kind, name = "" } of keySources) {
    if (kind === "param" && !rule.paths?.every(({ names }) => names.includes(name)))
      yield ["key", `"param:${name}" needs ":${name}" in each of the rule's paths`];
  }
  if (rule.planClaim && !policies.some(({ plans }) => plans)) {
    const names = policies.map(({ name }) => show(name)).join(", ");
    yield ["plan", `needs a policy that has plans, and there are none in ${names}`];
  }
  for (const [field, value] of Object.entries({
    countStatus,
    exceptResponse,
    maxWait,
    settle: rule.costHeader,
  }))
    if (value && isPaced(rule)) yield [field, 'does not go with cost "response-bytes"'];
}

function* aboutSettle({ costHeader, policies }: CountingRule, all: CountingRule[]): Findings {
  if (!costHeader) return;
  const settled = policies.filter(({ rate }) => !hasSlots(rate));
  if (settled.length === 0)
    yield ["settle", "needs a policy that is not for concurrency, since a request always holds one slot"];
  for (const policy of settled) {
    const paced = all.find((other) => isPaced(other) && other.policies.includes(policy));
    if (paced)
      yield ["settle", `does not go with "${policy.name}", under which RULES[${paced.index}] counts bytes`];
  }
}

function* aboutShards(rule: CountingRule, all: CountingRule[]): Findings {
  const { shards, cost } = rule;
  if (shards > 1 && !isGlobal(rule)) yield ["shards", 'needs key = "global"'];
  for (const policy of isGlobal(rule) ? rule.policies : []) {
    const { name, rate, plans } = policy;
    // Shards are buckets of their own, so two ways of splitting one policy would admit its rate twice.
    const earlier = all.find((other) => isGlobal(other) && other.policies.includes(policy))?.shards;
    if (earlier !== shards)
      yield ["shards", `expected ${earlier}, as in the earlier global rule for "${name}", got ${shards}`];
    if (shards === 1) continue;
    if (plans) yield ["shards", `does not go with plans, which "${name}" has`];
    if (!("burst" in rate)) yield ["shards", `needs a token bucket, and "${name}" is "${rate.algorithm}"`];
    else if (Math.floor(rate.burst / shards) < Math.max(1, typeof cost === "number" ? cost : 1)) {
      const cause = `a share of the burst of "${name}" (${rate.burst}) must cover the cost`;
      yield ["shards", `${shards} is too many: ${cause}`];
    }
  }
}

/** Rules for which this is the same share their keys. All sharded rules share the key of the first shard. */
const keySourceOf = ({ keySources, shards }: CountingRule) =>
  `${shards > 1 ? "the shards of " : ""}the key source "${keySources.map(labelOf).join("|")}"`;

/** The first rule whose policies do not fit in its key, beside those of the earlier rules that share it. */
export function firstToOverfillKey(rules: CountingRule[], keyOf: (rule: CountingRule) => string) {
  const policiesByKey = new Map<string, Set<RatedPolicy>>();
  return rules.find((rule) => {
    const policies = policiesByKey.get(keyOf(rule)) ?? new Set();
    for (const policy of rule.policies) policies.add(policy);
    policiesByKey.set(keyOf(rule), policies);
    return policies.size > MAX_POLICIES_PER_KEY;
  });
}
