import type * as v from "valibot";
import type { LiveControls } from "../controls/live-controls.ts";
import { bodyTooLarge } from "../error.ts";
import { statusOf } from "../http/refusal.ts";
import type { Context } from "../limiter/backend.ts";
import { join } from "../limiter/decision.ts";
import { Grants } from "../limiter/grants.ts";
import type { ExplainAnswer, explainRequest } from "../operations/explain.ts";
import type { Gate } from "../overload/gate.ts";
import { passIn } from "../overload/pass.ts";
import { type Position, TURNED_AWAY } from "../overload/turn.ts";
import { isOwnPath, OWN_PATH } from "../paths.ts";
import type { Limit, RouteLimit } from "../rules/checks.ts";
import { labelOf } from "../rules/key-sources.ts";
import { missingSourcesOf } from "../rules/keys.ts";
import { matchRule } from "../rules/match.ts";
import type { ParsedRequest, RequestFacts } from "../rules/request.ts";
import { type Forwarding, type Route, routeOf } from "../rules/route.ts";
import { isCounting, nameOrNumberOf, type Rule } from "../rules/rule.ts";
import type { VerifyToken } from "../rules/tokens.ts";

type Imagined = v.InferOutput<typeof explainRequest>;

/** Returns the proxy's own route for an imagined request, and what its limits would say now. Nothing is sent or spent. */
export async function explain(
  request: Imagined,
  parts: Context & { controls: LiveControls; verifyToken?: VerifyToken },
): Promise<ExplainAnswer> {
  const facts = factsOf(request);
  if (isOwnPath(new URL(facts.url).pathname)) {
    const cause = `paths under ${OWN_PATH} are Weir's own, and are never counted or forwarded`;
    return { outcome: "reject", cause, matches: [], builtIn: [] };
  }
  const { verifyToken } = parts;
  const { gate } = parts.controls;
  const controls = await parts.controls.refresh();
  const { config } = controls;
  const tokenFaults: string[] = [];
  const verifyAndNote: VerifyToken | undefined =
    verifyToken &&
    (async (text) => {
      const token = await verifyToken(text);
      if (token.fault) tokenFaults.push(token.fault);
      return token;
    });
  const route = await routeOf(facts, config, { controls, shardPick: 0, verifyToken: verifyAndNote });
  const { outcome, cause, rule } = route;
  const missing = route.request ? await findMissing(config.rules, route.request) : [];
  return {
    outcome,
    cause,
    status: outcome === "forward" ? undefined : route.status,
    rule: rule?.index,
    name: rule?.name,
    matches: matchesIn(route),
    builtIn: route.limits.filter(({ rules }) => rules.length === 0).map(stateLimit),
    ...(missing.length > 0 && { missing }),
    ...(tokenFaults.length > 0 && { tokenFaults }),
    ...(await findRefusals(parts, route)),
    // The gate comes before the limits, so its outcome takes the place of theirs.
    ...(gate && route.outcome === "forward" && (await findRank(gate, route, facts))),
  };
}

async function findRank(gate: Gate, route: Forwarding, facts: RequestFacts) {
  const { rank, by, behind } = await gate.preview(route, facts);
  return {
    rank,
    rankCause: causeOfRank(by, route, facts),
    behindCutoff: behind !== undefined,
    ...(behind?.isTurnedAway && TURNED_AWAY),
  };
}

const RANKED_AS = {
  heavy: "its address asks far more than the others",
  token: "it has a verified token",
  pass: "it has a pass",
  preflight: "it is a preflight, which may be a regular's",
};

function causeOfRank(by: Position["by"], { cause, rankedBy }: Forwarding, { headers }: RequestFacts): string {
  if (by === "allow") return `${cause}, so it is never turned away`;
  if (by === "priority")
    return `rule ${JSON.stringify(rankedBy && nameOrNumberOf(rankedBy))} gives it that priority`;
  if (by) return RANKED_AS[by];
  return passIn(headers.get("Cookie"))
    ? "its pass has expired, or was not issued to this address"
    : "it has no pass and no verified token";
}

/** Every key is asked, since an admin who lifts one refusal wants to know of the next. */
async function findRefusals(context: Context, { checks }: Route) {
  const nowMs = context.host.now();
  const joint = join((await new Grants(context, checks).peek()).decisions);
  const refusals = joint.decisions.flatMap(({ allowed, policy, key, reason, retryAfterMs }) =>
    allowed || !reason
      ? []
      : { policy, key, reason, endsAtMs: retryAfterMs === null ? null : nowMs + retryAfterMs },
  );
  const [first] = refusals;
  if (!first) return undefined;
  const cause = `the policy ${first.policy} would refuse the key ${first.key} now`;
  return { outcome: "refuse" as const, status: statusOf(joint), cause, refusals };
}

async function findMissing(
  rules: Rule[],
  request: ParsedRequest,
): Promise<NonNullable<ExplainAnswer["missing"]>> {
  const missing = [];
  for (const rule of rules.filter(isCounting)) {
    const params = matchRule(rule, request);
    const sources = params ? (await missingSourcesOf(rule, request, params)).map(labelOf) : [];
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

function matchesIn(route: Route): ExplainAnswer["matches"] {
  return route.matches.flatMap(({ rule: { index, name, policies, shards, cost, costHeader }, key }) =>
    policies.map((policy) => {
      const limit = { policy, key, shards };
      const check = checkOf(limit, route.limits);
      const settle = costHeader && check?.isEstimate ? { settle: `header:${costHeader}` } : {};
      return { rule: index, name, ...stateLimit(limit), ...statePlan(limit, check), cost, ...settle };
    }),
  );
}

const checkOf = ({ policy, key }: Limit, limits: RouteLimit[]) =>
  limits.find((limit) => limit.policy === policy && limit.key === key)?.check;

/** Reads the plan from the check that would be sent, as rules that share a bucket also share its plan. */
function statePlan({ policy }: Limit, check?: RouteLimit["check"]): { plan?: string } {
  const plan = check?.plan;
  return policy.plans?.some((rate) => rate.plan === plan) ? { plan } : {};
}

const stateLimit = ({ policy, key, shards }: Limit) => ({
  policy: policy.name,
  key,
  ...(shards > 1 && { shards }),
});
