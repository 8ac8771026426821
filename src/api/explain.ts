import type * as v from "valibot";
import type { Config } from "../config/config.ts";
import { bodyTooLarge } from "../error.ts";
import type { ExplainAnswer, explainRequest } from "../operations/explain.ts";
import { isOwnPath, OWN_PATH } from "../paths.ts";
import type { Limit } from "../rules/checks.ts";
import { type Moment, type Plan, planFor } from "../rules/plan.ts";
import type { RequestFacts } from "../rules/visit.ts";

type Imagined = v.InferOutput<typeof explainRequest>;

/** Returns the proxy's own plan for an imagined request. Nothing is sent or spent. */
export async function explain(
  config: Config,
  request: Imagined,
  readMoment: () => Promise<Moment>,
): Promise<ExplainAnswer> {
  const facts = factsOf(request);
  if (isOwnPath(new URL(facts.url).pathname)) {
    const cause = `paths under ${OWN_PATH} are Weir's own, and are never counted or forwarded`;
    return { outcome: "reject", cause, matches: [], builtIn: [] };
  }
  return answerOf(await planFor(facts, config, await readMoment()));
}

function factsOf(request: Imagined): RequestFacts {
  const { url, method, headers, body = "", ip, country, asn, verifiedBot } = request;
  if (ip) headers.set("CF-Connecting-IP", ip);
  const bytes = new TextEncoder().encode(typeof body === "string" ? body : JSON.stringify(body));
  return {
    url,
    method,
    headers,
    network: { country, asn, isVerifiedBot: verifiedBot },
    hasBody: bytes.length > 0,
    async readBody(maxBytes) {
      if (bytes.length > maxBytes) throw bodyTooLarge(maxBytes);
      return bytes;
    },
  };
}

function answerOf(plan: Plan): ExplainAnswer {
  const { outcome, cause, rule } = plan;
  const matches = plan.matches.flatMap(({ rule: { index, name, policies, shards, cost }, key }) =>
    policies.map((policy) => ({ rule: index, name, ...stateLimit({ policy, key, shards }), cost })),
  );
  const builtIn = outcome === "forward" ? plan.limits.filter(({ rules }) => rules.length === 0) : [];
  return {
    outcome,
    cause,
    status: outcome === "forward" ? undefined : plan.status,
    rule: rule?.index,
    name: rule?.name,
    matches,
    builtIn: builtIn.map(stateLimit),
  };
}

const stateLimit = ({ policy, key, shards }: Limit) => ({
  policy: policy.name,
  key,
  ...(shards > 1 && { shards }),
});
