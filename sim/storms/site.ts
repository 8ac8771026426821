import { sleep } from "../../src/clock.ts";
import { parseConfig, type WorkerOptions } from "../../src/config/config.ts";
import { LiveControls } from "../../src/controls/live-controls.ts";
import { memoryBackend } from "../../src/limiter/backends/memory.ts";
import { plainHost } from "../../src/limiter/host.ts";
import { LoadControl } from "../../src/monitor/load-control.ts";
import { Pacing } from "../../src/monitor/pacing.ts";
import type { MonitorCall, Report } from "../../src/monitor/protocol.ts";
import { askForNews, Reporter } from "../../src/monitor/reporter.ts";
import { type ProxyParts, proxy } from "../../src/proxy/proxy.ts";
import type { Random } from "../random.ts";
import type { Send } from "../stage/stage.ts";
import type { Time } from "../world/time.ts";

const ROUND_TRIP_MS = 200;
const MAX_SKEW_MS = 50;
/** This stands for the status of a request whose visitor left. */
const LEFT = 499;

/** An origin that hangs keeps the calls that it gets, and works through them afterwards. */
export type OriginOutage = "hangs" | "refuses connections" | "answers 503";

export interface SiteOptions extends Pick<WorkerOptions, "rules" | "settings"> {
  isolates: number;
  /** Each isolate is its own distance from the origin, up to this long a round trip. */
  originDistanceMs?: number;
  /** Whether Cloudflare's cache answers for a path. */
  isCached?(path: string): boolean;
  /** Visitors leave after this long with no answer, and their requests die at once. */
  patienceMs?: number;
}

/** The real proxy in many isolates, with the monitor's overload control, in virtual time. */
export class Site {
  /** While this is set, every call to the monitor fails in this way. */
  monitorOutage: "error" | "silence" | undefined;
  monitorCalls = 0;
  /** The requests that the monitor was told would have been turned away, but for shadow mode. */
  shadowed = 0;
  readonly #patienceMs: number | undefined;
  #originOutage: { kind: OriginOutage; over: Promise<void> } | undefined;
  readonly #time: Time;
  readonly #random: Random;
  readonly #isolates: ProxyParts[];
  readonly #machines = { isAlive: true };
  readonly #records = new Map<string, unknown>();
  #monitor = this.#openMonitor();

  constructor(time: Time, random: Random, serve: (path: string) => Promise<number>, options: SiteOptions) {
    const { isolates, originDistanceMs = 0, rules, settings, isCached } = options;
    this.#patienceMs = options.patienceMs;
    this.#time = time;
    this.#random = random;
    const configured = parseConfig({}, { rules, settings: { overload: true, ...settings } });
    this.#isolates = Array.from({ length: isolates }, () => {
      const host = plainHost(time.of(this.#machines, random.integer(-MAX_SKEW_MS, MAX_SKEW_MS)), random.next);
      const distanceMs = random.integer(0, originDistanceMs);
      const fetch = async (url: string) => {
        const path = url.slice(url.indexOf("/", "https://".length));
        if (isCached?.(path)) return new Response(null, { headers: { "CF-Cache-Status": "HIT" } });
        const outage = this.#originOutage;
        if (outage?.kind === "refuses connections") throw new Error("connection refused");
        if (outage?.kind === "hangs") await outage.over;
        const status = outage?.kind === "answers 503" ? 503 : await serve(path);
        if (distanceMs > 0) await sleep(time, distanceMs);
        return new Response(null, { status });
      };
      const config = { ...configured, origin: { binding: { fetch } } };
      const controls = new LiveControls(host, config, askForNews(this.#call));
      const reporter = new Reporter(host, this.#call, controls);
      return { config, host, controls, reporter, backend: memoryBackend(host) };
    });
  }

  get status() {
    return this.#monitor.load.status(this.#time.now());
  }

  async failOrigin(kind: OriginOutage, durationMs: number): Promise<void> {
    this.#originOutage = { kind, over: sleep(this.#time, durationMs) };
    await this.#originOutage.over;
    this.#originOutage = undefined;
  }

  /** Calls that hang would go on reporting until their deadline. */
  shutDown(): void {
    this.#machines.isAlive = false;
  }

  /** The monitor loses its memory, as in a deploy. */
  restartMonitor(): void {
    this.#monitor = this.#openMonitor();
  }

  readonly send: Send = async ({ path, address, cookie, isPage, method }) => {
    const headers = new Headers({ "CF-Connecting-IP": address, Accept: isPage ? "text/html" : "*/*" });
    if (cookie) headers.set("Cookie", cookie);
    // Node.js takes longer to make a real `Request` than the proxy takes to answer it.
    const request = { url: `https://example.com${path}`, method: method ?? "GET", headers, body: null };
    const response = await this.#proxy(request as Request, this.#random.pick(this.#isolates));
    return {
      status: response.status,
      setCookie: response.headers.get("Set-Cookie") ?? undefined,
      retryAfterSeconds: Number(response.headers.get("Retry-After")),
    };
  };

  #proxy(request: Request, isolate: ProxyParts): Promise<Response> {
    if (this.#patienceMs === undefined) return proxy(request, isolate);
    // A request that has died hears nothing more from its timers or from the origin.
    const life = { isAlive: true };
    const host = { ...isolate.host, after: this.#time.of(life, 0).after };
    const { config } = isolate;
    async function fetch(url: string, init: RequestInit) {
      const answer = await config.origin?.binding?.fetch(url, init);
      return life.isAlive ? (answer as Response) : new Promise<never>(() => {});
    }
    const leaving = sleep(this.#time, this.#patienceMs).then(() => {
      life.isAlive = false;
      return new Response(null, { status: LEFT });
    });
    return Promise.race([
      leaving,
      proxy(request, { ...isolate, host, config: { ...config, origin: { binding: { fetch } } } }),
    ]);
  }

  readonly #call: MonitorCall = async (ask) => {
    this.monitorCalls++;
    await sleep(this.#time, this.monitorOutage === "silence" ? 8000 : ROUND_TRIP_MS / 2);
    if (this.monitorOutage) throw new Error("the monitor is down");
    const answer = await ask({ report: async (report: Report) => this.#hear(report) } as never);
    await sleep(this.#time, ROUND_TRIP_MS / 2);
    return answer;
  };

  #hear(report: Report) {
    const nowMs = this.#time.now();
    this.shadowed += report.summary.totals.wouldRefuse;
    const load = report.load && this.#monitor.load.hear(report.load, nowMs);
    return { intervalMs: this.#monitor.pacing.nextIntervalMs(nowMs, load?.cutoff !== undefined), load };
  }

  #openMonitor() {
    const get = <Value>(name: string) => structuredClone(this.#records.get(name)) as Value;
    const put = (name: string, value: unknown) => void this.#records.set(name, structuredClone(value));
    return { load: new LoadControl({ get, put }), pacing: new Pacing() };
  }
}
