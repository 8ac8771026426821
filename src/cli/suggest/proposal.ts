import type { Config } from "../../config/config.ts";
import type { PolicyInput } from "../../config/policy.ts";
import type { EndpointLimit } from "./limits.ts";
import { QUARTER_MINUTES } from "./survey.ts";

type PolicyFields = Exclude<PolicyInput, string>;

/** A policy and the rule that applies it, as they are written in a configuration. The two share a name. */
export type Proposal = ReturnType<typeof proposalsOf>[number];

/** Writes the limits down, under names that the project does not use yet. */
export function proposalsOf(site: PolicyFields, limits: EndpointLimit[], project: Config) {
  const taken = new Set([...project.policies.all, ...project.rules].map(({ name }) => name?.toLowerCase()));
  function propose(wanted: string, policy: PolicyFields, scope: { method?: string; path?: string } = {}) {
    let name = wanted;
    for (let number = 2; taken.has(name); number++) name = `${wanted}-${number}`;
    taken.add(name);
    return { name, policy, rule: { name, ...scope, policy: name } };
  }

  return [
    propose("site", { ...site, overdraft: 50 }),
    ...limits.map(({ endpoint, limit }) => {
      const [method, path = ""] = endpoint.split(/ (.*)/s);
      const policy = { algorithm: "sliding-window", limit, period: `${QUARTER_MINUTES}m` } as const;
      return propose(nameFor(path), policy, { method, path: patternFor(path) });
    }),
  ];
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
