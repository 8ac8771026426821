import { systemClock } from "../clock.ts";
import type { Config } from "../config/config.ts";
import type { Origin } from "../config/origin.ts";
import { WeirError } from "../error.ts";
import { logOutage } from "../log.ts";
import { classOf } from "../monitor/origin-counts.ts";
import type { ResponseClass } from "../monitor/protocol.ts";
import { countsBytes, needsSlot } from "../rules/checks.ts";
import type { Forwarding } from "../rules/plan.ts";
import { finalAnswerAfter, isInterim } from "./interim.ts";
import type { LiveRequest } from "./live-request.ts";
import { originHeadersOf } from "./origin-headers.ts";

/** What came of a call to the origin. */
export interface Forwarded {
  /** If the origin gave none, this is the 502 or 504 that stands for it. */
  answer: Response | WeirError;
  /** There is none if the client broke the call off, as that says nothing about the origin. */
  kind?: ResponseClass;
  /** From the end of the upload to the answer's headers. */
  latencyMs?: number;
}

export async function forward(
  live: LiveRequest,
  plan: Forwarding,
  origin: Origin,
  { settings, rewrittenUrl }: Config,
): Promise<Forwarded> {
  const deadline = new Deadline(settings.originTimeoutMs);
  try {
    const first = await deadline.race(send(live, plan, origin, rewrittenUrl, deadline));
    const answer = first && isInterim(first) ? await deadline.race(finalAnswerAfter(first)) : first;
    if (answer) return { answer, kind: classOf(answer.status), latencyMs: deadline.elapsedMs };
    // The call to the origin is not aborted, as it ends with this request.
    logOutage("origin-timeout", `no answer in ${settings.originTimeoutMs} ms`);
    return { answer: new WeirError(504, "The origin did not answer in time."), kind: "timeout" };
  } catch (error) {
    const answer = new WeirError(502, "The origin could not be reached.");
    if (live.request.signal.aborted) return { answer };
    // URLs are removed from the logged error, as they may hold a secret.
    logOutage("origin-unreachable", String(error).replace(/\S*\/\S*/g, "URL"));
    return { answer, kind: "unreachable" };
  } finally {
    deadline.cancel();
  }
}

function send(
  live: LiveRequest,
  plan: Forwarding,
  origin: Origin,
  rewrittenTo: URL | undefined,
  deadline: Deadline,
) {
  const { request } = live;
  const { url } = plan;
  // The URL is joined as text and not resolved, so that a path such as "//elsewhere" cannot become the host.
  const { href } = url;
  const target = (origin.baseUrl ?? url.origin) + href.slice(href.indexOf("/", "https://".length));
  const destination = { isZone: !origin.baseUrl && !origin.binding, rewrittenTo };
  const holdsSlot = needsSlot(plan);
  // The slot of a client who leaves is free at once, unless the origin has yet to judge an attempt.
  const endsWithClient = holdsSlot && !plan.limits.some(({ check }) => check.provisional);
  const init: RequestInit = {
    headers: originHeadersOf(live.headers, plan, destination),
    redirect: "manual",
    // A body that Weir reads itself is paid for, and passed on, as the bytes on the wire.
    encodeResponseBody: holdsSlot || plan.limits.some(countsBytes) ? "manual" : "automatic",
    // The runtime ignores a request's own signal here, but not one that follows it.
    signal: endsWithClient ? AbortSignal.any([request.signal]) : undefined,
    // A bound Worker knows only as much of the client as it is handed.
    cf: origin.binding && (request.cf as RequestInit["cf"]),
  };

  const [outgoing, uploaded] = withBody(live, init);
  // A slow upload is the client's doing, so the origin's time starts when that has ended.
  if (uploaded) uploaded.then(() => deadline.start());
  else deadline.start();

  return origin.binding ? origin.binding.fetch(target, outgoing) : fetch(target, outgoing);
}

/** Adds the method and the body. For a body that is still coming, it also gives a promise of its end. */
function withBody(
  { request, method, hasBody, body }: LiveRequest,
  init: RequestInit,
): [RequestInit, Promise<void>?] {
  if (!hasBody) return [Object.assign(init, { method })];
  // The runtime lets these methods inherit a body from another request, but not be given one.
  if (method === "GET" || method === "HEAD") return [new Request(request, init)];
  if (body) return [{ ...init, method, body }];

  // These streams keep the upload's length, and its bytes do not pass through JavaScript.
  const length = request.headers.get("Content-Length");
  const { readable, writable } = length
    ? new FixedLengthStream(Number(length))
    : new IdentityTransformStream();
  // If the upload breaks off, so does the call to the origin, which is where that is handled.
  const uploaded = request.body?.pipeTo(writable).catch(() => {});
  return [{ ...init, method, body: readable }, uploaded];
}

/** A timer that may be started late, or cancelled first. */
class Deadline {
  readonly #durationMs: number;
  #giveUp = () => {};
  #cancelTimer = () => {};
  #isCancelled = false;
  #startedAtMs: number | undefined;

  constructor(durationMs: number) {
    this.#durationMs = durationMs;
  }

  get elapsedMs(): number {
    return this.#startedAtMs === undefined ? 0 : Math.max(0, systemClock.now() - this.#startedAtMs);
  }

  /** Resolves with the answer, or with nothing if the deadline passes first. */
  race(answer: Response | Promise<Response>): Promise<Response | undefined> {
    return new Promise((resolve, reject) => {
      this.#giveUp = () => resolve(undefined);
      Promise.resolve(answer).then(resolve, reject);
    });
  }

  start(): void {
    this.#startedAtMs = systemClock.now();
    if (!this.#isCancelled) this.#cancelTimer = systemClock.after(this.#durationMs, () => this.#giveUp());
  }

  cancel(): void {
    this.#isCancelled = true;
    this.#cancelTimer();
  }
}
