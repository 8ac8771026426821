import * as v from "valibot";
import { MAX_PERMITS, MAX_SHARDS, MAX_WAIT_MS } from "../bounds.ts";
import { WeirError } from "../error.ts";
import { Invalid } from "../invalid.ts";
import { readHostPattern, readPathPattern } from "../rules/pattern.ts";
import { type CountingRule, countsAttempts, type Rule, readCost } from "../rules/rule.ts";
import { conflictsIn } from "./coherence.ts";
import { condition, responsePattern } from "./condition.ts";
import { duration } from "./duration.ts";
import { costHeader, keySource, planClaim } from "./key-source.ts";
import { patternsMeantBy, toToml } from "./meant-patterns.ts";
import { method } from "./method.ts";
import { parse, readWith } from "./parse.ts";
import type { Policies } from "./policy.ts";
import { statuses } from "./status.ts";
import {
  choice,
  fields,
  givenIn,
  matching,
  numberOrText,
  numberOrWord,
  oneOrMany,
  scalar,
  text,
  tidyWord,
  wholeNumber,
} from "./values.ts";

function patterns<Pattern>(field: "path" | "host", read: (input: string) => Pattern) {
  const isReadable = (pattern: string) => v.is(v.pipe(v.string(), readWith(read)), pattern);
  function readOrSuggest(input: string): Pattern {
    try {
      return read(input);
    } catch (error) {
      const meant = patternsMeantBy(input, field === "host" ? "." : "/");
      if (!(error instanceof Invalid) || !meant?.every(isReadable)) throw error;
      throw new Invalid(`${error.message}; write ${toToml(meant)}`);
    }
  }
  return v.optional(oneOrMany(v.pipe(text(`a ${field} pattern`), readWith(readOrSuggest))));
}

const COST = `a whole number from 0 to ${MAX_PERMITS}, or "response-bytes"`;

const readCostOrBytes = (typed: string): CountingRule["cost"] | undefined =>
  tidyWord(typed) === "response-bytes" ? "response-bytes" : readCost(typed);

/** The fields that only a counting rule has. */
const countingEntries = {
  policy: v.optional(oneOrMany(v.pipe(text("a policy's name"), v.trim()))),
  key: v.optional(oneOrMany(keySource)),
  plan: v.optional(planClaim),
  onMissingKey: v.optional(choice(["ip", "skip", "reject"])),
  cost: v.optional(scalar(numberOrWord, COST, readCostOrBytes)),
  settle: v.optional(costHeader),
  maxWait: v.optional(duration(0, MAX_WAIT_MS)),
  countStatus: v.optional(statuses),
  exceptResponse: v.optional(oneOrMany(responsePattern)),
  shards: v.optional(numberOrText(wholeNumber(1, MAX_SHARDS))),
};

const ruleFields = fields({
  name: v.optional(matching(/^(?!\d+$).{1,64}$/u, "a name of 1 to 64 characters that is not a number")),
  action: v.optional(choice(["count", "allow", "deny"]), "count"),
  host: patterns("host", readHostPattern),
  path: patterns("path", readPathPattern),
  exceptPath: patterns("path", readPathPattern),
  method: v.optional(oneOrMany(method)),
  when: v.optional(oneOrMany(condition)),
  unless: v.optional(oneOrMany(condition)),
  priority: v.optional(choice(["first", "last"])),
  ...countingEntries,
});
export type RuleInput = v.InferInput<typeof ruleFields>;

/** Throws a 400 that names the first fault. */
export function readRules(input: unknown[], policies: Policies): Rule[] {
  const stated = parse(v.array(ruleFields), input, "RULES");
  const rules = stated.map((rule, index) => readRule(rule, index, policies));
  const [conflict] = conflictsIn(rules);
  if (conflict) throw new WeirError(400, conflict);
  return rules;
}

function readRule(stated: v.InferOutput<typeof ruleFields>, index: number, policies: Policies): Rule {
  const { name, action, host, path, exceptPath, method, when, unless, priority, ...counting } = stated;
  const methods = method && new Set(method.flatMap((name) => (name === "GET" ? [name, "HEAD"] : name)));
  const common = { index, name, hosts: host, paths: path, exceptPaths: exceptPath, methods, when, unless };
  const invalid = (field: string, cause: string) => new WeirError(400, `RULES[${index}].${field}: ${cause}`);
  const [misplaced] = givenIn(counting);
  if (action !== "count") {
    const fate = action === "deny" ? "never reach the origin" : "are never turned away";
    if (priority) throw invalid("priority", `does not go with action "${action}", whose requests ${fate}`);
    if (misplaced) throw invalid(misplaced[0], `does not go with action "${action}", which counts nothing`);
    const cause = `rule ${JSON.stringify(name ?? index)} ${action === "deny" ? "denies" : "allows"} it`;
    return { action, ...common, cause };
  }

  const { policy = [], key: keySources = [{ kind: "ip" }], cost = 1, maxWait = 0, shards = 1 } = counting;
  if (!counting.policy && !priority) throw invalid("policy", "this field is required");
  if (!counting.policy && misplaced)
    throw invalid(misplaced[0], "needs a policy, since a rule with only a priority counts nothing");
  const attempts = { countStatus: counting.countStatus, exceptResponses: counting.exceptResponse };
  const reads = (wanted: string) => keySources.some(({ kind }) => kind === wanted);
  // Git and browsers first ask with no credentials, and the 401 that they get is not a failed guess.
  const isBasicLogin = reads("basic-user") && countsAttempts(attempts);
  return {
    action,
    ...common,
    priority,
    policies: [...new Set(policy.map((name) => policies.require(name, `RULES[${index}].policy`)))],
    keySources,
    planClaim: counting.plan,
    onMissingKey: counting.onMissingKey ?? (reads("body") ? "reject" : isBasicLogin ? "skip" : "ip"),
    cost,
    costHeader: counting.settle,
    maxWaitMs: maxWait,
    shards,
    ...attempts,
  };
}
