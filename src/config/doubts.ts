import { MAX_POLICIES_PER_KEY } from "../bounds.ts";
import { isOwnPath, OWN_PATH } from "../paths.ts";
import type { Expectation } from "../rules/expectations.ts";
import { labelOf } from "../rules/key-sources.ts";
import { type CountingRule, isCounting, type Rule } from "../rules/rule.ts";
import { firstToOverfillKey } from "./coherence.ts";
import { patternsMeantBy, toToml } from "./pattern-advice.ts";
import type { RuleInput } from "./rule.ts";

/*
 * Some rules are valid, but would never do what was meant. That is no error, since a deployed Worker must go on
 * serving. It stops `npm start` and `npm run deploy` instead.
 */

type Doubt = [field: string, cause: string];

/**
 * Too many policies on the key source "ip" itself are already an error. This doubt covers rules that only fall back to
 * the address.
 */
const OVERFULL_ADDRESS: Doubt = [
  "policy",
  `a key holds at most ${MAX_POLICIES_PER_KEY} policies, and the rules so far can put more on the key source "ip", ` +
    'since a request that lacks its key is counted under its address; set onMissingKey to "skip" or "reject"',
];

/** Every request has a value for these. */
const NEVER_MISSING = new Set(["ip", "global", "path"]);

/** Returns the doubts, each of which names its field. `statedRules` are the same rules as they were written. */
export function doubtsAbout(rules: Rule[], statedRules: RuleInput[]): string[] {
  const overfilling = firstToOverfillKey(rules.filter(isCounting).filter(mayCountUnderAddress));
  return rules.flatMap((rule) =>
    [
      ...aboutPatterns(rule, statedRules[rule.index] as RuleInput),
      ...aboutConditions(rule),
      ...aboutKey(rule),
      ...(rule === overfilling ? [OVERFULL_ADDRESS] : []),
    ].map(([field, cause]) => `RULES[${rule.index}].${field}: ${cause}`),
  );
}

function* aboutPatterns({ action }: Rule, stated: RuleInput): Iterable<Doubt> {
  for (const field of ["host", "path", "exceptPath"] as const) {
    for (const pattern of [stated[field] ?? []].flat()) {
      const meant = patternsMeantBy(pattern, field === "host" ? "." : "/");
      if (meant) {
        const cause = `${toToml([pattern])} looks like a regular expression or a list, but is read as plain text`;
        yield [field, `${cause}; write ${toToml(meant)}. To mean a sign itself, put a backslash before it`];
      }
      if (field === "path" && action !== "allow" && isOwnPath(pattern.trim()))
        yield [
          field,
          `no rule applies under ${OWN_PATH}, which Weir serves itself and guards with its tokens`,
        ];
    }
  }
}

/** A token may have a "|" in it, so a "|" is suspect only beside a star, or in a User-Agent. */
function looksLikeRegularExpression({ name, wanted }: Expectation): boolean {
  const signs = /^(\^|\.[*+]|\(\?i\))|^\/.+\/i$|\*\||\|\*/;
  return wanted.map(String).some((text) => signs.test(text) || (name === "user-agent" && text.includes("|")));
}

/** These doubts do not quote the condition's text, as it may be a secret. */
function* aboutConditions(rule: Rule): Iterable<Doubt> {
  const cause =
    'looks like a regular expression, but only * is special here; write a list, as in ["*curl*", "*wget*"]';
  const lists = { when: rule.when, unless: rule.unless };
  for (const [field, conditions = []] of Object.entries(lists)) {
    for (const place of ["header", "cookie", "query"] as const) {
      const doubted = conditions
        .flatMap((condition) => condition[place] ?? [])
        .filter(looksLikeRegularExpression);
      for (const { name } of doubted) yield [`${field}.${place}.${name}`, cause];
    }
  }
}

function* aboutKey(rule: Rule): Iterable<Doubt> {
  for (const label of isCounting(rule) ? rule.keySources.map(labelOf) : []) {
    if (label.includes(","))
      yield ["key", `"${label}" is read as one name; write ${toToml(label.split(","))}`];
  }
}

function mayCountUnderAddress({ keySources, onMissingKey }: CountingRule): boolean {
  if (keySources.length === 1 && keySources[0]?.kind === "ip") return true;
  return onMissingKey === "ip" && keySources.some(({ kind }) => !NEVER_MISSING.has(kind));
}
