import { DurableObject } from "cloudflare:workers";
import type { Rate } from "../algorithms/rate.ts";
import { systemClock } from "../clock.ts";
import { webhookOf } from "../config/alerts.ts";
import type { Amendment, StatedChange } from "../config/policy-change.ts";
import type { Controls, News } from "../controls/protocol.ts";
import { ControlStore } from "../controls/store.ts";
import type { Failure } from "../error.ts";
import { Alerts } from "./alerts.ts";
import { Counters } from "./counters.ts";
import { LoadControl } from "./load-control.ts";
import { Minutes } from "./minutes.ts";
import { Outbox } from "./outbox.ts";
import { CLEANUP_EVERY_MS, Pacing, SAVE_EVERY_MS } from "./pacing.ts";
import type { History, MonitorProtocol, Report } from "./protocol.ts";

/**
 * The one Durable Object that hears from every Worker. It holds the traffic counts and the controls, and sends the
 * alerts. Export it from the Weir Worker, and bind it as `MONITOR` with SQLite storage. An embedded limiter does
 * not use it.
 *
 * @example
 * ```ts
 * export { MonitorObject } from "edge-weir";
 * ```
 */
export class MonitorObject extends DurableObject<unknown> implements MonitorProtocol {
  readonly #minutes = new Minutes(this.ctx.storage.kv);
  readonly #counters = new Counters(this.ctx.storage.kv, this.#minutes);
  readonly #outbox = new Outbox(
    this.ctx.storage.kv,
    webhookOf((this.env as { ALERT_URL?: unknown }).ALERT_URL),
  );
  readonly #alerts = new Alerts(this.ctx.storage.kv, this.#outbox);
  readonly #pacing = new Pacing();
  readonly #load = new LoadControl(this.ctx.storage.kv);
  readonly #controls = new ControlStore(this.ctx.storage.kv, systemClock);
  #savedAtMs = -Infinity;
  #isSaveDue = false;

  async report(report: Report): Promise<News> {
    const { summary, revision, alerts } = report;
    const nowMs = Date.now();
    const { isFull, ...loads } = this.#load.hear(report, nowMs);
    // An answer from the origin may come in a later report than its request, and be all that this report has.
    if (summary.totals.allowed + summary.totals.refused > 0 || summary.origin || summary.wrongTokens) {
      this.#minutes.add(summary, nowMs);
      if (alerts) this.#alerts.hear(report, alerts, nowMs);
      await this.#saveSoon(nowMs);
    }
    return {
      intervalMs: this.#pacing.nextIntervalMs(nowMs, isFull),
      controls: this.#controls.unlessKnown(revision),
      ...loads,
    };
  }

  async history(durationMs: number, { withCounters = false } = {}): Promise<History> {
    return {
      ...this.#minutes.read(durationMs, Date.now()),
      alerts: this.#alerts.holding(Date.now()),
      counters: withCounters ? this.#counters.read(Date.now()) : undefined,
      controls: this.#controls.inForce(),
      ...this.#load.status(Date.now()),
    };
  }

  async ban(address: string, durationMs: number | null): Promise<Controls | Failure> {
    return this.#controls.ban(address, durationMs);
  }

  async unban(address: string): Promise<Controls> {
    return this.#controls.unban(address);
  }

  async brake(rate: Rate | null, durationMs: number | null): Promise<Controls> {
    return this.#controls.brake(rate, durationMs);
  }

  async setPolicy(policy: string, change: StatedChange | null, durationMs: number | null): Promise<Controls> {
    return this.#controls.setPolicy(policy, change, durationMs);
  }

  async amendPolicy(amendment: Amendment): Promise<Controls> {
    return this.#controls.amendPolicy(amendment);
  }

  override async alarm(): Promise<void> {
    await this.#outbox.deliver();
    this.#counters.catchUp(Date.now());
    this.#minutes.forgetOld(Date.now());
    await this.#wakeBy(this.#minutes.isEmpty ? Infinity : Date.now() + CLEANUP_EVERY_MS);
  }

  /** A pending timer is billed as time awake, so one is set only when reports come faster than saves. */
  async #saveSoon(nowMs: number): Promise<void> {
    // A new message gets its alarm at once, as a timer would not outlive a restart.
    if (this.#outbox.dueAtMs <= nowMs) return this.#save();
    if (this.#isSaveDue) return;
    if (nowMs - this.#savedAtMs >= SAVE_EVERY_MS) return this.#save();
    this.#isSaveDue = true;
    setTimeout(() => this.#save(), SAVE_EVERY_MS);
  }

  async #save(): Promise<void> {
    this.#isSaveDue = false;
    this.#savedAtMs = Date.now();
    this.#minutes.save();
    this.#alerts.save();
    await this.#wakeBy(Date.now() + CLEANUP_EVERY_MS);
  }

  /** Messages are sent from the alarm, so no report waits for the webhook, and a retry needs no traffic. */
  async #wakeBy(cleanupAtMs: number): Promise<void> {
    const alarmAtMs = (await this.ctx.storage.getAlarm()) ?? Infinity;
    const dueAtMs = Math.min(cleanupAtMs, this.#outbox.dueAtMs);
    if (dueAtMs < alarmAtMs) await this.ctx.storage.setAlarm(dueAtMs);
  }
}
