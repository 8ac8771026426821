import type { Check } from "../engine/protocol.ts";
import type { RouteLimit } from "./checks.ts";
import { type Expectation, meets } from "./expectations.ts";
import { countsStatus, readCost, upfrontCostOf } from "./rule.ts";

/** The origin's answer to an attempt, or the 408, 502 or 504 that Weir gives in its place. */
export interface Answer {
  status: number;
  headers: { get(name: string): string | null; getSetCookie(): string[] };
}

/** One entry of `exceptResponse`. Everything in it must hold. */
export interface ResponsePattern {
  statuses?: Set<number>;
  headers?: Expectation[];
}

/** The fields of a rule that say which answers count. If a rule has neither, every answer counts. */
export interface AttemptFilter {
  countStatus?: Set<number>;
  exceptResponses?: ResponsePattern[];
}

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

/** Whether a request that got this answer stays counted under a rule. */
function isCounted(filter: AttemptFilter, answer: Answer): boolean {
  const { countStatus, exceptResponses } = filter;
  if (!countsStatus(filter, answer.status)) return false;
  if (!exceptResponses) return true;
  if (!countStatus && wasNeverJudged(answer.status)) return false;
  return !exceptResponses.some((pattern) => describes(pattern, answer));
}

/**
 * These statuses say that the request stopped short, or come from a gateway in front of the application. Either way the
 * application never decided on the attempt. Cloudflare's own are 520 to 530.
 */
const wasNeverJudged = (status: number) =>
  status === 408 || (status >= 502 && status <= 504) || (status >= 520 && status <= 530);

function describes({ statuses, headers: expectations = [] }: ResponsePattern, { status, headers }: Answer) {
  if (statuses && !statuses.has(status)) return false;
  return expectations.every((one) => meets(one, readingsOf(headers, one.name), "possibly"));
}

function readingsOf(headers: Answer["headers"], name: string): (string | null)[] {
  const value = headers.get(name);
  if (value === null) return [null];
  if (name === "set-cookie") return headers.getSetCookie();
  // Some origins redirect to a whole URL, and "/dashboard*" should describe that too.
  return name === "location" ? [value, value.replace(/^https?:\/\/[^/]*/i, "")] : [value];
}
