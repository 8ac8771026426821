import { sleep } from "../../clock.ts";
import { withRefusalCache } from "../../limiter/backends/refusal-cache.ts";
import { Grants } from "../../limiter/grants.ts";
import { type Host, plainHost } from "../../limiter/host.ts";
import { Memory } from "../../limiter/leases/memory.ts";
import { type LeasingBackend, withLeases } from "../../limiter/leases/with-leases.ts";
import { isOwnPath, OWN_PATH } from "../../paths.ts";
import { admit, isAdmitted } from "../../proxy/admit.ts";
import { refundsOf, trueCostsOf } from "../../rules/attempts.ts";
import { holdsUntilAnswered } from "../../rules/checks.ts";
import { type Forwarding, type Route, type Site, UNCOUNTED } from "../../rules/route.ts";
import type { LogEntry } from "../logs/entry.ts";
import { CountingObjects } from "./counting-objects.ts";
import { LogTime, letOthersRun } from "./log-time.ts";
import { answerOf } from "./logged-request.ts";
import { Router } from "./router.ts";

/** What the proxy would have done with one request. */
export interface Outcome {
  entry: LogEntry;
  route: Route;
  grants: Grants;
  isAllowed: boolean;
}

/** A logged visitor never leaves, and so has no signal. */
const PATIENT = {};
/** Routes that hash a key wait for another thread, so this many are made at once. */
const ROUTED_TOGETHER = 64;

/** The proxy's own phases, on the log's time and with the log's answers in place of an origin. */
export class Replayer {
  readonly objects: CountingObjects;
  readonly #time = new LogTime();
  readonly #context: { host: Host; backend: LeasingBackend };
  readonly #router: Router;
  readonly #onOutcome: (outcome: Outcome) => void;

  /** `onOutcome` hears of each request once it is decided. For one that was held, that may be after later ones. */
  constructor(site: Site, onOutcome: (outcome: Outcome) => void) {
    const host = plainHost(this.#time, repeatableRandom());
    this.objects = new CountingObjects(host);
    const backend = withRefusalCache(this.objects, host);
    // These objects never fail, so nothing is ever owed to them.
    this.#context = { host, backend: withLeases({ backend, host, owe() {} }, new Memory(host)) };
    this.#router = new Router(site);
    this.#onOutcome = onOutcome;
  }

  /** The entries must come in order of their time. */
  async replay(batches: AsyncIterable<LogEntry[]> | Iterable<LogEntry[]>): Promise<void> {
    const { random } = this.#context.host;
    for await (const batch of batches) {
      for (let start = 0; start < batch.length; start += ROUTED_TOGETHER) {
        const entries = batch.slice(start, start + ROUTED_TOGETHER);
        const routing = entries.map((entry) => this.#router.routeOf(entry, random()));
        const routes = routing.some((route) => route instanceof Promise)
          ? await Promise.all(routing)
          : routing;
        for (let at = 0; at < entries.length; at++) {
          const entry = entries[at] as LogEntry;
          const route = isForWeir(entry) ? exempt(entry, routes[at] as Route) : (routes[at] as Route);
          const waking = this.#time.moveTo(entry.atMs);
          if (waking) await waking;
          const busy = this.#start(entry, route);
          if (busy) await busy;
        }
      }
    }
    await this.#time.finish();
    this.objects.fireAlarmsUntil(Number.MAX_VALUE);
  }

  /** Most requests are granted by the isolate itself and hold nothing. Promises would be most of their cost, so they get none. */
  #start(entry: LogEntry, route: Route): Promise<void> | undefined {
    const callsBefore = this.objects.use.calls;
    const decisions = !holdsUntilAnswered(route) && this.#context.backend.grant(route.checks);
    if (!decisions) return this.#time.run(() => this.#carryOut(entry, route));
    const grants = new Grants(this.#context, route.checks).note(route.checks, decisions);
    this.#onOutcome({ entry, route, grants, isAllowed: isAdmitted({ route, grants }) });
    // A grant may have set off a call, whose answer comes before the next request.
    return this.objects.use.calls > callsBefore ? letOthersRun() : undefined;
  }

  async #carryOut(entry: LogEntry, routed: Route): Promise<void> {
    const { route, grants } = await admit(this.#context, () => routed, PATIENT);
    const isAllowed = isAdmitted({ route, grants });
    this.#onOutcome({ entry, route, grants, isAllowed });
    if (!isAllowed || !holdsUntilAnswered(route)) return;

    // A request holds its slots, attempts and estimates for as long as the log says that the origin took.
    grants.renewSlots();
    if (entry.durationMs) await sleep(this.#time, entry.durationMs);
    const views = [answerOf(entry)];
    const refunds = refundsOf(route.limits, views);
    await grants.settle((check) => refunds.get(check));
    await grants.settleEstimates(trueCostsOf(route.limits, views));
    await grants.end();
  }
}

export function pathOf({ target }: LogEntry): string {
  const queryAt = target.indexOf("?");
  return queryAt < 0 ? target : target.slice(0, queryAt);
}

const isForWeir = (entry: LogEntry) => entry.target.startsWith(OWN_PATH) && isOwnPath(pathOf(entry));

/** The Worker answers its own paths before any rule or list is asked. */
function exempt(entry: LogEntry, { visitor }: Route): Forwarding {
  const url = new URL(entry.target, "https://weir.invalid");
  return { outcome: "forward", visitor, url, ...UNCOUNTED };
}

/** Shards are picked by chance, and two replays of one log should agree. This is Park and Miller's generator. */
export function repeatableRandom(): () => number {
  const MODULUS = 2 ** 31 - 1;
  let state = 1;
  return () => {
    state = (state * 48_271) % MODULUS;
    return state / MODULUS;
  };
}
