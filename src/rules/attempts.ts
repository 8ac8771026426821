import type { Check } from "../engine/protocol.ts";
import type { RouteLimit } from "./checks.ts";
import { type Expectation, meets } from "./expectations.ts";
import { readCost, upfrontCostOf } from "./rule.ts";

/** The origin's answer to an attempt, or the 408, 502 or 504 that Weir gives in its place. */
export interface Answer {
  status: number;
  headers: { get(name: string): string | null; getSetCookie(): string[] };
  /** Its body, if a rule asks about that and it could be read. */
  text?: string;
}

/** One entry of `countResponse` or `exceptResponse`. Everything in it must hold. */
export interface ResponsePattern {
  statuses?: Set<number>;
  headers?: Expectation[];
  /** Texts with wildcards, any of which describes the whole body. */
  body?: string[];
}

/** The fields of a rule that say which answers count. If a rule has neither, every answer counts. */
export interface AttemptFilter {
  countResponses?: ResponsePattern[];
  exceptResponses?: ResponsePattern[];
}

export const patternsOf = ({ countResponses = [], exceptResponses = [] }: AttemptFilter) => [
  ...countResponses,
  ...exceptResponses,
];

/** Whether it may take the answer's body to tell if an attempt counts. */
export const needsText = ({ limits }: { limits: RouteLimit[] }) =>
  limits.some(({ check, rules }) => check.provisional && rules.flatMap(patternsOf).some(({ body }) => body));

/**
 * How many permits each attempt gives back, now that its answer is known. Of several views of that answer, the one that
 * gives back most counts. With none, every attempt stays counted.
 */
export function refundsOf(limits: RouteLimit[], views: Answer[]): Map<Check, number | "keep"> {
  const refunds = new Map<Check, number | "keep">();
  for (const limit of limits.filter(({ check }) => check.provisional)) {
    const { check, rules } = limit;
    const costAfter = (view: Answer) =>
      Math.max(0, ...rules.map((rule) => (isCounted(rule, view) ? upfrontCostOf(rule) : 0)));
    // A grant is corrected only once, so one that is about to be settled gives nothing back here.
    const isSettled = trueCostOf(limit, views) !== undefined;
    const refund = isSettled ? 0 : check.cost - Math.min(check.cost, ...views.map(costAfter));
    refunds.set(check, refund || "keep");
  }
  return refunds;
}

/** The true cost of each estimate whose answer states one. */
export function trueCostsOf(limits: RouteLimit[], views: Answer[]): Map<Check, number> {
  const costs = new Map<Check, number>();
  for (const limit of limits) {
    const cost = trueCostOf(limit, views);
    if (cost !== undefined) costs.set(limit.check, cost);
  }
  return costs;
}

/** Rules that share a bucket are charged at the largest of their costs, afterwards as they were beforehand. */
function trueCostOf({ check, rules }: RouteLimit, views: Answer[]): number | undefined {
  if (!check.isEstimate) return undefined;
  const counting = rules.filter((rule) => views.every((view) => isCounted(rule, view)));
  const stated = counting.map(({ costHeader }) => readCost(costHeader && views[0]?.headers.get(costHeader)));
  if (stated.every((cost) => cost === undefined)) return undefined;
  return Math.max(...counting.map((rule, at) => stated[at] ?? upfrontCostOf(rule)));
}

/**
 * Whether a request that got this answer stays counted under a rule. Doubt counts against it, so a body that could not
 * be read may be any failure's, and is no success's.
 */
function isCounted({ countResponses, exceptResponses }: AttemptFilter, answer: Answer): boolean {
  if (!countResponses && !exceptResponses) return true;
  const isFailure = (pattern: ResponsePattern) =>
    (pattern.statuses || !wasNeverJudged(answer.status)) && describes(pattern, answer) !== false;
  const isSuccess = (pattern: ResponsePattern) => describes(pattern, answer) === true;
  return (countResponses ?? [{}]).some(isFailure) && !exceptResponses?.some(isSuccess);
}

/**
 * These statuses say that the request stopped short, or come from a gateway in front of the application. Either way the
 * application never decided on the attempt. Cloudflare's own are 520 to 530.
 */
const wasNeverJudged = (status: number) =>
  status === 408 || (status >= 502 && status <= 504) || (status >= 520 && status <= 530);

function describes({ statuses, headers = [], body }: ResponsePattern, answer: Answer): boolean | "unknown" {
  if (statuses && !statuses.has(answer.status)) return false;
  if (!headers.every((one) => meets(one, readingsOf(answer.headers, one.name), "possibly"))) return false;
  if (!body) return true;
  return answer.text === undefined
    ? "unknown"
    : meets({ name: "body", wanted: body }, [answer.text], "possibly");
}

function readingsOf(headers: Answer["headers"], name: string): (string | null)[] {
  const value = headers.get(name);
  if (value === null) return [null];
  if (name === "set-cookie") return headers.getSetCookie();
  // Some origins redirect to a whole URL, and "/dashboard*" should describe that too.
  return name === "location" ? [value, value.replace(/^https?:\/\/[^/]*/i, "")] : [value];
}
