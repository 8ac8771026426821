import type * as v from "valibot";
import { BRAKE_POLICY } from "../controls/brake.ts";
import type { InForce } from "../controls/live-controls.ts";
import { bodyTooLarge } from "../error.ts";
import { statusOf } from "../http/refusal.ts";
import { ask, type Backend } from "../limiter/backend.ts";
import { join } from "../limiter/decision.ts";
import { byKey, decisionsOf, note } from "../limiter/verdicts.ts";
import type { ExplainAnswer, explainRequest } from "../operations/explain.ts";
import { isOwnPath, OWN_PATH } from "../paths.ts";
import type { Limit, RouteCheck } from "../rules/checks.ts";
import { labelOf } from "../rules/key-sources.ts";
import { missingSourcesOf } from "../rules/keys.ts";
import { matchRule } from "../rules/match.ts";
import { type Moment, type Route, routeOf } from "../rules/route.ts";
import { isCounting, type Rule } from "../rules/rule.ts";
import type { VerifyToken } from "../rules/tokens.ts";
import type { RequestFacts, Visit } from "../rules/visit.ts";

type Imagined = v.InferOutput<typeof explainRequest>;

/** Returns the proxy's own plan for an imagined request, and what its limits would say now. Nothing is sent or spent. */
export async function explain(
  backend: Backend,
  request: Imagined,
  readMoment: () => Promise<Moment & { controls: InForce }>,
): Promise<ExplainAnswer> {
  const facts = factsOf(request);
  if (isOwnPath(new URL(facts.url).pathname)) {
    const cause = `paths under ${OWN_PATH} are Weir's own, and are never counted or forwarded`;
    return { outcome: "reject", cause, matches: [], builtIn: [] };
  }
  const { verifyToken, ...moment } = await readMoment();
  const { config } = moment.controls;
  const tokenFaults: string[] = [];
  const verifyAndNote: VerifyToken | undefined =
    verifyToken &&
    (async (text) => {
      const token = await verifyToken(text);
      if (token.fault) tokenFaults.push(token.fault);
      return token;
    });
  const plan = await routeOf(facts, config, { ...moment, verifyToken: verifyAndNote });
  const { outcome, cause, rule } = plan;
  const missing = plan.visit ? await findMissing(config.rules, plan.visit) : [];
  return {
    outcome,
    cause,
    status: outcome === "forward" ? undefined : plan.status,
    rule: rule?.index,
    name: rule?.name,
    matches: matchesIn(plan),
    builtIn: plan.limits.filter(({ rules }) => rules.length === 0).map(stateLimit),
    ...(missing.length > 0 && { missing }),
    ...(tokenFaults.length > 0 && { tokenFaults }),
    ...(await findRefusals(backend, plan.limits, moment.nowMs)),
  };
}

/** Every key is asked, since an admin who lifts one refusal wants to know of the next. */
async function findRefusals(backend: Backend, limits: RouteCheck[], nowMs: number) {
  const groups = Array.from(byKey(limits.map(({ check }) => check)), async ([key, checks]) => {
    const { decisions } = await ask(backend, key, { op: "check", checks, peek: true });
    return decisionsOf(note(new Map(), checks, decisions));
  });
  const joint = join((await Promise.all(groups)).flat());
  const refusals = joint.decisions.flatMap(({ allowed, policy, key, reason, retryAfterMs }) =>
    allowed || !reason
      ? []
      : { policy, key, reason, endsAtMs: retryAfterMs === null ? null : nowMs + retryAfterMs },
  );
  const [first] = refusals;
  if (!first) return undefined;
  const status = first.policy === BRAKE_POLICY ? 503 : statusOf(joint);
  const cause = `the policy ${first.policy} would refuse the key ${first.key} now`;
  return { outcome: "refuse" as const, status, cause, refusals };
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
    network: {
      country,
      asn,
      isVerifiedBot: Boolean(verifiedBot),
      botCategory: typeof verifiedBot === "string" ? verifiedBot : undefined,
    },
    hasBody: bytes.length > 0,
    async readBody(maxBytes, part) {
      if (!part && bytes.length > maxBytes) throw bodyTooLarge(maxBytes);
      return bytes.subarray(0, maxBytes);
    },
  };
}

function matchesIn(plan: Route): ExplainAnswer["matches"] {
  return plan.matches.flatMap(({ rule: { index, name, policies, shards, cost }, key }) =>
    policies.map((policy) => {
      const limit = { policy, key, shards };
      return { rule: index, name, ...stateLimit(limit), ...statePlan(limit, plan.limits), cost };
    }),
  );
}

/** Reads the plan from the check that would be sent, as rules that share a bucket also share its plan. */
function statePlan({ policy, key }: Limit, limits: RouteCheck[]): { plan?: string } {
  const plan = limits.find((limit) => limit.policy === policy && limit.key === key)?.check.plan;
  return policy.plans?.some((rate) => rate.plan === plan) ? { plan } : {};
}

const stateLimit = ({ policy, key, shards }: Limit) => ({
  policy: policy.name,
  key,
  ...(shards > 1 && { shards }),
});
