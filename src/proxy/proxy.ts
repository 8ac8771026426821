import { waitUntil } from "cloudflare:workers";
import type { Config } from "../config/config.ts";
import type { Origin } from "../config/origin.ts";
import { WeirError } from "../error.ts";
import { drainBody } from "../http/body.ts";
import { addHeaders, rateLimitHeaders } from "../http/headers.ts";
import { failure, refusal } from "../http/refusal.ts";
import { decideInTurn, releaseAll } from "../limiter/all-or-nothing.ts";
import { isGranted, type Ruling } from "../limiter/check.ts";
import type { Decider } from "../limiter/decider.ts";
import { logMissingAddress } from "../log.ts";
import { BRAKE_POLICY } from "../monitor/brake.ts";
import type { Reporter } from "../monitor/reporter.ts";
import type { Source } from "../monitor/tally.ts";
import { type Charge, refundOf } from "../rules/charges.ts";
import { type Forwarding, type Plan, planFor, type TurningAway } from "../rules/plan.ts";
import { isPaced, nameOrNumberOf } from "../rules/rule.ts";
import { adviceOf } from "./advice.ts";
import { addCors } from "./cors.ts";
import { forward } from "./forward.ts";
import { LiveRequest } from "./live-request.ts";
import { pace } from "./pace.ts";
import { translateResponse } from "./rewrite-host.ts";

export interface ProxyParts {
  config: Config;
  origin: Origin;
  decider: Decider;
  reporter: Reporter;
}

/** Makes a plan for a request, and carries it out. */
export async function proxy(request: Request, parts: ProxyParts): Promise<Response> {
  const { config, reporter } = parts;
  const live = new LiveRequest(request);
  const moment = { controls: reporter.controls(), nowMs: Date.now(), draw: Math.random() };
  const plan = await planFor(live, config, moment);
  if (!plan.client.address) logMissingAddress();
  if (plan.outcome !== "forward") return turnAway(request, plan, parts);

  const response = countAndPassOn(live, plan, parts);
  // An attempt is given back by the origin's answer, so Weir stays to hear it even if the client leaves.
  if (plan.charges.some(({ provisional }) => provisional)) waitUntil(response.catch(() => {}));
  return response;
}

function turnAway(request: Request, plan: TurningAway, { config, reporter }: ProxyParts): Promise<Response> {
  reporter.record([], { ...sourceOf(plan), isRejected: true });
  // Why it was denied is for the admin to know, through `explain`.
  const denial = plan.rule
    ? "This site does not accept this request."
    : "This address may not use this site.";
  const detail = plan.outcome === "deny" ? denial : plan.cause;
  return answerItself(request, failure(request, plan.status, detail, config.settings), config);
}

async function countAndPassOn(live: LiveRequest, plan: Forwarding, parts: ProxyParts): Promise<Response> {
  const { config, decider, reporter } = parts;
  const { request } = live;
  let rulings: Ruling<Charge>[] = [];
  try {
    if (plan.charges.length > 0)
      rulings = await decideInTurn(decider, plan.charges, { hold: { signal: request.signal } });
  } catch (error) {
    if (!(error instanceof WeirError)) throw error;
    return turnAway(
      request,
      { ...plan, outcome: "reject", status: error.status, cause: error.message },
      parts,
    );
  }

  const decisions = rulings.map(({ decision }) => decision);
  reporter.record(decisions, sourceOf(plan));
  if (isGranted(rulings)) return passOn(live, plan, rulings, parts);
  const isBraked = decisions.some(({ allowed, policy }) => !allowed && policy === BRAKE_POLICY);
  const response = refusal(request, adviceOf(rulings), config.settings, isBraked ? 503 : undefined);
  return answerItself(request, response, config);
}

async function passOn(
  live: LiveRequest,
  plan: Forwarding,
  rulings: Ruling<Charge>[],
  parts: ProxyParts,
): Promise<Response> {
  const { config, origin, decider } = parts;
  const { request } = live;
  const { settings } = config;
  const answer = await forward(live, plan, origin, config);

  const isOwn = answer instanceof WeirError;
  const response = isOwn
    ? failure(request, answer.status, answer.message, settings)
    : relay(answer, request, plan, parts);

  const attempts = rulings.filter(({ check }) => check.provisional);
  if (attempts.length > 0) {
    // A success may be described as the origin sent it, or as the browser saw it after `rewriteHost`.
    const views = isOwn ? [response] : [answer, response];
    // This is awaited, so that the client's next request finds its permit back.
    await releaseAll(decider, attempts, (charge) => Math.max(...views.map((view) => refundOf(charge, view))));
  }

  addHeaders(response.headers, rateLimitHeaders(adviceOf(rulings), settings.headers));
  if (isOwn) return answerItself(request, response, config);
  if (rulings.length > 0) addCors(response.headers, request, settings.corsOrigins, "origin");
  return response;
}

/** The origin's answer as the client gets it: paced, under the public name, and open to more headers. */
function relay(
  answer: Response,
  request: Request,
  plan: Forwarding,
  { config: { rewrittenUrl }, decider }: ProxyParts,
): Response {
  const paced = plan.charges.filter(({ rules }) => rules.some(isPaced));
  const response =
    paced.length > 0 ? pace(answer, paced, decider, request.signal) : new Response(answer.body, answer);
  if (rewrittenUrl) translateResponse(response.headers, plan.url, rewrittenUrl);
  return response;
}

function sourceOf({ client, rule, matches }: Plan): Source {
  const rules = new Set(matches.map((match) => match.rule));
  return { address: client.group, rules: [...rules, ...(rule ? [rule] : [])].map(nameOrNumberOf) };
}

async function answerItself(request: Request, response: Response, { settings }: Config): Promise<Response> {
  addCors(response.headers, request, settings.corsOrigins, "weir");
  await drainBody(request);
  return response;
}
