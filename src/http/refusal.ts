import type { Notice, PageTemplate } from "../config/page-template.ts";
import type { JointDecision } from "../operations/answers.ts";
import { type HeaderStyle, rateLimitHeaders, toSeconds } from "./headers.ts";
import { problem } from "./problem.ts";
import { failureNotice, refusalNotice, standardPage } from "./refusal-page.ts";

/** How Weir words its own answers. These are the proxy's settings of the same names. */
export interface Manner {
  headers?: HeaderStyle;
  refusalPage?: PageTemplate;
}

const PROBLEM_TYPES = "https://iana.org/assignments/http-problem-types#";
/**
 * OpenAI's client and its relatives retry a refusal, sleeping for however long they are told, unless this header
 * forbids it.
 */
const NO_RETRY = { "X-Should-Retry": "false" };
const MAX_RETRY_AFTER_MS = 60_000;

const FAILURE_CODES: Record<number, string> = {
  403: "denied",
  413: "body-too-large",
  502: "origin-unreachable",
  504: "origin-timeout",
};

export function refusalHeaders(joint: JointDecision, style?: HeaderStyle): Record<string, string> {
  const isWorthWaiting = (joint.retryAfterMs ?? Infinity) <= MAX_RETRY_AFTER_MS;
  return Object.assign(rateLimitHeaders(joint, style), isWorthWaiting ? undefined : NO_RETRY);
}

/** The answer to a refused request, from the proxy and the middleware alike. */
export function refusal(
  request: Request,
  joint: JointDecision,
  manner: Manner = {},
  status = statusOf(joint),
): Response {
  const headers = refusalHeaders(joint, manner.headers);
  const seconds = joint.retryAfterMs === null ? undefined : toSeconds(joint.retryAfterMs);
  if (isNavigation(request)) return page(refusalNotice(status, seconds), manner, headers);

  const refusals = joint.decisions.filter(({ allowed }) => !allowed);
  const violated = [...new Set(refusals.map(({ policy }) => policy))];
  const cause =
    status === 429 ? `Over the limit of ${violated.join(", ")}.` : "This request cannot be taken right now.";
  const message = `${cause} ${seconds === undefined ? "Waiting will not help." : `Try again in ${seconds} s.`}`;
  return problem(status, message, headers, {
    type: PROBLEM_TYPES + (status === 429 ? "quota-exceeded" : "temporary-reduced-capacity"),
    "violated-policies": violated,
    // This is where SDKs look for something to show.
    error: { message, code: refusals[0]?.reason },
  });
}

/** The answer to a visitor whose request failed: a page for a person, and a problem for a program. */
export function failure(request: Request, status: number, message: string, manner: Manner = {}): Response {
  const headers = status < 500 ? NO_RETRY : {};
  if (isNavigation(request)) return page(failureNotice(status), manner, headers);
  const code = FAILURE_CODES[status] ?? (status < 500 ? "bad-request" : "unavailable");
  return problem(status, message, headers, { error: { message, code } });
}

function page(
  notice: Notice,
  { refusalPage = standardPage }: Manner,
  headers: Record<string, string>,
): Response {
  return new Response(refusalPage(notice), {
    status: notice.status,
    headers: { "Content-Type": "text/html; charset=utf-8", "Cache-Control": "no-store", ...headers },
  });
}

/** Returns 429, which blames the client, unless the limiter's own failure is the only cause of the refusal. */
function statusOf({ decisions }: JointDecision): 429 | 503 {
  return decisions.every(({ allowed, reason }) => allowed || reason === "unavailable") ? 503 : 429;
}

/** Browsers ask for HTML first when they navigate, and not for a script, an image or a `fetch`. */
function isNavigation({ headers }: Request): boolean {
  return headers.get("Accept")?.toLowerCase().startsWith("text/html") ?? false;
}
