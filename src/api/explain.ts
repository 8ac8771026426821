import type * as v from "valibot";
import type { Config } from "../config/config.ts";
import { bodyTooLarge } from "../error.ts";
import type { ExplainAnswer, explainRequest } from "../operations/explain.ts";
import { isOwnPath, OWN_PATH } from "../paths.ts";
import type { Limit, PlannedLimit } from "../rules/checks.ts";
import { type Moment, type Plan, planFor } from "../rules/plan.ts";
import type { VerifyToken } from "../rules/tokens.ts";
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
  const { verifyToken, ...moment } = await readMoment();
  const tokenFaults: string[] = [];
  const verifyAndNote: VerifyToken | undefined =
    verifyToken &&
    (async (text) => {
      const token = await verifyToken(text);
      if (token.fault) tokenFaults.push(token.fault);
      return token;
    });
  const plan = await planFor(facts, config, { ...moment, verifyToken: verifyAndNote });
  return { ...answerOf(plan), ...(tokenFaults.length > 0 && { tokenFaults }) };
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
  const limits = outcome === "forward" ? plan.limits : [];
  const matches = plan.matches.flatMap(({ rule: { index, name, policies, shards, cost }, key }) =>
    policies.map((policy) => {
      const limit = { policy, key, shards };
      return { rule: index, name, ...stateLimit(limit), ...statePlan(limit, limits), cost };
    }),
  );
  const builtIn = limits.filter(({ rules }) => rules.length === 0);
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

/** Reads the plan from the check that would be sent, as rules that share a bucket also share its plan. */
function statePlan({ policy, key }: Limit, limits: PlannedLimit[]): { plan?: string } {
  const plan = limits.find((limit) => limit.policy === policy && limit.key === key)?.check.plan;
  return policy.plans?.some((rate) => rate.plan === plan) ? { plan } : {};
}

const stateLimit = ({ policy, key, shards }: Limit) => ({
  policy: policy.name,
  key,
  ...(shards > 1 && { shards }),
});
