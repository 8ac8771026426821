import { type ByOrigin, joinByOrigin, splitByOrigin } from "../by-origin.ts";
import type { Config } from "../config/config.ts";
import type { PolicyTable } from "../config/policy.ts";
import type { Host } from "../limiter/host.ts";
import { Waiters } from "../limiter/waiters.ts";
import { Gate } from "../overload/gate.ts";
import type { LoadReport } from "../overload/protocol.ts";
import { AddressSet, readRange } from "../rules/address.ts";
import type { Origin } from "../rules/origins.ts";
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
  loads?: ByOrigin<LoadReport>;
}

export type AskForNews = (asking: Asking) => Promise<News>;

/** An isolate's copy of the controls. It stays in force if the monitor fails. */
export class LiveControls {
  /** Whether any origin has a cutoff, which is a control that the monitor makes by itself. */
  hasCutoff = false;
  /** Each origin under overload control has one, by its name. */
  readonly #gates = new Map<string, Gate>();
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
    for (const { name, overload } of configured.origins)
      if (askForNews && overload) this.#gates.set(name, new Gate(host, overload));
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

  gateOf(origin: Origin | undefined): Gate | undefined {
    return origin && this.#gates.get(origin.name);
  }

  /** For how long news has been due. In a new isolate that is for ever. */
  get overdueMs(): number {
    return this.#host.now() - this.#dueAtMs;
  }

  /** Returns true only for the first `most` callers since news was last heard, and never for an origin that is full. */
  takeHeadStart(most: number, origin?: Origin): boolean {
    return !this.gateOf(origin)?.cutoff && this.#headStarts++ < most;
  }

  /** Takes the controls that the monitor answered a change with, so that the Worker that made it obeys at once. */
  adopt(controls: Controls): void {
    if (controls.revision > this.#inForce.controls.revision) this.#apply(controls);
  }

  /** Asks for news in the given way, and takes it in. A report is one such way. Rejects if the monitor fails. */
  async hear(ask: AskForNews): Promise<News> {
    const askedAtMs = this.#host.now();
    try {
      const [load, loads] = splitByOrigin(Array.from(this.#gates, ([name, gate]) => [name, gate.report()]));
      const news = await ask({ revision: this.#inForce.controls.revision, load, loads });
      if (news.controls) this.adopt(news.controls);
      this.#hearLoad(news);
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
  #hearLoad(news: News | undefined): void {
    const loads = joinByOrigin(news?.load, news?.loads);
    const hadCutoff = this.hasCutoff;
    this.hasCutoff = false;
    for (const [name, gate] of this.#gates) {
      gate.hear(loads.get(name));
      if (gate.cutoff) this.hasCutoff = true;
    }
    if (hadCutoff || this.hasCutoff) this.#inForce = { ...this.#inForce };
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
