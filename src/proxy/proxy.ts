import type { Config } from "../config/config.ts";
import type { Origin } from "../config/origin.ts";
import { BRAKE_POLICY } from "../controls/brake.ts";
import { decideUnder } from "../controls/decide.ts";
import type { LiveControls } from "../controls/live-controls.ts";
import type { Verdict } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import { drainBody } from "../http/body.ts";
import { addHeaders, rateLimitHeaders } from "../http/headers.ts";
import { failure, isNavigation, refusal } from "../http/refusal.ts";
import type { Context } from "../limiter/backend.ts";
import { keepSlotsOf } from "../limiter/granted-slots.ts";
import { decideInTurn } from "../limiter/in-turn.ts";
import { release } from "../limiter/release.ts";
import { decisionsOf, type Verdicts } from "../limiter/verdicts.ts";
import { logMissingAddress } from "../log.ts";
import type { Reporter } from "../monitor/reporter.ts";
import type { Source } from "../monitor/tally.ts";
import { countsBytes, needsSlot, refundsOf } from "../rules/checks.ts";
import { type Forwarding, type Plan, planFor, type TurningAway } from "../rules/plan.ts";
import { nameOrNumberOf } from "../rules/rule.ts";
import type { VerifyToken } from "../rules/tokens.ts";
import { adviceOf } from "./advice.ts";
import { addCors } from "./cors.ts";
import { forward } from "./forward.ts";
import { LiveRequest } from "./live-request.ts";
import { pace } from "./pace.ts";
import { translateResponse } from "./rewrite-host.ts";
import { releaseAtEnd } from "./slots.ts";
import { adviceForPage } from "./whole-wait.ts";

export interface ProxyParts extends Context {
  config: Config;
  origin: Origin;
  controls: LiveControls;
  reporter: Reporter;
  verifyToken?: VerifyToken;
}

export function proxy(request: Request, parts: ProxyParts): Promise<Response> {
  return planAndCarryOut(new LiveRequest(request), parts);
}

async function planAndCarryOut(live: LiveRequest, parts: ProxyParts): Promise<Response> {
  const { controls, backend, host, verifyToken } = parts;
  const draw = host.random();
  function planNow(): Promise<Plan> {
    const { inForce } = controls;
    return planFor(live, inForce.config, { controls: inForce, nowMs: host.now(), draw, verifyToken });
  }
  const decide = decideUnder(controls, backend);
  const plan = await planNow();
  if (!plan.client.address) logMissingAddress();

  const checks = checksOf(plan);
  const deciding = decide({
    checks,
    checksNow: () => planNow().then(checksOf),
    // The runtime makes a request's signal when it is first read, and only a request that is held needs it.
    ask: (needsGrants) =>
      checks?.length
        ? decideInTurn(parts, checks, { hold: live.request, needsGrants })
        : Promise.resolve(new Map()),
  });
  const response = carryOut(live, plan, deciding, parts);
  // The origin's answer decides whether an attempt is given back, so Weir waits for it even if the client leaves.
  // And a slot that is granted to a client who has left must be released.
  if (plan.outcome === "forward" && (checks?.some(({ provisional }) => provisional) || needsSlot(plan)))
    host.waitUntil(response.catch(() => {}));
  return response;
}

const checksOf = (plan: Plan) =>
  plan.outcome === "forward" ? plan.limits.map(({ check }) => check) : undefined;

function turnAway(request: Request, plan: TurningAway, { config, reporter }: ProxyParts): Promise<Response> {
  reporter.record([], { ...sourceOf(plan), isRejected: true });
  // Why it was denied is for the admin to know, through `explain`.
  const denial = plan.rule
    ? "This site does not accept this request."
    : "This address may not use this site.";
  const detail = plan.outcome === "deny" ? denial : plan.cause;
  return answerItself(request, failure(request, plan.status, detail, config.settings), config);
}

async function carryOut(
  live: LiveRequest,
  plan: Plan,
  deciding: Promise<Verdicts | undefined>,
  parts: ProxyParts,
): Promise<Response> {
  const { config, reporter, host } = parts;
  const { request } = live;
  let verdicts: Verdicts | undefined;
  try {
    verdicts = await deciding;
  } catch (error) {
    if (!(error instanceof WeirError)) throw error;
    return turnAway(
      request,
      { ...plan, outcome: "reject", status: error.status, cause: error.message },
      parts,
    );
  }
  if (!verdicts) return planAndCarryOut(live, parts);
  if (plan.outcome !== "forward") return turnAway(request, plan, parts);

  const decisions = decisionsOf(verdicts);
  reporter.record(decisions, sourceOf(plan));
  if (decisions.every(({ allowed }) => allowed))
    return (needsSlot(plan) ? passOnInSlots : passOn)(live, plan, verdicts, parts);
  const isBraked = decisions.some(({ allowed, policy }) => !allowed && policy === BRAKE_POLICY);
  const advice = isNavigation(request)
    ? await adviceForPage(plan.limits, verdicts, parts)
    : adviceOf(plan.limits, verdicts, host.now());
  const response = refusal(request, advice, config.settings, isBraked ? 503 : undefined);
  return answerItself(request, response, config);
}

async function passOnInSlots(
  live: LiveRequest,
  plan: Forwarding,
  verdicts: Verdicts,
  parts: ProxyParts,
): Promise<Response> {
  const releaseSlots = keepSlotsOf(verdicts, parts);
  try {
    return await releaseAtEnd(await passOn(live, plan, verdicts, parts), releaseSlots, live.request);
  } catch (error) {
    await releaseSlots();
    throw error;
  }
}

async function passOn(
  live: LiveRequest,
  plan: Forwarding,
  verdicts: Verdicts,
  parts: ProxyParts,
): Promise<Response> {
  const { config, origin, backend, host, reporter } = parts;
  const { request } = live;
  const { settings } = config;
  const { answer, kind, latencyMs } = await forward(live, plan, origin, config);
  if (kind) reporter.recordResponse(kind, latencyMs);

  const isOwn = answer instanceof WeirError;
  const response = isOwn
    ? failure(request, answer.status, answer.message, settings)
    : relay(answer, request, plan, verdicts, parts);

  const attempts = plan.limits.filter(({ check }) => check.provisional);
  if (attempts.length > 0) {
    // A success may be described as the origin sent it, or as the browser saw it after `rewriteHost`.
    const refunds = refundsOf(attempts, isOwn ? [response] : [answer, response]);
    for (const [check, refund] of refunds)
      if (refund !== "keep" && verdicts.get(check)?.ticket) reporter.recordGivenBack(check.policy);
    // This is awaited, so that the client's next request finds its permit back.
    await release(backend, verdicts, (check) => refunds.get(check));
  }

  addHeaders(
    response.headers,
    rateLimitHeaders(adviceOf(plan.limits, verdicts, host.now()), settings.headers),
  );
  if (isOwn) return answerItself(request, response, config);
  if (verdicts.size > 0) addCors(response.headers, request, settings.corsOrigins, "origin");
  return response;
}

/** The origin's answer as the client gets it: paced, under the public name, and open to more headers. */
function relay(
  answer: Response,
  request: Request,
  plan: Forwarding,
  verdicts: Verdicts,
  parts: ProxyParts,
): Response {
  const { rewrittenUrl } = parts.config;
  const paced = plan.limits.filter(countsBytes);
  const admissions = paced.map(({ check }) => [check, verdicts.get(check) as Verdict] as const);
  const response =
    paced.length > 0
      ? pace(answer, new Map(admissions), parts, request.signal)
      : new Response(answer.body, answer);
  if (rewrittenUrl) translateResponse(response.headers, plan.url, rewrittenUrl);
  return response;
}

function sourceOf({ client, rule, matches }: Plan): Source {
  const rules = matches.map((match) => nameOrNumberOf(match.rule));
  if (rule) rules.push(nameOrNumberOf(rule));
  // A rule matches once for each of its keys, and counts the request once.
  return { address: client.group, rules: rules.length > 1 ? [...new Set(rules)] : rules };
}

async function answerItself(request: Request, response: Response, { settings }: Config): Promise<Response> {
  addCors(response.headers, request, settings.corsOrigins, "weir");
  await drainBody(request);
  return response;
}
