import type { Config } from "../config/config.ts";
import type { PolicyTable } from "../config/policy.ts";
import type { Host } from "../limiter/host.ts";
import { Waiters } from "../limiter/waiters.ts";
import { Gate } from "../overload/gate.ts";
import type { LoadNews, LoadReport } from "../overload/protocol.ts";
import { AddressSet, readRange } from "../rules/address.ts";
import type { ControlsInForce } from "../rules/route.ts";
import { addressRule } from "../rules/rule.ts";
import { pull } from "./brake.ts";
import { type ChangedConfig, layChanges } from "./changed-config.ts";
import { type Controls, inForceAt, type News, NO_CONTROLS } from "./protocol.ts";

/** This is enough for a monitor that is asleep and an ocean away. */
const MAX_WAIT_MS = 750;
/** A call for news that has failed, or has died with its request, is followed by another after this long. */
const RETRY_AFTER_MS = 30_000;

/** What one request is decided under. It is replaced whenever any part changes, and is never changed itself. */
type InForce = ChangedConfig & ControlsInForce & { controls: Required<Controls> };

/** What every call for news tells the monitor. */
export interface Asking {
  revision: number;
  load?: LoadReport;
}

export type AskForNews = (asking: Asking) => Promise<News>;

/** An isolate's copy of the controls. It stays in force if the monitor fails. */
export class LiveControls {
  /** This is there if overload control is on. Its cutoff is a control that the monitor makes by itself. */
  readonly gate: Gate | undefined;
  readonly #host: Host;
  readonly #configured: Config;
  readonly #askForNews: AskForNews | undefined;
  #inForce: InForce;
  /** When the first of the controls in force ends. */
  #untilMs = Infinity;
  /** When the monitor wanted to be asked again. Reports see to that, but an idle isolate makes none. */
  #dueAtMs: number;
  /** How many requests have gone ahead of the news that is due. None may in a new isolate, which knows no ban. */
  #headStarts = Infinity;
  /** When the last call to the monitor failed, if it did. */
  #failedAtMs: number | undefined;
  /** The call for news that is under way, with the requests that wait for it. */
  #hearing: { sinceMs: number; waiters: Waiters } | undefined;

  /** With no `askForNews`, the monitor is off. */
  constructor(host: Host, configured: Config, askForNews?: AskForNews) {
    this.#host = host;
    this.#configured = configured;
    this.#askForNews = askForNews;
    const { overload } = configured.settings;
    this.gate = askForNews && overload && new Gate(host, overload);
    this.#dueAtMs = askForNews ? -Infinity : Infinity;
    this.#inForce = { config: configured, changes: [], controls: NO_CONTROLS };
  }

  get inForce(): InForce {
    if (this.#host.now() >= this.#untilMs) this.#apply(this.#inForce.controls);
    return this.#inForce;
  }

  /** The policies as they are in force whenever they are looked up. */
  get policies(): PolicyTable {
    const current = () => this.inForce.config.policies;
    return {
      find: (name) => current().find(name),
      get all() {
        return current().all;
      },
    };
  }

  /** For how long news has been due. In a new isolate that is for ever. */
  get overdueMs(): number {
    return this.#host.now() - this.#dueAtMs;
  }

  /** Returns true only for the first `most` callers since news was last heard, and never while the origin is full. */
  takeHeadStart(most: number): boolean {
    return !this.gate?.cutoff && this.#headStarts++ < most;
  }

  /** Takes the controls that the monitor answered a change with, so that the Worker that made it obeys at once. */
  adopt(controls: Controls): void {
    if (controls.revision > this.#inForce.controls.revision) this.#apply(controls);
  }

  /** Asks for news in the given way, and takes it in. A report is one such way. Rejects if the monitor fails. */
  async hear(ask: AskForNews): Promise<News> {
    const askedAtMs = this.#host.now();
    try {
      const news = await ask({ revision: this.#inForce.controls.revision, load: this.gate?.report() });
      if (news.controls) this.adopt(news.controls);
      this.#hearLoad(news.load);
      this.#dueAtMs = Math.max(this.#dueAtMs, askedAtMs + news.intervalMs);
      this.#headStarts = 0;
      this.#failedAtMs = undefined;
      return news;
    } catch (error) {
      this.#failedAtMs = this.#host.now();
      this.#hearLoad(undefined);
      this.#host.logOutage("monitor-failed", error);
      throw error;
    }
  }

  /** Hears the news however long it takes, for an admin who can afford the round trip. It never rejects. */
  async refresh(): Promise<InForce> {
    if (this.#askForNews) await this.hear(this.#askForNews).catch(() => {});
    return this.inForce;
  }

  /**
   * Waits briefly for news, if that is overdue by more than the given time. Requests that come together share one call,
   * and none waits for a monitor that has failed until a call gets through again.
   */
  async catchUp(toleratedMs: number): Promise<void> {
    if (this.overdueMs <= toleratedMs) return;
    const nowMs = this.#host.now();
    const triedAtMs = Math.max(this.#hearing?.sinceMs ?? -Infinity, this.#failedAtMs ?? -Infinity);
    if (nowMs >= triedAtMs + RETRY_AFTER_MS) this.#startHearing();
    const hearing = this.#failedAtMs === undefined ? this.#hearing : undefined;
    const leftMs = (hearing?.sinceMs ?? -Infinity) + MAX_WAIT_MS - nowMs;
    if (leftMs > 0) await hearing?.waiters.wait(leftMs);
    if (this.overdueMs > Math.max(toleratedMs, MAX_WAIT_MS)) this.#hearLoad(undefined);
  }

  /** A request that was routed under another cutoff is routed again, as after any change of the controls. */
  #hearLoad(news: LoadNews | undefined): void {
    if (news?.cutoff || this.gate?.cutoff) this.#inForce = { ...this.#inForce };
    this.gate?.hear(news);
  }

  #startHearing(): void {
    const hearing = { sinceMs: this.#host.now(), waiters: new Waiters(this.#host) };
    this.#hearing = hearing;
    this.#host.waitUntil(
      this.refresh().then(() => {
        this.#hearing = undefined;
        hearing.waiters.wakeAll();
      }),
    );
  }

  #apply(heard: Controls): void {
    const controls = inForceAt(heard, this.#host.now());
    const { bans, brake, changes } = controls;
    this.#untilMs = Math.min(...[...bans, brake, ...changes].map((one) => one?.endsAtMs ?? Infinity));
    const banned = new AddressSet(bans.map(({ address }) => readRange(address)));
    this.#inForce = {
      ...layChanges(this.#configured, changes),
      controls,
      banRule: addressRule("deny", banned, "the address is banned"),
      brake: brake ? pull(brake) : undefined,
    };
  }
}
