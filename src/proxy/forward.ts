import type { Config } from "../config/config.ts";
import type { Origin } from "../config/origin.ts";
import { WeirError } from "../error.ts";
import { logOutage } from "../log.ts";
import type { ResponseClass } from "../monitor/protocol.ts";
import { classOf } from "../monitor/reporter.ts";
import { holdsUntilAnswered, isAttempt } from "../rules/attempts.ts";
import { countsBytes, needsSlot } from "../rules/checks.ts";
import type { Forwarding } from "../rules/route.ts";
import { Deadline } from "./deadline.ts";
import { finalAnswerAfter, isInterim } from "./interim.ts";
import type { LiveRequest } from "./live-request.ts";
import { originHeadersOf } from "./origin-headers.ts";
import { type Upload, uploadOf } from "./upload.ts";

/** What came of a call to the origin. */
export interface Forwarded {
  /** If the origin gave none, this is the 408, 502 or 504 that stands for it. */
  answer: Response | WeirError;
  /** There is none if the client broke the call off, as that says nothing about the origin. */
  kind?: ResponseClass;
  /** From the end of the upload to the answer's headers. */
  latencyMs?: number;
  /** The origin hung up on an upload, which it may have done because it had judged the request. */
  isUploadBrokenOff?: boolean;
  /** After a 504 the origin is still at work, and this is the answer that it may yet give. */
  lateAnswer?: Promise<Response>;
  /** Under a slot it is still running, and whoever passes the body on must stop it. */
  deadline: Deadline;
}

/** These are what a gateway answers, Cloudflare's included, when the server behind it hangs up. */
const HANG_UP_STATUSES = [502, 520];

/** `onAsked` hears when the origin has the whole request. That may be never, or after its answer. */
export async function forward(
  live: LiveRequest,
  plan: Forwarding,
  origin: Origin,
  { settings, rewrittenUrl }: Config,
  onAsked: () => void,
): Promise<Forwarded> {
  const deadline = new Deadline(settings.originTimeoutMs);
  const upload = live.hasBody ? uploadOf(live, holdsUntilAnswered(plan), deadline) : undefined;
  const call = () => send(live, plan, origin, rewrittenUrl, upload);
  if (upload?.whole) {
    void upload.whole.then((isWhole) => isWhole && onAsked());
  } else {
    deadline.start();
    onAsked();
  }
  try {
    // An attempt waits for its first bytes, since only those can show whether the origin was there to take them.
    let answering = upload?.begun && plan.limits.some(isAttempt) ? upload.begun.then(call) : call();
    let answer = await deadline.race(answering);
    if (answer && isInterim(answer)) {
      answering = finalAnswerAfter(answer);
      answer = await deadline.race(answering);
    }
    if (answer) {
      const isUploadBrokenOff = upload?.isBrokenOff && HANG_UP_STATUSES.includes(answer.status);
      return {
        answer,
        kind: classOf(answer.status),
        latencyMs: deadline.elapsedMs,
        isUploadBrokenOff,
        deadline,
      };
    }
    if (upload?.isAwaitingClient) {
      upload.stop?.abort();
      return { answer: new WeirError(408, "The upload stopped before its end."), deadline };
    }
    // The call to the origin is not aborted, as it ends with this request.
    logOutage("origin-timeout", `no answer in ${settings.originTimeoutMs} ms`);
    const timeout = new WeirError(504, "The origin did not answer in time.");
    return { answer: timeout, kind: "timeout", lateAnswer: answering, deadline };
  } catch (error) {
    const answer = new WeirError(502, "The origin could not be reached.");
    if (upload?.stop?.signal.aborted || (upload && live.request.signal.aborted)) return { answer, deadline };
    // URLs are removed from the logged error, as they may hold a secret.
    logOutage("origin-unreachable", String(error).replace(/\S*\/\S*/g, "URL"));
    return { answer, kind: "unreachable", isUploadBrokenOff: upload?.isBrokenOff, deadline };
  } finally {
    if (!needsSlot(plan)) deadline.cancel();
  }
}

/** The call is never aborted for a client that leaves: an origin seldom notices, and its slot would be free too soon. */
function send(
  live: LiveRequest,
  plan: Forwarding,
  origin: Origin,
  rewrittenTo: URL | undefined,
  upload: Upload | undefined,
): Promise<Response> {
  const { request, method } = live;
  const { url } = plan;
  // The URL is joined as text and not resolved, so that a path such as "//elsewhere" cannot become the host.
  const { href } = url;
  const target = (origin.baseUrl ?? url.origin) + href.slice(href.indexOf("/", "https://".length));
  const destination = { isZone: !origin.baseUrl && !origin.binding, rewrittenTo };
  const init: RequestInit = {
    headers: originHeadersOf(live.headers, plan, destination),
    redirect: "manual",
    // A body that Weir reads itself is paid for, and passed on, as the bytes on the wire.
    encodeResponseBody: needsSlot(plan) || plan.limits.some(countsBytes) ? "manual" : "automatic",
    signal: upload?.stop?.signal,
    // A bound Worker knows only as much of the client as it is handed.
    cf: origin.binding && (request.cf as RequestInit["cf"]),
  };

  const outgoing =
    upload && !upload.body ? new Request(request, init) : Object.assign(init, { method, body: upload?.body });
  return origin.binding ? origin.binding.fetch(target, outgoing) : fetch(target, outgoing);
}
