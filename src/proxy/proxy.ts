import { periodMsAt } from "../algorithms/algorithms.ts";
import type { Config } from "../config/config.ts";
import { BRAKE_POLICY } from "../controls/brake.ts";
import type { LiveControls } from "../controls/live-controls.ts";
import type { Check } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import { drainBody } from "../http/body.ts";
import { addHeaders, rateLimitHeaders } from "../http/headers.ts";
import { failure, isNavigation, originBusy, refusal } from "../http/refusal.ts";
import type { Context } from "../limiter/backend.ts";
import { isKnownToBeRefused } from "../limiter/decide.ts";
import { join } from "../limiter/decision.ts";
import { Grants } from "../limiter/grants.ts";
import { logMissingAddress, logOutage } from "../log.ts";
import type { Reporter } from "../monitor/reporter.ts";
import type { Source } from "../monitor/tally.ts";
import type { Decision, JointDecision } from "../operations/answers.ts";
import type { Gate } from "../overload/gate.ts";
import { TURNED_AWAY, type Turn, turnOf } from "../overload/turn.ts";
import { needsText, refundsOf, trueCostsOf } from "../rules/attempts.ts";
import {
  countsBytes,
  hasAttempt,
  hasEstimate,
  holdsUntilAnswered,
  needsSlot,
  type RouteLimit,
} from "../rules/checks.ts";
import { type Route, routeOf } from "../rules/route.ts";
import { nameOrNumberOf } from "../rules/rule.ts";
import type { VerifyToken } from "../rules/tokens.ts";
import { admit, isAdmitted } from "./admit.ts";
import { textOf } from "./answer-text.ts";
import { addCors } from "./cors.ts";
import { forward, type OriginCall } from "./forward.ts";
import { LiveRequest } from "./live-request.ts";
import { endWithOrigin } from "./slots.ts";
import { peekAtSpared } from "./whole-wait.ts";

/** What the proxy works with. An isolate puts these together once. */
export interface ProxyParts extends Context {
  config: Config;
  controls: LiveControls;
  reporter: Reporter;
  verifyToken?: VerifyToken;
}

/** One request, as it goes from phase to phase. */
export interface ProxyContext<Routed = Route> {
  parts: ProxyParts;
  live: LiveRequest;
  route: Routed;
  grants: Grants;
  /** This is there if the request's origin is under overload control. */
  gate?: Gate;
  /** So is this, for a request that the rules would forward. */
  turn?: Turn;
}

/**
 * The life of a proxied request:
 *
 *     route ── admit ─┬─ forward ─┬─ finish
 *                     └─ refuse ──┘
 */
export async function proxy(request: Request, parts: ProxyParts): Promise<Response> {
  const { config, controls, host, reporter } = parts;
  if (config.origins.length === 0)
    throw new WeirError(404, "No ORIGIN is configured, so Weir serves only its API.");
  const live = new LiveRequest(request);
  const shardPick = host.random();
  const { route, grants } = await admit(parts, () => routeNow(live, parts, shardPick), request);
  const gate = controls.gateOf(route.origin);
  const turn =
    (route as Screened).turn ?? (gate && route.outcome === "forward" ? turnOf(route, live) : undefined);
  const context = { parts, live, route, grants, gate, turn };
  if (turn && grants.isGranted) gate?.count(turn);
  reporter.record(grants.decisions, sourceOf(context));
  if (!route.visitor.address) logMissingAddress();

  if (!isAdmitted(context)) return finish(context, await refuse(context));

  if (needsSlot(route)) grants.renewSlots(request.signal);
  const finishing = forward(context).then((call) => finish(context, call.response, call));
  // The origin works on, and judges an attempt or states a cost, whether or not the visitor stays.
  if (holdsUntilAnswered(route)) host.waitUntil(finishing.catch(() => grants.end()));
  return finishing;
}

type Screened = Route & { turn?: Turn };

/** What the rules and the controls that are in force make of the request. */
function routeNow(live: LiveRequest, parts: ProxyParts, shardPick: number): Screened | Promise<Screened> {
  const { controls, verifyToken } = parts;
  const { inForce } = controls;
  const isRefused = (checks: Check[]) => isKnownToBeRefused(new Grants(parts, checks));
  const routing = routeOf(live, inForce.config, { controls: inForce, shardPick, verifyToken, isRefused });
  return controls.hasCutoff ? screened(routing, controls, live) : routing;
}

/** A request that the gate turns away loses its checks, so it spends no permits and calls no object. */
async function screened(
  routing: Route | Promise<Route>,
  controls: LiveControls,
  live: LiveRequest,
): Promise<Screened> {
  const route = await routing;
  const gate = controls.gateOf(route.origin);
  if (route.outcome !== "forward" || !gate?.cutoff) return route;
  const turn = await gate.screen(route, live);
  if (!turn.behind?.isTurnedAway) return Object.assign(route, { turn });
  return { ...route, ...TURNED_AWAY, limits: [], checks: [], turn };
}

/** The answer to a request that may not go ahead. A limit's refusal comes before anything else that is wrong with it. */
async function refuse(context: ProxyContext): Promise<Response> {
  const { parts, live, route, grants, gate, turn } = context;
  const { settings } = parts.config;
  if (gate && turn?.behind?.isTurnedAway)
    return originBusy(live.request, gate.retryAfterSeconds(turn), settings);
  if (route.outcome !== "forward" && grants.isGranted) {
    // Why it was denied is for the admin to know, through `explain`.
    const denial = route.rule
      ? "This site does not accept this request."
      : "This address may not use this site.";
    return failure(live.request, route.status, route.outcome === "deny" ? denial : route.cause, settings);
  }
  const spared = isNavigation(live.request) ? await peekAtSpared(grants) : undefined;
  const joint = jointDecisionOf(context, spared?.refusals);
  return refusal(live.request, joint, settings, spared?.mayBeLonger);
}

/** Every request that was decided leaves through here, forwarded or not. Whatever it still holds ends here too. */
async function finish(context: ProxyContext, response: Response, call?: OriginCall): Promise<Response> {
  const { parts, live, route, grants, gate, turn } = context;
  const { headers, corsOrigins } = parts.config.settings;
  const isOwn = !call?.answer;
  // This is awaited, so that the visitor's next request finds its permit back.
  if (call && (hasAttempt(route) || hasEstimate(route))) await correctCounts(context, call);
  // The pass is added only now, since a rule may take any Set-Cookie for a login that succeeded.
  const pass = turn && grants.isGranted && gate?.cookieFor(turn, call?.answer);
  if (pass) response.headers.append("Set-Cookie", pass);
  if (call) addHeaders(response.headers, rateLimitHeaders(jointDecisionOf(context), headers));
  if (corsOrigins.length > 0 && (isOwn || grants.byCheck.size > 0))
    addCors(response.headers, live.request, corsOrigins, isOwn ? "weir" : "origin");
  const ending = call && needsSlot(route) ? await endWithOrigin(context, call) : response;
  if (isOwn) await drainBody(live.request);
  return ending;
}

/** Gives back the attempts that do not count, and then settles the estimates, which the response does not wait for. */
async function correctCounts({ parts, route, grants }: ProxyContext, call: OriginCall): Promise<void> {
  const { response, answer = response, isUploadBrokenOff } = call;
  const { maxBodyBytes } = parts.config.settings;
  const text = needsText(route) ? await textOf(response, maxBodyBytes, parts.host) : undefined;
  // A success may be described as the origin sent it, or as the browser saw it after `rewriteHost`.
  const seen = isUploadBrokenOff ? [] : [answer, response];
  const views = seen.map(({ status, headers }) => ({ status, headers, text }));
  const refunds = refundsOf(route.limits, views);
  for (const [check, refund] of refunds)
    if (refund !== "keep" && grants.of(check).grant) parts.reporter.recordGivenBack(check.policy);
  await grants.settle((check) => refunds.get(check));
  if (!hasEstimate(route)) return;
  const costs = trueCostsOf(route.limits, views);
  parts.host.waitUntil(grants.settleEstimates(costs));
  // Otherwise a misspelt header would bill the estimate for ever, and nobody would know.
  for (const check of route.checks)
    if (check.isEstimate && answer.ok && !costs.has(check) && typeof refunds.get(check) !== "number")
      logOutage("settle-failed", "the origin sent no whole number in the rule's header", {
        policy: check.policy,
      });
}

/** What the visitor is told. Weir's own policies are named only when they refuse. */
function jointDecisionOf({ parts, route, grants }: ProxyContext, more: Decision[] = []): JointDecision {
  const told: Decision[] = [];
  for (const decision of [...grants.decisions, ...more]) {
    const isItsLimit = ({ check }: RouteLimit) =>
      check.key === decision.key && check.policy === decision.policy;
    const limit = route.limits.find(isItsLimit) as RouteLimit;
    const { policy, shards, rules } = limit;
    // Only the headers read this unit, and no decision that callers get has it.
    if (countsBytes(limit)) decision.unit = "content-bytes" as never;
    if (policy.name === BRAKE_POLICY) cutWaitAtBrakesEnd(decision, parts);
    // The one shard that was asked stands for all of them, so `remaining` is an estimate.
    const whole = shards > 1 && {
      limit: policy.rate.limit,
      periodMs: periodMsAt(policy.rate, parts.host.now()),
      remaining: decision.remaining * shards,
    };
    if (rules.length > 0 || decision.reason) told.push(whole ? { ...decision, ...whole } : decision);
  }
  return join(told);
}

/** The brake's object knows only the rate, and may name a wait that outlasts the brake. */
function cutWaitAtBrakesEnd(decision: Decision, { controls, host }: ProxyParts): void {
  const endsAtMs = controls.inForce.controls.brake?.endsAtMs;
  if (endsAtMs && decision.retryAfterMs)
    decision.retryAfterMs = Math.min(decision.retryAfterMs, Math.max(1, endsAtMs - host.now()));
}

/** What the monitor counts a request under. */
function sourceOf({ route, turn }: ProxyContext): Source {
  const rule = route.rule && nameOrNumberOf(route.rule);
  const rules = route.matches.map((match) => nameOrNumberOf(match.rule));
  if (rule !== undefined) rules.push(rule);
  // A rule matches once for each of its keys, and counts the request once.
  const source: Source = {
    address: route.visitor.group,
    origin: route.origin,
    rules: rules.length > 1 ? [...new Set(rules)] : rules,
  };
  if (turn?.behind?.isTurnedAway || turn?.behind?.isShadow) source.busy = turn.behind;
  else if (route.outcome === "reject") source.turnedAway = { reason: "rejected", rule, status: route.status };
  if (route.outcome === "deny") source.turnedAway = { reason: route.isBanned ? "banned" : "denied", rule };
  return source;
}
