import * as v from "valibot";
import { MAX_PERMITS, MAX_SHARDS, MAX_WAIT_MS } from "../bounds.ts";
import { Invalid, show } from "../invalid.ts";
import { countsAttempts } from "../rules/attempts.ts";
import { readHostPattern, readPathPattern } from "../rules/pattern.ts";
import type { CountingRule, Rule } from "../rules/rule.ts";
import { requireCoherent, requireCompatible } from "./coherence.ts";
import { condition, responsePattern, statuses } from "./condition.ts";
import { duration } from "./duration.ts";
import { readKeySource, readPlanSource } from "./key-source.ts";
import { method } from "./method.ts";
import { expected, readWith } from "./parse.ts";
import { patternsMeantBy, toToml } from "./pattern-advice.ts";
import type { Policies } from "./policy.ts";
import { choice, fields, numberOrText, numberOrWord, oneOrMany, text, wholeNumber } from "./values.ts";

function patterns<Pattern>(field: "path" | "host", read: (input: string) => Pattern) {
  function isReadable(pattern: string): boolean {
    return v.is(v.pipe(v.string(), readWith(read)), pattern);
  }
  function readOrAdvise(input: string): Pattern {
    try {
      return read(input);
    } catch (error) {
      const meant = patternsMeantBy(input, field === "host" ? "." : "/");
      if (!(error instanceof Invalid) || !meant?.every(isReadable)) throw error;
      throw new Invalid(`${error.message}; write ${toToml(meant)}`);
    }
  }
  return v.optional(oneOrMany(v.pipe(text(`a ${field} pattern`), readWith(readOrAdvise))));
}

const COST = `a whole number from 0 to ${MAX_PERMITS}, or "response-bytes"`;
function readCost(input: number | string): CountingRule["cost"] {
  const typed = String(input).trim();
  if (/^response[-_ ]bytes$/i.test(typed)) return "response-bytes";
  if (/^\d+$/.test(typed) && Number(typed) <= MAX_PERMITS) return Number(typed);
  throw new Invalid(`expected ${COST}, got ${show(input)}`);
}

const NAME = "a name of 1 to 64 characters that is not a number";

/** The fields that only a counting rule has. */
const countingEntries = {
  policy: v.optional(oneOrMany(v.pipe(text("a policy's name"), v.trim()))),
  key: v.optional(oneOrMany(v.pipe(text("a key source"), readWith(readKeySource)))),
  plan: v.optional(v.pipe(text('a claim such as "jwt:plan"'), readWith(readPlanSource))),
  onMissingKey: v.optional(choice(["ip", "skip", "reject"])),
  cost: v.optional(v.pipe(numberOrWord(COST), readWith(readCost))),
  maxWait: v.optional(duration(0, MAX_WAIT_MS)),
  countStatus: v.optional(statuses),
  exceptResponse: v.optional(oneOrMany(responsePattern)),
  shards: v.optional(numberOrText(wholeNumber(1, MAX_SHARDS))),
};

const ruleFields = fields({
  name: v.optional(v.pipe(text(NAME), v.trim(), v.regex(/^(?!\d+$).{1,64}$/u, expected(NAME)))),
  action: v.optional(choice(["count", "allow", "deny"]), "count"),
  host: patterns("host", readHostPattern),
  path: patterns("path", readPathPattern),
  exceptPath: patterns("path", readPathPattern),
  method: v.optional(oneOrMany(method)),
  when: v.optional(oneOrMany(condition)),
  unless: v.optional(oneOrMany(condition)),
  ...countingEntries,
});
export type RuleInput = v.InferInput<typeof ruleFields>;
type Stated = v.InferOutput<typeof ruleFields>;

export function rules(policies: Policies) {
  return v.pipe(
    oneOrMany(ruleFields, { min: 0 }),
    readWith((all) => requireCompatible(all.map((stated, index) => readRuleAt(index, stated, policies)))),
  );
}

function readRuleAt(index: number, stated: Stated, policies: Policies): Rule {
  const { name, action, host, path, exceptPath, method, when, unless } = stated;
  const methods = method && new Set(method.flatMap((name) => (name === "GET" ? [name, "HEAD"] : name)));
  const common = { index, name, hosts: host, paths: path, exceptPaths: exceptPath, methods, when, unless };
  if (action === "count")
    return requireCoherent({ action, ...common, ...readCounting(index, stated, policies) });

  const misplaced = Object.keys(countingEntries).find((field) => stated[field as keyof Stated] !== undefined);
  if (misplaced)
    throw new Invalid(`does not go with action "${action}", which counts nothing`, index, misplaced);
  return { action, ...common };
}

function readCounting(index: number, stated: Stated, policies: Policies) {
  const { key: keySources = [{ kind: "ip" }], cost = 1, maxWait = 0, shards = 1 } = stated;
  if (!stated.policy) throw new Invalid("this field is required", index, "policy");
  const findPolicy = (name: string) => {
    const policy = policies.find(name);
    if (policy) return policy;
    const known = policies.all.map((other) => show(other.name)).join(", ") || "there are none";
    throw new Invalid(`expected a configured policy (${known}), got ${show(name)}`, index, "policy");
  };
  const attempts = { countStatus: stated.countStatus, exceptResponses: stated.exceptResponse };
  const reads = (wanted: string) => keySources.some(({ kind }) => kind === wanted);
  // Git and browsers first ask with no credentials, and the 401 that they get is not a failed guess.
  const isBasicLogin = reads("basic-user") && countsAttempts(attempts);
  return {
    policies: [...new Set(stated.policy.map(findPolicy))],
    keySources,
    planClaim: stated.plan,
    onMissingKey: stated.onMissingKey ?? (reads("body") ? "reject" : isBasicLogin ? "skip" : "ip"),
    cost,
    maxWaitMs: maxWait,
    shards,
    ...attempts,
  };
}
