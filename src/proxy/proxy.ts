import type { Config } from "../config/config.ts";
import type { Origin } from "../config/origin.ts";
import { BRAKE_POLICY } from "../controls/brake.ts";
import { decideInForce } from "../controls/decide.ts";
import type { LiveControls } from "../controls/live-controls.ts";
import type { BucketDecision, Check } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import { drainBody } from "../http/body.ts";
import { addHeaders, rateLimitHeaders } from "../http/headers.ts";
import { type Advice, failure, isNavigation, refusal } from "../http/refusal.ts";
import type { Context } from "../limiter/backend.ts";
import { Grants } from "../limiter/grants.ts";
import { byKey, type DecisionsByCheck } from "../limiter/verdicts.ts";
import { logMissingAddress } from "../log.ts";
import type { Reporter } from "../monitor/reporter.ts";
import type { Source } from "../monitor/tally.ts";
import { holdsUntilAnswered, isAttempt } from "../rules/attempts.ts";
import { countsBytes, needsSlot, refundsOf } from "../rules/checks.ts";
import { type Forwarding, type Route, routeOf, type TurningAway } from "../rules/route.ts";
import { nameOrNumberOf } from "../rules/rule.ts";
import type { VerifyToken } from "../rules/tokens.ts";
import { adviceOf } from "./advice.ts";
import { addCors } from "./cors.ts";
import { type Forwarded, forward } from "./forward.ts";
import { LiveRequest } from "./live-request.ts";
import { pace } from "./pace.ts";
import { translateResponse } from "./rewrite-host.ts";
import { endWithOrigin } from "./slots.ts";
import { adviceForPage } from "./whole-wait.ts";

export interface ProxyParts extends Context {
  config: Config;
  origin: Origin;
  controls: LiveControls;
  reporter: Reporter;
  verifyToken?: VerifyToken;
}

/** Routes a request, decides it, and then forwards it or answers it here. */
export async function proxy(request: Request, parts: ProxyParts): Promise<Response> {
  const { config, reporter, host } = parts;
  const live = new LiveRequest(request);
  const [plan, grants] = await admit(live, parts);
  if (!plan.client.address) logMissingAddress();
  reporter.record(grants.decisions, sourceOf(plan));

  if (!grants.isGranted) return answerItself(request, await refuse(request, plan, grants, parts), config);
  if (plan.outcome !== "forward") return answerItself(request, turnAway(request, plan, config), config);
  if (!holdsUntilAnswered(plan)) return passOn(live, plan, grants, parts);

  grants.keepSlots(request.signal);
  const response = passOn(live, plan, grants, parts);
  // The origin works on, and judges an attempt, whether or not the client stays.
  host.waitUntil(response.catch(() => grants.end()));
  return response;
}

async function admit(live: LiveRequest, parts: ProxyParts): Promise<[Route, Grants]> {
  const { controls, backend, host, verifyToken } = parts;
  const draw = host.random();
  const isRefused = (checks: Check[]) => [...byKey(checks)].some((group) => backend.recall?.(...group));
  let plan: Route | undefined;
  async function routeNow() {
    const { inForce } = controls;
    const moment = { controls: inForce, nowMs: host.now(), draw, verifyToken, isRefused };
    plan = await routeOf(live, inForce.config, moment);
    return { plan, checks: plan.limits.map(({ check }) => check), isTurnedAway: plan.outcome !== "forward" };
  }
  try {
    // The runtime makes a request's signal when it is first read, and only a request that is held needs it.
    const [route, grants] = await decideInForce(controls, parts, routeNow, { hold: live.request });
    return [route.plan, grants];
  } catch (error) {
    if (!plan || !(error instanceof WeirError)) throw error;
    return [
      { ...plan, outcome: "reject", status: error.status, cause: error.message },
      new Grants(parts, []),
    ];
  }
}

async function refuse(
  request: Request,
  { limits }: Route,
  grants: Grants,
  parts: ProxyParts,
): Promise<Response> {
  const { byCheck } = grants;
  const advice = isNavigation(request)
    ? await adviceForPage(limits, byCheck, parts)
    : adviceOf(limits, byCheck, parts.host.now());
  return refusal(request, advice, parts.config.settings, isBraked(advice) ? 503 : undefined);
}

const isBraked = ({ decisions }: Advice) =>
  decisions.some(({ allowed, policy }) => !allowed && policy === BRAKE_POLICY);

function turnAway(request: Request, plan: TurningAway, { settings }: Config): Response {
  // Why it was denied is for the admin to know, through `explain`.
  const denial = plan.rule
    ? "This site does not accept this request."
    : "This address may not use this site.";
  return failure(request, plan.status, plan.outcome === "deny" ? denial : plan.cause, settings);
}

async function passOn(
  live: LiveRequest,
  plan: Forwarding,
  grants: Grants,
  parts: ProxyParts,
): Promise<Response> {
  const { config, origin, host, reporter } = parts;
  const { request } = live;
  const { settings } = config;
  const { byCheck } = grants;
  // The origin is not late while the client is still uploading, so its call counts from when it has been asked.
  let recordOutcome: ReturnType<Reporter["recordCall"]> | undefined;
  const recordCall = () => (recordOutcome ??= reporter.recordCall());
  const forwarded = await forward(live, plan, origin, config, recordCall);
  if (forwarded.kind) recordCall()(forwarded);

  const { answer } = forwarded;
  const isOwn = answer instanceof WeirError;
  const response = isOwn
    ? failure(request, answer.status, answer.message, settings)
    : relay(answer, request, plan, byCheck, parts);
  // A success may be described as the origin sent it, or as the browser saw it after `rewriteHost`.
  if (plan.limits.some(isAttempt))
    await judgeAttempts(plan, grants, isOwn ? [response] : [answer, response], forwarded, reporter);

  addHeaders(
    response.headers,
    rateLimitHeaders(adviceOf(plan.limits, byCheck, host.now()), settings.headers),
  );
  if (!isOwn && byCheck.size > 0) addCors(response.headers, request, settings.corsOrigins, "origin");
  const ending = needsSlot(plan) ? await endWithOrigin(response, forwarded, request, plan, grants) : response;
  return isOwn ? answerItself(request, ending, config) : ending;
}

/** Await this, so that the client's next request finds its permit back. */
function judgeAttempts(
  { limits }: Route,
  grants: Grants,
  views: Response[],
  { isUploadBrokenOff }: Forwarded,
  reporter: Reporter,
): Promise<void> {
  const refunds = refundsOf(limits.filter(isAttempt), views);
  for (const [check, refund] of refunds) {
    if (isUploadBrokenOff) refunds.set(check, "keep");
    else if (refund !== "keep" && grants.byCheck.get(check)?.grant) reporter.recordGivenBack(check.policy);
  }
  return grants.settle((check) => refunds.get(check));
}

/** The origin's answer as the client gets it: paced, under the public name, and open to more headers. */
function relay(
  answer: Response,
  request: Request,
  plan: Forwarding,
  byCheck: DecisionsByCheck,
  parts: ProxyParts,
): Response {
  const { rewrittenUrl } = parts.config;
  const paced = plan.limits.filter(countsBytes);
  const admissions = paced.map(({ check }) => [check, byCheck.get(check) as BucketDecision] as const);
  const response =
    paced.length > 0
      ? pace(answer, new Map(admissions), parts, request.signal)
      : new Response(answer.body, answer);
  if (rewrittenUrl) translateResponse(response.headers, plan.url, rewrittenUrl);
  return response;
}

function sourceOf(plan: Route): Source {
  const { client, rule, matches } = plan;
  const rules = matches.map((match) => nameOrNumberOf(match.rule));
  if (rule) rules.push(nameOrNumberOf(rule));
  // A rule matches once for each of its keys, and counts the request once.
  return {
    address: client.group,
    rules: rules.length > 1 ? [...new Set(rules)] : rules,
    turnedAway: plan.outcome === "forward" ? undefined : causeOf(plan),
  };
}

function causeOf({ outcome, isBanned, rule, status }: TurningAway): Source["turnedAway"] {
  const named = rule && nameOrNumberOf(rule);
  if (outcome === "reject") return { reason: "rejected", rule: named, status };
  return { reason: isBanned ? "banned" : "denied", rule: named };
}

async function answerItself(request: Request, response: Response, { settings }: Config): Promise<Response> {
  addCors(response.headers, request, settings.corsOrigins, "weir");
  await drainBody(request);
  return response;
}
