import type { Notice, PageTemplate } from "../config/page-template.ts";
import type { Decision, JointDecision } from "../operations/answers.ts";
import { BRAKE_KEY, isCommonKey } from "../rules/common-keys.ts";
import { type HeaderStyle, rateLimitHeaders, toSeconds } from "./headers.ts";
import { problem, problemBody } from "./problem.ts";
import {
  failureNotice,
  refusalNotice,
  standardPage,
  unsentFormNotice,
  waitingNotice,
} from "./refusal-page.ts";

/** How Weir words its own answers. These are the proxy's settings of the same names. */
export interface RefusalSettings {
  headers?: HeaderStyle;
  refusalPage?: PageTemplate;
}

const PROBLEM_TYPES = "https://iana.org/assignments/http-problem-types#";
/**
 * OpenAI's client and its relatives retry a refusal, sleeping for however long they are told, unless this header
 * forbids it.
 */
const SHOULD_RETRY = "X-Should-Retry";
const MAX_RETRY_AFTER_MS = 60_000;

const FAILURE_CODES: Record<number, string> = {
  403: "denied",
  404: "unknown-host",
  408: "upload-timeout",
  413: "body-too-large",
  502: "origin-unreachable",
  504: "origin-timeout",
};

/** A flood's refusals are all alike, and writing their body would take a tenth of each one's time. */
let last = { gist: "", body: "" };

export function refusalHeaders(joint: JointDecision, style?: HeaderStyle): Record<string, string> {
  const headers = rateLimitHeaders(joint, style);
  if ((joint.retryAfterMs ?? Infinity) > MAX_RETRY_AFTER_MS) headers[SHOULD_RETRY] = "false";
  return headers;
}

export const firstRefusalOf = ({ decisions }: JointDecision) =>
  decisions.find(({ allowed }) => !allowed) as Decision;

/**
 * The answer to a refused request, from the proxy and the middleware alike. `mayBeLonger` says that some of its limits
 * were not asked, and may have a longer wait.
 */
export function refusal(
  request: Request,
  joint: JointDecision,
  settings: RefusalSettings = {},
  mayBeLonger = false,
) {
  const status = statusOf(joint);
  const headers = refusalHeaders(joint, settings.headers);
  const seconds = joint.retryAfterMs === null ? undefined : toSeconds(joint.retryAfterMs);
  const refusals = joint.decisions.filter(({ allowed }) => !allowed);
  if (isNavigation(request)) {
    const isOwnDoing = refusals.some(({ key, reason }) => !isCommonKey(key) && reason !== "unavailable");
    return page(refusalNotice(status, seconds, { isOwnDoing, mayBeLonger }), settings, headers);
  }

  let gist = `${status} ${seconds} ${refusals[0]?.reason}`;
  for (const { policy } of refusals) gist += ` ${policy}`;
  if (gist !== last.gist) last = { gist, body: refusalBody(status, seconds, refusals) };
  return problem(status, last.body, headers);
}

function refusalBody(status: number, seconds: number | undefined, refusals: Decision[]): string {
  const violated = [...new Set(refusals.map(({ policy }) => policy))];
  const cause =
    status === 429 ? `Over the limit of ${violated.join(", ")}.` : "This request cannot be taken right now.";
  const message = `${cause} ${seconds === undefined ? "Waiting will not help." : `Try again in ${seconds} s.`}`;
  return problemBody(status, message, {
    type: PROBLEM_TYPES + (status === 429 ? "quota-exceeded" : "temporary-reduced-capacity"),
    "violated-policies": violated,
    // This is where SDKs look for something to show.
    error: { message, code: refusals[0]?.reason },
  });
}

/** The answer to a visitor whose request failed: a page for a person, and a problem for a program. */
export function failure(
  request: Request,
  status: number,
  message: string,
  settings: RefusalSettings = {},
): Response {
  const headers: Record<string, string> = status < 500 ? { [SHOULD_RETRY]: "false" } : {};
  if (isNavigation(request)) return page(failureNotice(status), settings, headers);
  const code = FAILURE_CODES[status] ?? (status < 500 ? "bad-request" : "unavailable");
  return problem(status, problemBody(status, message, { error: { message, code } }), headers);
}

/** The answer to a request that is turned away because the origin is full. */
export function originBusy(request: Request, retryAfterSeconds: number, settings: RefusalSettings): Response {
  const seconds = Math.ceil(retryAfterSeconds);
  const headers = { "Retry-After": `${seconds}` };
  if (!isNavigation(request)) {
    const message = `This site is busy. Try again in ${seconds} s.`;
    const members = {
      type: `${PROBLEM_TYPES}temporary-reduced-capacity`,
      error: { message, code: "origin-busy" },
    };
    return problem(503, problemBody(503, message, members), headers);
  }
  // A browser refreshes with a GET, which would lose a form.
  if (request.method !== "GET" && request.method !== "HEAD")
    return page(unsentFormNotice(seconds), settings, headers);
  // With no URL, a browser whose address has a fragment would only scroll, and never ask again. The "/." keeps a path that
  // starts with "//" from being read as another host.
  const { pathname, search } = new URL(request.url);
  return page(waitingNotice(seconds), settings, {
    ...headers,
    Refresh: `${seconds}; url=/.${pathname}${search}`,
  });
}

function page(
  notice: Notice,
  { refusalPage = standardPage }: RefusalSettings,
  headers: Record<string, string>,
): Response {
  return new Response(refusalPage(notice), {
    status: notice.status,
    headers: { "Content-Type": "text/html; charset=utf-8", "Cache-Control": "no-store", ...headers },
  });
}

/** Returns 429, which blames the visitor, unless the brake refused, or the limiter's own failure is the only cause. */
export function statusOf(joint: JointDecision): 429 | 503 {
  // The brake's policy has the name of its key, which no other policy can have.
  if (firstRefusalOf(joint).policy === BRAKE_KEY) return 503;
  return joint.decisions.every(({ allowed, reason }) => allowed || reason === "unavailable") ? 503 : 429;
}

/** Browsers ask for HTML first when they navigate, and not for a script, an image or a `fetch`. */
export function isNavigation({ headers }: { headers: Pick<Headers, "get"> }): boolean {
  return headers.get("Accept")?.toLowerCase().startsWith("text/html") ?? false;
}
