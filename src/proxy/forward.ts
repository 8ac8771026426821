import type { Clock } from "../clock.ts";
import { failure } from "../http/refusal.ts";
import type { ResponseClass } from "../monitor/protocol.ts";
import { classOf, isFromCache, type Outcome } from "../monitor/reporter.ts";
import { HEARTBEAT_MS } from "../overload/watch.ts";
import { countsBytes, hasAttempt, holdsUntilAnswered, needsSlot } from "../rules/checks.ts";
import type { Forwarding } from "../rules/route.ts";
import { finalAnswerFrom } from "./interim.ts";
import { originHeadersOf } from "./origin-headers.ts";
import { pace } from "./pace.ts";
import type { ProxyContext } from "./proxy.ts";
import { translateResponse } from "./rewrite-host.ts";
import { type Upload, uploadOf } from "./upload.ts";

/** What came of a call to the origin. */
export interface OriginCall {
  /** This is for the visitor. If the origin gave no answer, it is the 408, 502 or 504 that stands for one. */
  response: Response;
  answer?: Response;
  /** The origin hung up on an upload, which it may have done because it had judged the request. */
  isUploadBrokenOff?: boolean;
  /** After a 504 the origin is still at work, and this is the answer that it may yet give. */
  lateAnswer?: Promise<Response>;
  /** Under a slot it is still running, and whoever passes the body on must stop it. */
  deadline: ReturnType<typeof deadlineOf>;
}

/** These are what a gateway answers, Cloudflare's included, when the server behind it hangs up. */
const HANG_UP_STATUSES = [502, 520];

/** Calls the origin, and tells the monitor what came of that. */
export async function forward(context: ProxyContext<Forwarding>): Promise<OriginCall> {
  const { live, parts, route } = context;
  const { config, host } = parts;
  const deadline = deadlineOf(host, config.settings.originTimeoutMs, context.turn ? HEARTBEAT_MS : Infinity);
  const upload = live.hasBody ? uploadOf(live, holdsUntilAnswered(route), deadline.start) : undefined;
  // The origin is not late while the visitor is still uploading, so its call counts from when it has the whole request.
  let recordOutcome: ((outcome: Outcome) => void) | undefined;
  const recordCall = () => (recordOutcome ??= beginCall(context, deadline));
  if (upload?.whole) {
    void upload.whole.then((isWhole) => isWhole && recordCall());
  } else {
    deadline.start();
    recordCall();
  }

  /** There is no `kind` if the visitor broke the call off, as that says nothing about the origin. */
  function failed(status: number, message: string, kind?: ResponseClass): OriginCall {
    if (kind) recordCall()({ kind });
    return { response: failure(live.request, status, message, config.settings), deadline };
  }

  let answer: Response | undefined;
  let answering: Promise<Response>;
  try {
    const call = () => send(context, upload);
    // An attempt waits for its first bytes, since only those can show whether the origin was there to take them.
    answering = upload?.begun && hasAttempt(route) ? upload.begun.then(call) : call();
    answer = await deadline.race(answering);
    if (answer && answer.status < 200) {
      answering = finalAnswerFrom(answer);
      answer = await deadline.race(answering);
    }
  } catch (error) {
    const message = "The origin could not be reached.";
    if (upload && (upload.stop?.signal.aborted || live.request.signal.aborted)) return failed(502, message);
    // URLs are removed from the logged error, as they may hold a secret.
    host.logOutage("origin-unreachable", String(error).replace(/\S*\/\S*/g, "URL"), aboutOrigin(context));
    return { ...failed(502, message, "unreachable"), isUploadBrokenOff: upload?.isBrokenOff };
  } finally {
    if (!needsSlot(route)) deadline.cancel();
  }

  if (answer) {
    const { status } = answer;
    recordCall()({
      status,
      kind: classOf(status),
      latencyMs: deadline.elapsedMs(),
      isCached: isFromCache(answer),
    });
    const isUploadBrokenOff = upload?.isBrokenOff && HANG_UP_STATUSES.includes(status);
    return { response: relay(context, answer), answer, isUploadBrokenOff, deadline };
  }
  if (upload?.isAwaitingVisitor) {
    upload.stop?.abort();
    return failed(408, "The upload stopped before its end.");
  }
  // The call to the origin is not aborted, as it ends with this request.
  host.logOutage("origin-timeout", `no answer in ${deadline.durationMs} ms`, aboutOrigin(context));
  return { ...failed(504, "The origin did not answer in time.", "timeout"), lateAnswer: answering };
}

/** A line in the log names the origin only if there are several. */
const aboutOrigin = ({ parts, route }: ProxyContext) => ({
  origin: parts.config.origins.length > 1 ? route.origin?.name : undefined,
});

/** Tells the monitor's counts and overload control that a call has begun. Tell the returned function how it ended. */
function beginCall(
  { parts, route, gate, turn }: ProxyContext,
  deadline: OriginCall["deadline"],
): (outcome: Outcome) => void {
  const recordEnd = parts.reporter.recordCall(route.origin);
  if (!gate || !turn) return recordEnd;
  const call = gate.watch.begin(turn);
  deadline.onHeartbeat = () => {
    gate.watch.keep(call);
    // If the origin hangs and no other request comes, only this one can tell of it.
    if (gate.cutoff || gate.watch.isTroubled) parts.reporter.schedule(route.origin);
  };
  return (outcome) => {
    gate.end(turn, call, outcome);
    recordEnd(outcome);
  };
}

/** The call is never aborted for a visitor who leaves: an origin seldom notices, and its slot would be free too soon. */
function send(context: ProxyContext<Forwarding>, upload?: Upload): Promise<Response> {
  const { live, route } = context;
  const { origin } = route;
  const { request, method } = live;
  // The URL is joined as text and not resolved, so that a path such as "//elsewhere" cannot become the host.
  const { href } = route.url;
  const target = (origin?.baseUrl ?? route.url.origin) + href.slice(href.indexOf("/", "https://".length));
  const init: RequestInit = {
    headers: originHeadersOf(context),
    redirect: "manual",
    // A body that Weir reads itself is paid for, and passed on, as the bytes on the wire.
    encodeResponseBody: needsSlot(route) || route.limits.some(countsBytes) ? "manual" : "automatic",
    signal: upload?.stop?.signal,
    // A bound Worker knows only as much of the visitor as it is handed.
    cf: origin?.binding && (request.cf as RequestInit["cf"]),
  };
  const outgoing =
    upload && !upload.body ? new Request(request, init) : Object.assign(init, { method, body: upload?.body });
  return origin?.binding ? origin.binding.fetch(target, outgoing) : fetch(target, outgoing);
}

/** The origin's answer as the visitor gets it: paced, under the public name, and open to more headers. */
function relay({ live, route, grants }: ProxyContext<Forwarding>, answer: Response): Response {
  const paced = route.limits.filter(countsBytes).map(({ check }) => check);
  const response =
    paced.length > 0 ? pace(answer, grants, paced, live.request.signal) : new Response(answer.body, answer);
  if (route.origin?.rewrittenUrl) translateResponse(response.headers, route.url, route.origin.rewrittenUrl);
  return response;
}

/** The timer of a call to the origin. It may be started late or afresh, or be cancelled first. */
function deadlineOf(clock: Clock, durationMs: number, heartbeatMs: number) {
  let [startedAtMs, isCancelled, cancelTimer] = [Infinity, false, () => {}];
  const deadline = {
    durationMs,
    onPassed() {},
    /** One timer serves for this and the deadline, as a second would cost every request. */
    onHeartbeat() {},
    elapsedMs: () => Math.max(0, clock.now() - startedAtMs),
    start() {
      startedAtMs = clock.now();
      cancelTimer();
      if (!isCancelled) wait(deadline.durationMs);
    },
    cancel() {
      isCancelled = true;
      cancelTimer();
    },
    /** Resolves with the answer, or with nothing if the deadline passes first. */
    race: (answer: Promise<Response>) =>
      new Promise<Response | undefined>((resolve, reject) => {
        deadline.onPassed = () => resolve(undefined);
        Promise.resolve(answer).then(resolve, reject);
      }),
  };
  function wait(leftMs: number): void {
    cancelTimer = clock.after(Math.min(leftMs, heartbeatMs), () => {
      if (leftMs <= heartbeatMs) return deadline.onPassed();
      deadline.onHeartbeat();
      wait(leftMs - heartbeatMs);
    });
  }
  return deadline;
}
