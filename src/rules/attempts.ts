import { hasSlots } from "../algorithms/rate.ts";
import type { Check } from "../engine/protocol.ts";
import { type Expectation, meets } from "./expectations.ts";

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

/** Whether the origin's answer decides if a request counts, as it does for a login. */
export const countsAttempts = ({ countStatus, exceptResponses }: AttemptFilter) =>
  Boolean(countStatus || exceptResponses);

export const isAttempt = ({ check }: { check: Check }) => check.provisional;

/** Whether a request holds anything that only the origin's answer ends: an attempt, or a slot. */
export const holdsUntilAnswered = ({ limits }: { limits: { check: Check }[] }) =>
  limits.some((limit) => isAttempt(limit) || hasSlots(limit.check.rate));

/** Whether a request that got this answer stays counted under a rule. */
export function isCounted({ countStatus, exceptResponses }: AttemptFilter, answer: Answer): boolean {
  if (countStatus && !countStatus.has(answer.status)) return false;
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
