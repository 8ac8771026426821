import { isOwnPath, OWN_PATH } from "../paths.ts";
import type { Expectation } from "../rules/expectations.ts";
import { labelOf } from "../rules/key-sources.ts";
import { type CountingRule, isCounting, type Rule } from "../rules/rule.ts";
import { type Findings, findingsIn, firstToOverfillKey, OVERFULL } from "./coherence.ts";
import { patternsMeantBy, toToml } from "./meant-patterns.ts";
import { needsMonitor } from "./overload.ts";
import type { RuleInput } from "./rule.ts";
import type { Settings } from "./settings.ts";

/*
 * Some rules are valid, but would never do what was meant. That is no error, since a deployed Worker must go on
 * serving. It stops `npm start` and `npm run deploy` instead.
 */

/** Too many policies on the key source "ip" itself are an error. This doubt covers rules that only fall back to it. */
const OVERFULL_ADDRESS =
  'can put more on the key source "ip", since a request that lacks its key is counted under its address; set onMissingKey to "skip" or "reject"';

export const IDLE_PRIORITY = "has no effect while SETTINGS.overload is off; set overload = true there";

/** Returns the doubts, each of which names its field. `statedRules` are the same rules as they were written. */
export function doubtsAbout(
  rules: Rule[],
  statedRules: RuleInput[],
  { overload, monitor }: Settings,
): string[] {
  const overfilling = firstToOverfillKey(rules.filter(isCounting).filter(mayCountUnderAddress), () => "ip");
  const doubts = findingsIn(rules, function* (rule): Findings {
    yield* aboutPatterns(rule, statedRules[rule.index] as RuleInput);
    yield* aboutConditions(rule);
    for (const label of isCounting(rule) ? rule.keySources.map(labelOf) : [])
      if (label.includes(","))
        yield ["key", `"${label}" is read as one name; write ${toToml(label.split(","))}`];
    if (rule === overfilling) yield ["policy", `${OVERFULL} ${OVERFULL_ADDRESS}`];
    if (isCounting(rule) && rule.priority && !overload) yield ["priority", IDLE_PRIORITY];
  });
  return overload && !monitor ? [...doubts, needsMonitor("remove monitor = false")] : doubts;
}

function* aboutPatterns({ action }: Rule, stated: RuleInput): Findings {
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
function* aboutConditions({ when, unless }: Rule): Findings {
  const cause =
    'looks like a regular expression, but only * is special here; write a list, as in ["*curl*", "*wget*"]';
  for (const [field, conditions = []] of Object.entries({ when, unless })) {
    for (const place of ["header", "cookie", "query", "body"] as const) {
      const all = conditions.flatMap((condition) => condition[place] ?? []);
      for (const { name } of all.filter(looksLikeRegularExpression))
        yield [`${field}.${place}.${name}`, cause];
    }
  }
}

/** Every request has a value for "ip", "global" and "path". */
function mayCountUnderAddress({ keySources, onMissingKey }: CountingRule): boolean {
  if (keySources.length === 1 && keySources[0]?.kind === "ip") return true;
  return onMissingKey === "ip" && keySources.some(({ kind }) => !["ip", "global", "path"].includes(kind));
}
