import { sleep } from "../clock.ts";
import type { AlertSettings } from "../config/alerts.ts";
import type { AskForNews, LiveControls } from "../controls/live-controls.ts";
import type { Host } from "../limiter/host.ts";
import type { Decision } from "../operations/answers.ts";
import { type Analytics, writeDataPoints } from "./analytics.ts";
import type { MonitorCall } from "./call.ts";
import { OriginCalls, type Outcome } from "./origin-calls.ts";
import { LATE_MS } from "./origin-counts.ts";
import { MIN_INTERVAL_MS } from "./pacing.ts";
import { type Source, Tally } from "./tally.ts";

/** Work may outlive its request by 30 s. A report that is due later than this is left to a later request. */
const MAX_DELAY_MS = 20_000;
/** A report that has not ended this long after it was due has died with its request. */
const GRACE_MS = 10_000;
/** This is long enough for a lone request to be decided, so that it costs one report and not two. */
const MIN_DELAY_MS = 250;
/**
 * Every tracked name is reported, because a client that is spread thinly over many isolates stands out only in their
 * sum.
 */
const TRACKED_NAMES = 256;

/** A report with no counts is how every release of the monitor can be asked for the controls. */
export const askForNews =
  (call: MonitorCall): AskForNews =>
  (revision) =>
    call((monitor) => monitor.report({ summary: new Tally(0).summary(), revision }));

/** Sends an isolate's counts to the monitor, and takes the controls from its answers. No request waits for it. */
export class Reporter {
  readonly #host: Host;
  readonly #call: MonitorCall | undefined;
  readonly #controls: LiveControls;
  readonly #analytics: Analytics | undefined;
  readonly #alerts: AlertSettings | undefined;
  readonly #originCalls = new OriginCalls();
  #tally = new Tally(TRACKED_NAMES);
  #intervalMs = MIN_INTERVAL_MS;
  #reportedAtMs = -Infinity;
  /** While a report is waiting for its time, there is no need of another. */
  #scheduledUntilMs = 0;

  /** With no `call`, the monitor is off. */
  constructor(
    host: Host,
    call: MonitorCall | undefined,
    controls: LiveControls,
    analytics?: Analytics,
    alerts?: AlertSettings,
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
    this.#schedule();
  }

  /** Counts a call to the origin as it begins. Tell the returned function what came of it. */
  recordCall(): (outcome: Outcome) => void {
    if (!this.#call) return () => {};
    const originCall = this.#originCalls.begin(this.#host.now());
    this.#schedule();
    return (outcome) => {
      this.#originCalls.end(originCall, outcome, this.#host.now());
      this.#schedule();
    };
  }

  /** Counts a request to one of Weir's own routes whose token opened nothing. */
  recordWrongToken(): void {
    if (!this.#call) return;
    this.#tally.countWrongToken();
    this.#schedule();
  }

  /** Counts an attempt that the origin's answer gave back. It is sent in the same report as that answer. */
  recordGivenBack(policy: string): void {
    if (this.#call) this.#tally.countGivenBack(policy);
  }

  /** Makes sure that a report follows whatever was just counted, so that counts arrive even when traffic stops. */
  #schedule(): void {
    const nowMs = this.#host.now();
    if (!this.#call || nowMs < this.#scheduledUntilMs) return;
    const delayMs = this.#delayMsAt(nowMs);
    if (delayMs > MAX_DELAY_MS) return;
    this.#scheduledUntilMs = nowMs + delayMs + GRACE_MS;
    this.#host.waitUntil(this.#report(this.#call, delayMs));
  }

  #delayMsAt(nowMs: number): number {
    const elapsedMs = Math.max(0, nowMs - this.#reportedAtMs);
    return Math.max(MIN_DELAY_MS, this.#intervalMs - elapsedMs);
  }

  async #report(call: MonitorCall, delayMs: number): Promise<void> {
    await sleep(this.#host, delayMs);
    const sending = this.#send(call);
    if (!this.#originCalls.isAnyWaiting) return sending;

    // If the origin hangs and no other request comes, this is the only one that can tell of the calls that go late.
    const reportedAtMs = this.#reportedAtMs;
    await Promise.all([sending, sleep(this.#host, LATE_MS)]);
    const isIdle = this.#reportedAtMs === reportedAtMs && this.#scheduledUntilMs === 0;
    if (isIdle && this.#originCalls.isAnyWaiting && this.#intervalMs <= LATE_MS) await this.#send(call);
  }

  async #send(call: MonitorCall): Promise<void> {
    const { origin, notes } = this.#originCalls.take(this.#host.now());
    const counts = { summary: { ...this.#tally.summary(), origin }, notes, alerts: this.#alerts };
    this.#tally = new Tally(TRACKED_NAMES);
    this.#reportedAtMs = this.#host.now();
    this.#scheduledUntilMs = 0;
    try {
      const news = await this.#controls.hear((revision) =>
        call((monitor) => monitor.report({ ...counts, revision })),
      );
      this.#intervalMs = news.intervalMs;
    } catch {
      // The counts are not sent again. They may have arrived, and an undercount misleads less than a double count.
      // A flooded monitor cannot ask for a longer interval, so the reporter backs off by itself.
      this.#intervalMs = Math.max(this.#intervalMs, Math.min(2 * this.#intervalMs, MAX_DELAY_MS));
    }
  }
}
