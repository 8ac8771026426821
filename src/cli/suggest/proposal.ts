import type { Config } from "../../config/config.ts";
import type { PolicyInput } from "../../config/policy.ts";
import type { RuleInput } from "../../config/rule.ts";
import { groupBy } from "../../group-by.ts";
import type { EndpointLimit } from "./limits.ts";
import type { Kind } from "./pages.ts";
import { QUARTER_MINUTES } from "./survey.ts";

type PolicyFields = Exclude<PolicyInput, string>;

/** A rule and its policy, as they are written in a configuration. The two share a name. */
export interface Proposal {
  name: string;
  purpose: string;
  /** A rule that gives a priority has none. */
  policy?: PolicyFields;
  rule: RuleInput;
}

/** Whoever is logged in, to any application, sends one of these. A crawler that starts afresh each time has neither. */
const LOGGED_IN = ["cookie", "authorization"].map((name) => ({ header: { [name]: true } }));

/** Writes the findings down, under names that the project does not use yet. */
export function proposalsOf(site: PolicyFields, limits: EndpointLimit[], crawled: Kind[], project: Config) {
  const taken = new Set([...project.policies.all, ...project.rules].map(({ name }) => name?.toLowerCase()));
  function propose(wanted: string, purpose: string, scope: RuleInput, policy?: PolicyFields): Proposal {
    let name = wanted;
    for (let number = 2; taken.has(name); number++) name = `${wanted}-${number}`;
    taken.add(name);
    return { name, purpose, policy, rule: { name, ...scope, ...(policy && { policy: name }) } };
  }

  return [
    propose(
      "site",
      "The whole site, with room for twice what ordinary visitors did.",
      {},
      { ...site, overdraft: 50 },
    ),
    ...limits.map(({ method, path, parameter, label, limit }) => {
      const when = parameter && { when: { query: Object.fromEntries([parameter.split("=")]) } };
      return propose(
        parameter ? "login" : nameFor(path),
        `A few addresses hammer ${label}.`,
        { method, path: patternFor(path), ...when },
        { algorithm: "sliding-window", limit, period: `${QUARTER_MINUTES}m` },
      );
    }),
    ...scopesOf(crawled).map((scope) =>
      propose("crawled", "A crawler that is spread over many addresses walks these pages.", {
        method: "GET",
        ...scope,
        unless: LOGGED_IN,
        priority: "last",
      }),
    ),
  ];
}

/** A rule's `path` and its `when` must both hold, so kinds of path and kinds of query get a rule each. */
function scopesOf(kinds: Kind[]): RuleInput[] {
  const path = kinds
    .filter((kind) => "word" in kind)
    .map(({ depth, word }) => `${["", ..."abcdef"].slice(0, depth + 1).join("/:")}/${patternFor(word)}/*`);
  const inQuery = kinds.filter((kind) => "name" in kind);
  const when = [...groupBy(inQuery, ({ name }) => name)].map(([name, ofName]) => {
    const values = ofName.map(({ value }) => value);
    return { query: { [name]: values.includes(true) || values } };
  });
  return [...(path.length > 0 ? [{ path }] : []), ...(when.length > 0 ? [{ when }] : [])];
}

/** The last segment that starts with a letter, without its extension. */
function nameFor(path: string): string {
  const names = path.split("/").map((segment) => /^[a-z][\w-]{0,39}/.exec(segment)?.[0]);
  return names.findLast(Boolean) ?? (path === "/" ? "home" : "path");
}

/** A pattern reads an escape as the character itself, so no sign in a path can act as a wildcard or a parameter. */
function patternFor(path: string): string {
  return path.replace(/[^\p{L}\p{N}/._~-]/gu, (sign) =>
    Buffer.from(sign).toString("hex").toUpperCase().replace(/../g, "%$&"),
  );
}

export const varsOf = (proposals: Proposal[]) => ({
  POLICIES: Object.fromEntries(proposals.flatMap(({ name, policy }) => (policy ? [[name, policy]] : []))),
  RULES: proposals.map(({ rule }) => rule),
});
