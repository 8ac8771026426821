import type * as v from "valibot";
import type { Config } from "../config/config.ts";
import { bodyTooLarge } from "../error.ts";
import type { ExplainAnswer, explainRequest } from "../operations/explain.ts";
import { isOwnPath, OWN_PATH } from "../paths.ts";
import type { Limit, PlannedLimit } from "../rules/checks.ts";
import { labelOf } from "../rules/key-sources.ts";
import { missingSourcesOf } from "../rules/keys.ts";
import { matchRule } from "../rules/match.ts";
import { type Moment, type Plan, planFor, type Site } from "../rules/plan.ts";
import { isCounting, type Rule } from "../rules/rule.ts";
import type { VerifyToken } from "../rules/tokens.ts";
import { type RequestFacts, Visit } from "../rules/visit.ts";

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
  const { outcome, cause, rule } = plan;
  const isCounted = outcome === "forward" ? !cause : outcome === "reject" && rule !== undefined;
  const { maxBodyBytes } = config.settings;
  const visit = new Visit(facts, new URL(facts.url), plan.client, maxBodyBytes, verifyToken);
  const missing = isCounted ? await findMissing(config.rules, visit) : [];
  const counting = await planPastFaults(plan, facts, config, { ...moment, verifyToken });
  return {
    outcome,
    cause,
    status: outcome === "forward" ? undefined : plan.status,
    rule: rule?.index,
    name: rule?.name,
    matches: matchesIn(counting),
    builtIn: limitsIn(plan)
      .filter(({ rules }) => rules.length === 0)
      .map(stateLimit),
    ...(missing.length > 0 && { missing }),
    ...(tokenFaults.length > 0 && { tokenFaults }),
  };
}

/** The proxy stops at the first rule that cannot read its key. An admin wants to see the later rules too. */
async function planPastFaults(plan: Plan, facts: RequestFacts, site: Site, moment: Moment): Promise<Plan> {
  if (plan.outcome !== "reject" || !plan.rule) return plan;
  const rest = { ...site, rules: site.rules.filter((rule) => rule !== plan.rule) };
  return planPastFaults(await planFor(facts, rest, moment), facts, rest, moment);
}

async function findMissing(rules: Rule[], visit: Visit): Promise<NonNullable<ExplainAnswer["missing"]>> {
  const missing = [];
  for (const rule of rules.filter(isCounting)) {
    const params = matchRule(rule, visit);
    const sources = params ? (await missingSourcesOf(rule, visit, params)).map(labelOf) : [];
    if (sources.length === 0) continue;
    const { index, name, policies, onMissingKey } = rule;
    missing.push({
      rule: index,
      name,
      policies: policies.map((policy) => policy.name),
      sources,
      onMissingKey,
    });
  }
  return missing;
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

const limitsIn = (plan: Plan) => (plan.outcome === "forward" ? plan.limits : []);

function matchesIn(plan: Plan): ExplainAnswer["matches"] {
  return plan.matches.flatMap(({ rule: { index, name, policies, shards, cost }, key }) =>
    policies.map((policy) => {
      const limit = { policy, key, shards };
      return { rule: index, name, ...stateLimit(limit), ...statePlan(limit, limitsIn(plan)), cost };
    }),
  );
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
