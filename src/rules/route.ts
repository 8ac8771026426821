import { hasSlots } from "../algorithms/rate.ts";
import type { Check } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import { hasEscapedParent } from "./canonical-path.ts";
import { countsBytes, type Limit, limitsOf, type Match, type RouteLimit, routeLimitOf } from "./checks.ts";
import { matchesOf } from "./keys.ts";
import { fitsBody, givesPriority, matchRule, plainMatchOf } from "./match.ts";
import { type Origin, originFor } from "./origins.ts";
import type { Params } from "./pattern.ts";
import type { RatedPolicy } from "./policy.ts";
import { isPreflight, type ParsedRequest, type RequestFacts, type RequestSettings } from "./request.ts";
import {
  type AccessRule,
  type CountingRule,
  dependsOnBody,
  type Priority,
  type Rule,
  readsBody,
} from "./rule.ts";
import type { VerifyToken } from "./tokens.ts";
import { type Visitor, visitorOf } from "./visitor.ts";

/** The part of the configuration that bears on a route. */
export interface Site {
  rules: Rule[];
  settings: RequestSettings & { allow?: AccessRule; deny?: AccessRule };
  /** With none, a request is routed whatever its host. */
  origins?: Origin[];
}

/** What an admin has put in force without a deploy. */
export interface ControlsInForce {
  banRule?: AccessRule;
  brake?: Limit;
}

/** What a route depends on besides the request and the configuration. */
export interface RouteOptions {
  controls: ControlsInForce;
  /** A random number from 0 up to 1, which picks among shards. */
  shardPick: number;
  /** Without it, no request has a token. */
  verifyToken?: VerifyToken;
  /** Whether these checks are known to be refused, without asking. No body is read for such a request. */
  isRefused?: (checks: Check[]) => boolean;
  /** The request's URL and visitor, from a caller that has read them before. */
  url?: URL;
  visitor?: Visitor;
}

interface Findings {
  visitor: Visitor;
  /** The entry of ORIGIN that is for the request's host. */
  origin?: Origin;
  /** The entry of RULES that settled the outcome, if one did. */
  rule?: Rule;
  matches: Match[];
  limits: RouteLimit[];
  /** The check of each limit. */
  checks: Check[];
  /** The request as the counting rules saw it, if it got as far as them. */
  request?: ParsedRequest;
  /** The first rule that gives a priority to a request that is to be forwarded, and that priority. */
  rankedBy?: CountingRule;
  priority?: Priority;
}

/** The request goes to the origin if all of its limits have room. `cause` says why it is exempt, if it is. */
export type Forwarding = Findings & { outcome: "forward"; cause?: string; url: URL };
/**
 * The request is denied for who it is, or rejected for its form. A rejection still counts under its limits, so that bad
 * requests are not free, and a refusal by one of those is answered in its place.
 */
export type TurningAway = Findings & {
  outcome: "deny" | "reject";
  cause: string;
  status: number;
  isBanned?: boolean;
};
export type Route = Forwarding | TurningAway;

export const UNCOUNTED = { matches: [], limits: [], checks: [] };

/** Weir's own policies have a colon in their name, which nobody else's can. */
const PREFLIGHTS: RatedPolicy = {
  name: "weir:preflight",
  rate: { algorithm: "token-bucket", limit: 600, periodMs: 60_000, scope: "overall", burst: 600 },
  shadow: false,
  onError: "local",
};

/** A request that has come as far as the counting rules, with those that apply unless its body says otherwise. */
interface Counted {
  request: ParsedRequest;
  visitor: Visitor;
  origin?: Origin;
  counting: { rule: CountingRule; params: Params }[];
  rankedBy?: CountingRule;
}

/**
 * What is to be done with a request. This reads no clock and asks no bucket, so it runs anywhere. It gives a promise only
 * if a rule has a body or a key to read.
 */
export function routeOf(facts: RequestFacts, site: Site, options: RouteOptions): Route | Promise<Route> {
  const { settings, origins } = site;
  const { url = parseUrl(facts.url), visitor = visitorOf(facts.headers, settings) } = options;
  if (!url) return turnAway({ visitor }, 400, "Host: expected a valid host name and port");
  const origin = origins && originFor(origins, url);
  const request = { facts, url, visitor, settings, verifyToken: options.verifyToken };

  const { banRule } = options.controls;
  const { access, counting, rankedBy } = matchRules(
    [settings.deny, banRule, ...site.rules, settings.allow],
    request,
  );
  const counted = { request, visitor, origin, counting, rankedBy };
  const rule = access && "index" in access ? (access as Rule) : undefined;
  if (access?.action === "deny")
    return { ...turnAway(counted, 403, access.cause, rule), isBanned: access === banRule };
  if (!origin && origins?.length) return turnAway(counted, 404, "Host: no site is served under this name");
  if (origin?.hasBasePath && hasEscapedParent(url.pathname))
    return turnAway(counted, 400, `path: an escaped ".." could lead out of the origin's base path`);
  if (access) return { outcome: "forward", cause: access.cause, rule, visitor, origin, url, ...UNCOUNTED };

  const plain = counting.map(({ rule }) => plainMatchOf(rule, request));
  return plain.every(isMatch) ? forward(counted, plain, options) : readAndForward(counted, plain, options);
}

const isMatch = (match?: Match) => match !== undefined;

/** `plain` has the match of each counting rule that needs no reading. */
async function readAndForward(
  counted: Counted,
  plain: (Match | undefined)[],
  options: RouteOptions,
): Promise<Route> {
  const { request, counting } = counted;
  const { shardPick } = options;
  if (request.facts.hasBody && counting.some(({ rule }) => readsBody(rule))) {
    const spent = countedUnder(
      turnAway(counted, 429, "the address is over its limit"),
      plain.filter(isMatch),
      shardPick,
    );
    if (options.isRefused?.(spent.checks)) return spent;
  }

  const matches: Match[] = [];
  let rejection: TurningAway | undefined;
  for (const [at, { rule, params }] of counting.entries()) {
    if (dependsOnBody(rule) && !(await fitsBody(rule, request))) continue;
    try {
      matches.push(...(plain[at] ? [plain[at]] : await matchesOf(rule, request, params)));
    } catch (error) {
      if (!(error instanceof WeirError)) throw error;
      rejection ??= turnAway(counted, error.status, error.message, rule);
    }
  }
  // A 503 is not the visitor's doing, so it counts for nothing.
  if (rejection?.status === 503) return { ...rejection, request, matches };
  return rejection
    ? countedUnder({ ...rejection, request }, matches, shardPick)
    : forward(counted, matches, options);
}

function forward(counted: Counted, matches: Match[], { controls, shardPick }: RouteOptions): Forwarding {
  const { request, visitor, origin, rankedBy } = counted;
  const limits = limitsOf(matches, shardPick);
  if (isPreflight(request))
    limits.unshift(routeLimitOf({ policy: PREFLIGHTS, key: visitor.key, shards: 1 }, 1, shardPick));
  // The brake comes last, so that a visitor whom the rules refuse uses none of it.
  if (controls.brake) limits.push(routeLimitOf(controls.brake, 1, shardPick));
  const checks = checksOf(limits);
  const route: Forwarding = {
    outcome: "forward",
    visitor,
    origin,
    url: request.url,
    request,
    matches,
    limits,
    checks,
  };
  return rankedBy ? { ...route, rankedBy, priority: rankedBy.priority } : route;
}

function turnAway(
  { visitor, origin }: Pick<Findings, "visitor" | "origin">,
  status: number,
  cause: string,
  rule?: Rule,
): TurningAway {
  return { outcome: status === 403 ? "deny" : "reject", status, cause, rule, visitor, origin, ...UNCOUNTED };
}

/** A rejected request never reaches the origin. So it holds no slot, moves no bytes, and has nothing to correct. */
function countedUnder(rejection: TurningAway, matches: Match[], shardPick: number): TurningAway {
  const limits = limitsOf(matches, shardPick).filter(
    (limit) => !hasSlots(limit.policy.rate) && !countsBytes(limit),
  );
  for (const { check } of limits) check.provisional = check.isEstimate = undefined;
  return { ...rejection, matches, limits, checks: checksOf(limits) };
}

const checksOf = (limits: RouteLimit[]) => limits.map(({ check }) => check);

/** Does what `URL.parse` does, which early releases of Node.js 20 lack. */
export function parseUrl(text: string): URL | undefined {
  try {
    return new URL(text);
  } catch {
    return undefined;
  }
}

/** The first denial wins, wherever it stands, and otherwise the first rule that allows. No body is read here. */
function matchRules(rules: (AccessRule | CountingRule | undefined)[], request: ParsedRequest) {
  let access: AccessRule | undefined;
  let rankedBy: CountingRule | undefined;
  const counting: Counted["counting"] = [];
  for (const rule of rules) {
    const params = rule && matchRule(rule, request);
    if (!params) continue;
    if (rule.action === "count") {
      if (rule.priority && givesPriority(rule, request)) rankedBy ??= rule;
      else if (rule.priority && rule.policies.length === 0) continue;
      counting.push({ rule, params });
    } else if (rule.action === "deny") return { access: rule, counting };
    else access ??= rule;
  }
  return { access, counting, rankedBy };
}
