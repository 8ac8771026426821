import { DurableObject } from "cloudflare:workers";
import type { Rate } from "../algorithms/rate.ts";
import { MAX_BANS } from "../bounds.ts";
import { webhookOf } from "../config/alerts.ts";
import type { Failure } from "../error.ts";
import { Alerts } from "./alerts.ts";
import { Counters } from "./counters.ts";
import { Minutes } from "./minutes.ts";
import { Outbox } from "./outbox.ts";
import { Pacing } from "./pacing.ts";
import type { Controls, History, MonitorProtocol, Report, ReportReply } from "./protocol.ts";
import { hasTraffic } from "./tally.ts";

const FORMAT_VERSION = 1;
const CONTROLS_RECORD = "controls";
/** Counts are written at most this often, so this much is all that a crash can lose. */
const SAVE_EVERY_MS = 1500;
const CLEANUP_EVERY_MS = 6 * 60 * 60_000;

/**
 * The one Durable Object that hears from every Worker. It holds the traffic counts, the bans and the brake, and sends
 * the alerts. Export it from the Weir Worker, and bind it as `MONITOR` with SQLite storage. An embedded limiter does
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
  #controls = loadControls(this.ctx.storage.kv);
  #savedAtMs = -Infinity;
  #isSaveDue = false;

  async report({ summary, revision, alerts }: Report): Promise<ReportReply> {
    const nowMs = Date.now();
    if (hasTraffic(summary)) {
      this.#minutes.add(summary, nowMs);
      if (alerts) this.#alerts.hear(summary, alerts, nowMs);
      await this.#saveSoon(nowMs);
    }
    return {
      intervalMs: this.#pacing.nextIntervalMs(nowMs),
      controls: revision === this.#controls.revision ? undefined : this.#inForce(),
    };
  }

  async history(durationMs: number, { withCounters = false } = {}): Promise<History> {
    return {
      ...this.#minutes.read(durationMs, Date.now()),
      alerts: this.#alerts.holding,
      counters: withCounters ? this.#counters.read(Date.now()) : undefined,
      controls: this.#inForce(),
    };
  }

  async ban(address: string, durationMs: number | null): Promise<Controls | Failure> {
    const others = this.#bansBut(address);
    if (others.length >= MAX_BANS) {
      return {
        error: {
          status: 400,
          detail: `address: there are ${MAX_BANS} bans already; lift some, or ban a range`,
        },
      };
    }
    return this.#change({ bans: [...others, { address, endsAtMs: endOf(durationMs) }] });
  }

  async unban(address: string): Promise<Controls> {
    return this.#change({ bans: this.#bansBut(address) });
  }

  async brake(rate: Rate | null, durationMs: number | null): Promise<Controls> {
    return this.#change({ brake: rate && { rate, endsAtMs: endOf(durationMs) } });
  }

  override async alarm(): Promise<void> {
    await this.#outbox.deliver();
    this.#counters.catchUp(Date.now());
    this.#minutes.forgetOld(Date.now());
    await this.#wakeBy(this.#minutes.isEmpty ? Infinity : Date.now() + CLEANUP_EVERY_MS);
  }

  #inForce(): Controls {
    const { revision, bans, brake } = this.#controls;
    const isInForce = ({ endsAtMs }: { endsAtMs: number | null }) => (endsAtMs ?? Infinity) > Date.now();
    return { revision, bans: bans.filter(isInForce), brake: brake && isInForce(brake) ? brake : null };
  }

  #bansBut(address: string) {
    return this.#inForce().bans.filter((ban) => ban.address !== address);
  }

  #change(change: Partial<Controls>): Controls {
    // The revision follows the clock, so that Workers still take changes from a monitor whose storage was deleted.
    const revision = Math.max(this.#controls.revision + 1, Date.now());
    this.#controls = { ...this.#inForce(), ...change, revision };
    this.ctx.storage.kv.put(CONTROLS_RECORD, { ...this.#controls, version: FORMAT_VERSION });
    return this.#controls;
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

/** Throws on a format from a later release. Workers then keep what they know, and the record is left intact. */
function loadControls(kv: SyncKvStorage): Controls {
  const record = kv.get<Controls & { version: number }>(CONTROLS_RECORD);
  if (!record) return { revision: 0, bans: [], brake: null };
  const { version, ...controls } = record;
  if (version !== FORMAT_VERSION)
    throw new Error(
      `bans and the brake are stored in format ${version}, and this release reads ${FORMAT_VERSION}`,
    );
  return controls;
}

function endOf(durationMs: number | null): number | null {
  return durationMs === null ? null : Date.now() + durationMs;
}
