import { ANY_HOST, splitByOrigin } from "../by-origin.ts";
import { sleep, systemClock } from "../clock.ts";
import type { AskForNews, LiveControls } from "../controls/live-controls.ts";
import type { Host } from "../limiter/host.ts";
import { type Namespace, type Placement, stubOf } from "../limiter/namespace.ts";
import type { Decision } from "../operations/answers.ts";
import type { Origin } from "../rules/origins.ts";
import { type Analytics, writeDataPoints } from "./analytics.ts";
import { reportDelayMs } from "./pacing.ts";
import type { AlertTerms, CallNotes, MonitorCall, ResponseClass } from "./protocol.ts";
import { ERRORS, HURRY, LATE_MS, LATENCY_BOUNDS_MS, MIN_INTERVAL_MS } from "./protocol.ts";
import { type Source, Tally } from "./tally.ts";

/** There is one monitor for everybody, so it may be far away, and a day's history takes it a while. */
const TIMEOUT_MS = 8000;
/** Work may outlive its request by 30 s. A report that is due later than this is left to a later request. */
const MAX_DELAY_MS = 20_000;
/** A report that has not ended this long after it was due has died with its request. */
const GRACE_MS = 10_000;
/** Every tracked name is reported, as a visitor who is spread thinly over many isolates stands out only in their sum. */
const TRACKED_NAMES = 256;
/** With these values of `CF-Cache-Status`, Cloudflare answered whether or not the origin could. */
const FROM_CACHE = ["HIT", "STALE", "UPDATING"];

/** What came of a call to the origin. */
export interface Outcome {
  /** There is none if the visitor broke the call off. */
  kind?: ResponseClass;
  status?: number;
  latencyMs?: number;
  isCached?: boolean;
}

interface OriginCall {
  originName: string;
  beganAtMs: number;
}

type Notes = CallNotes & { asked: number };

/** Without notes on the origin "*", the monitor would take every request in the report to be for it. */
const noNotes = () => new Map<string, Notes>([[ANY_HOST, { asked: 0, cached: 0 }]]);

export const isFromCache = (answer: Response) =>
  FROM_CACHE.includes(answer.headers.get("CF-Cache-Status") ?? "");

export const classOf = (status: number) =>
  (status >= 100 && status < 500 ? `${Math.floor(status / 100)}xx` : "5xx") as ResponseClass;

export const connectMonitor =
  (namespace: Namespace, placement?: Placement): MonitorCall =>
  (ask) =>
    new Promise((resolve, reject) => {
      const answer = ask(stubOf(namespace, "monitor", placement));
      const giveUp = () => reject(new Error(`no answer within ${TIMEOUT_MS} ms`));
      answer.then(resolve, reject).finally(systemClock.after(TIMEOUT_MS, giveUp));
    });

/** A report with no counts is how every release of the monitor can be asked for the controls. */
export const askForNews =
  (call: MonitorCall): AskForNews =>
  (asking) =>
    call((monitor) => monitor.report({ summary: new Tally(0).summary(), ...asking }));

/** Tells the monitor what an isolate has seen, and takes the controls from its answers. No request waits for it. */
export class Reporter {
  readonly #host: Host;
  readonly #call: MonitorCall | undefined;
  readonly #controls: LiveControls;
  readonly #analytics: Analytics | undefined;
  readonly #alerts: AlertTerms | undefined;
  /**
   * The calls at the origin, the oldest first. A call leaves when it ends or is found late, so one that dies with its
   * request is counted all the same, and is not kept for ever.
   */
  readonly #waiting = new Set<OriginCall>();
  #tally = new Tally(TRACKED_NAMES);
  #notes = noNotes();
  #intervalMs = MIN_INTERVAL_MS;
  #minDelayMs = reportDelayMs();
  #reportedAtMs = -Infinity;
  /** When the report that is waiting for its time is due. Only a sooner one takes its place. */
  #dueAtMs: number | undefined;

  /** With no `call`, the monitor is off. */
  constructor(
    host: Host,
    call: MonitorCall | undefined,
    controls: LiveControls,
    analytics?: Analytics,
    alerts?: AlertTerms,
  ) {
    this.#host = host;
    this.#call = call;
    this.#controls = controls;
    this.#analytics = analytics;
    this.#alerts = alerts;
  }

  /** Counts one request. */
  record(decisions: Decision[], source: Source = {}): void {
    if (this.#analytics) writeDataPoints(this.#analytics, decisions, source);
    if (!this.#call) return;
    this.#tally.count(decisions, source);
    if (source.origin) this.#notesOn(source.origin.name).asked++;
    this.#minDelayMs = this.#controls.hasCutoff ? reportDelayMs() : reportDelayMs(decisions?.[0]);
    this.schedule(source.origin);
  }

  /** Counts a call to an origin as it begins. Tell the returned function what came of it. */
  recordCall(origin?: Origin): (outcome: Outcome) => void {
    if (!this.#call) return () => {};
    const originCall = { originName: origin?.name ?? ANY_HOST, beganAtMs: this.#host.now() };
    this.#waiting.add(originCall);
    this.#tally.ofOrigin(originCall.originName).requests++;
    this.schedule(origin);
    return (outcome) => {
      this.#countEnd(originCall, outcome);
      this.schedule(origin);
    };
  }

  /** Counts a request to one of Weir's own endpoints whose token opened nothing. */
  recordWrongToken(): void {
    this.#tally.wrongTokens++;
    this.schedule();
  }

  /** Counts an attempt that the origin's answer gave back. It is sent in the same report as that answer. */
  recordGivenBack(policy: string): void {
    this.#tally.ofPolicy(policy).givenBack++;
  }

  #countEnd(originCall: OriginCall, { kind, latencyMs, isCached }: Outcome): void {
    // The origin owes an answer even to a visitor who has left, so such a call goes on waiting.
    if (!kind) return;
    if (kind === "timeout" || this.#isLate(originCall)) this.#countLate(originCall);
    this.#waiting.delete(originCall);
    const { responses, latency } = this.#tally.ofOrigin(originCall.originName);
    responses[kind]++;
    if (latencyMs !== undefined) {
      const bucket = LATENCY_BOUNDS_MS.findLastIndex((boundMs) => latencyMs > boundMs) + 1;
      latency.counts[bucket] = (latency.counts[bucket] ?? 0) + 1;
      latency.sumMs += latencyMs;
    }
    if (ERRORS.includes(kind)) {
      const notes = this.#notesOn(originCall.originName);
      notes.failedAtMs = Math.max(notes.failedAtMs ?? 0, originCall.beganAtMs);
    } else if (isCached) this.#notesOn(originCall.originName).cached++;
  }

  #notesOn(originName: string): Notes {
    let notes = this.#notes.get(originName);
    if (!notes) {
      notes = { asked: 0, cached: 0 };
      this.#notes.set(originName, notes);
    }
    return notes;
  }

  #isLate({ beganAtMs }: OriginCall): boolean {
    return this.#host.now() - beganAtMs >= LATE_MS;
  }

  #countLate(originCall: OriginCall): void {
    if (!this.#waiting.delete(originCall)) return;
    this.#tally.ofOrigin(originCall.originName).late++;
    const notes = this.#notesOn(originCall.originName);
    notes.lateSinceMs = Math.min(notes.lateSinceMs ?? Infinity, originCall.beganAtMs);
  }

  /**
   * Makes sure that a report follows whatever was just counted, so that counts arrive even when traffic stops. It leaves
   * sooner if that concerns an origin which seems to be filling up.
   */
  schedule(origin?: Origin): void {
    if (!this.#call) return;
    const nowMs = this.#host.now();
    const gate = this.#controls.gateOf(origin);
    const isUrgent = gate && !gate.cutoff && gate.watch.isTroubled;
    const leftMs = this.#intervalMs / (isUrgent ? HURRY : 1) - Math.max(0, nowMs - this.#reportedAtMs);
    const delayMs = Math.max(isUrgent ? 0 : this.#minDelayMs, leftMs);
    const dueAtMs = this.#dueAtMs ?? -Infinity;
    if (delayMs > MAX_DELAY_MS || (nowMs + delayMs >= dueAtMs && nowMs < dueAtMs + GRACE_MS)) return;
    this.#dueAtMs = nowMs + delayMs;
    this.#host.waitUntil(this.#report(this.#call, this.#dueAtMs));
  }

  async #report(call: MonitorCall, dueAtMs: number): Promise<void> {
    await sleep(this.#host, dueAtMs - this.#host.now());
    if (this.#dueAtMs !== dueAtMs) return;
    const sending = this.#send(call);
    if (this.#waiting.size === 0) return sending;

    // If the origin hangs and no other request comes, this is the only one that can tell of the calls that go late.
    const reportedAtMs = this.#reportedAtMs;
    await Promise.all([sending, sleep(this.#host, LATE_MS)]);
    const isIdle = this.#reportedAtMs === reportedAtMs && this.#dueAtMs === undefined;
    if (isIdle && this.#waiting.size > 0 && this.#intervalMs <= LATE_MS) await this.#send(call);
  }

  async #send(call: MonitorCall): Promise<void> {
    for (const originCall of this.#waiting) if (this.#isLate(originCall)) this.#countLate(originCall);
    const [notes, otherNotes] = splitByOrigin([...this.#notes]);
    const counts = { summary: this.#tally.summary(), notes, otherNotes, alerts: this.#alerts };
    this.#tally = new Tally(TRACKED_NAMES);
    this.#notes = noNotes();
    this.#reportedAtMs = this.#host.now();
    this.#dueAtMs = undefined;
    try {
      const news = await this.#controls.hear((asking) =>
        call((monitor) => monitor.report({ ...counts, ...asking })),
      );
      this.#intervalMs = news.intervalMs;
    } catch {
      // The counts are not sent again. They may have arrived, and an undercount misleads less than a double count.
      // A flooded monitor cannot ask for a longer interval, so the reporter backs off by itself.
      this.#intervalMs = Math.max(this.#intervalMs, Math.min(2 * this.#intervalMs, MAX_DELAY_MS));
    }
  }
}
