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
import type { Send, StageAnswer, StageRequest } from "../stage/stage.ts";
import type { Time } from "../world/time.ts";

const ROUND_TRIP_MS = 200;
const MAX_SKEW_MS = 50;
/** This stands for the status of a request whose visitor left. */
const LEFT = 499;
export const NEIGHBOUR = "neighbour.example.com";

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
  /** Serves the host `NEIGHBOUR`, as a second origin behind the same isolates and monitor. */
  neighbour?(path: string): Promise<number>;
}

/** A request carries this to the origin as its `cf`. */
type Life = { isAlive: boolean };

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
    const { isolates, originDistanceMs = 0, rules, settings, isCached, neighbour } = options;
    this.#patienceMs = options.patienceMs;
    this.#time = time;
    this.#random = random;
    const table: Record<string, string> = { "*": "zone", ...(neighbour && { [NEIGHBOUR]: "zone" }) };
    const configured = parseConfig({}, { origin: table, rules, settings: { overload: true, ...settings } });
    this.#isolates = Array.from({ length: isolates }, () => {
      const host = plainHost(time.of(this.#machines, random.integer(-MAX_SKEW_MS, MAX_SKEW_MS)), random.next);
      const distanceMs = random.integer(0, originDistanceMs);
      const answer = async (url: string) => {
        const path = url.slice(url.indexOf("/", "https://".length));
        if (neighbour && url.includes(NEIGHBOUR))
          return new Response(null, { status: await neighbour(path) });
        if (isCached?.(path)) return new Response(null, { headers: { "CF-Cache-Status": "HIT" } });
        const outage = this.#originOutage;
        if (outage?.kind === "refuses connections") throw new Error("connection refused");
        if (outage?.kind === "hangs") await outage.over;
        const status = outage?.kind === "answers 503" ? 503 : await serve(path);
        if (distanceMs > 0) await sleep(time, distanceMs);
        return new Response(null, { status });
      };
      const fetch = (url: string, init: RequestInit) => {
        const { cf: life } = init as { cf?: Life };
        if (!life) return answer(url);
        return answer(url).then((response) => (life.isAlive ? response : new Promise<never>(() => {})));
      };
      const config = {
        ...configured,
        origins: configured.origins.map((one) => ({ ...one, binding: { fetch } })),
      };
      const controls = new LiveControls(host, config, askForNews(this.#call));
      const reporter = new Reporter(host, this.#call, controls);
      return { config, host, controls, reporter, backend: memoryBackend(host) };
    });
  }

  get status() {
    return this.#monitor.load.status(this.#time.now()).overload;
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

  readonly send: Send = (request) => this.sendTo("example.com", request);

  async sendTo(host: string, { path, address, cookie, isPage, method }: StageRequest): Promise<StageAnswer> {
    const headers = new Headers({ "CF-Connecting-IP": address, Accept: isPage ? "text/html" : "*/*" });
    if (cookie) headers.set("Cookie", cookie);
    // Node.js takes longer to make a real `Request` than the proxy takes to answer it.
    const request = { url: `https://${host}${path}`, method: method ?? "GET", headers, body: null };
    const response = await this.#proxy(request as Request, this.#random.pick(this.#isolates));
    return {
      status: response.status,
      setCookie: response.headers.get("Set-Cookie") ?? undefined,
      retryAfterSeconds: Number(response.headers.get("Retry-After")),
    };
  }

  #proxy(request: Request, isolate: ProxyParts): Promise<Response> {
    if (this.#patienceMs === undefined) return proxy(request, isolate);
    // A request that has died hears nothing more from its timers or from the origin.
    const life = { isAlive: true };
    const host = { ...isolate.host, after: this.#time.of(life, 0).after };
    const leaving = sleep(this.#time, this.#patienceMs).then(() => {
      life.isAlive = false;
      return new Response(null, { status: LEFT });
    });
    return Promise.race([leaving, proxy(Object.assign(request, { cf: life }), { ...isolate, host })]);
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
    const { isFull, ...loads } = this.#monitor.load.hear(report, nowMs);
    return { intervalMs: this.#monitor.pacing.nextIntervalMs(nowMs, isFull), ...loads };
  }

  #openMonitor() {
    const get = <Value>(name: string) => structuredClone(this.#records.get(name)) as Value;
    const put = (name: string, value: unknown) => void this.#records.set(name, structuredClone(value));
    return { load: new LoadControl({ get, put }), pacing: new Pacing() };
  }
}
