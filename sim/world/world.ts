import type { Config } from "../../src/config/config.ts";
import { decodeCommands, encodeCommands } from "../../src/engine/wire.ts";
import type { Context } from "../../src/limiter/backend.ts";
import { connect } from "../../src/limiter/connect.ts";
import { type EmbeddedLimiter, embeddedLimiter } from "../../src/limiter/embedded.ts";
import { plainHost } from "../../src/limiter/host.ts";
import type { Namespace } from "../../src/limiter/namespace.ts";
import type { History } from "../history.ts";
import { Auditor } from "../oracle/auditor.ts";
import { Referee } from "../oracle/referee.ts";
import type { Random } from "../random.ts";
import { type Scenario, TIMEOUT_MS } from "../scenario.ts";
import { KeyHome } from "./key-home.ts";
import { Time } from "./time.ts";

export const START_MS = Date.UTC(2030, 0, 1);
/** A late call is delayed by up to this much, so some come within their deadline and some after it. */
const MAX_LATENESS_MS = 3000;
/** The docs promise that a check waits no longer than this to share a call. */
const SHARING_MS = 50;
const OUTAGES = ["error", "memory", "silence", "delay", "overload"] as const;

/** One copy of the Worker, with its own caches, clock and distance from the objects. */
export interface Isolate extends Context {
  index: number;
  config: Config;
  limiter: EmbeddedLimiter;
  isAlive: boolean;
  auditor: Auditor;
}

/** The isolates, the keys' objects, and the network between them. */
export class World {
  readonly time = new Time(START_MS);
  readonly random: Random;
  readonly scenario: Scenario;
  readonly history: History;
  readonly #homes = new Map<string, KeyHome>();
  readonly #isolates: Isolate[] = [];
  readonly #everyIsolate: Isolate[] = [];
  /** While there is one, every call fails in this way. Under "delay" it is carried out, and answered too late. */
  outage: (typeof OUTAGES)[number] | undefined;
  #version = 0;

  constructor(scenario: Scenario, random: Random) {
    const { policies, skewMs, maxLatencyMs, durationMs } = scenario;
    this.scenario = scenario;
    this.random = random;
    const roundTripMs = 2 * maxLatencyMs + SHARING_MS;
    const longestCallMs = roundTripMs + MAX_LATENESS_MS;
    this.history = {
      policies,
      skewMs,
      roundTripMs,
      longestCallMs,
      requests: [],
      changes: [],
      faults: [],
      deaths: [],
      leftovers: [],
      findings: [],
      judged: {},
    };

    while (this.#isolates.length < scenario.isolates) this.#isolates.push(this.#startIsolate());
    for (let count = 0; count < scenario.isolateDeaths; count++) this.atRandom(() => this.#killIsolate());
    for (let count = 0; count < scenario.outages; count++)
      this.atRandom(() => this.failFor(random.upTo(8000)));
    for (let count = 1; count < scenario.versions.length; count++)
      this.time.after(random.integer(0, durationMs / 2), () => this.#deploy());
  }

  atRandom(action: () => void): void {
    this.time.after(this.random.integer(0, this.scenario.durationMs), action);
  }

  anyIsolate(): Isolate {
    return this.random.pick(this.#isolates);
  }

  /** No object can be reached for this long. */
  failFor(durationMs: number, outage = this.random.pick(OUTAGES)): void {
    this.outage = outage;
    this.time.after(durationMs, () => {
      this.outage = undefined;
    });
  }

  /** Drops the memory of a key's object with no warning, as a deploy does. */
  restart(key: string): void {
    this.#homeOf(key).stop();
    this.#note("restart for a deploy", key, true);
  }

  hasCredit(key: string): boolean {
    return this.#homeOf(key).disk.buckets.some(({ record }) => record.credit);
  }

  async run(): Promise<History> {
    await this.time.run();
    for (const [key, { disk }] of this.#homes) if (!disk.isEmpty) this.history.leftovers.push(key);
    for (const { auditor, isAlive } of this.#everyIsolate) if (isAlive) auditor.close();
    return this.history;
  }

  /** New isolates serve beside the old ones, which finish their requests when they are retired. */
  #deploy(): void {
    this.#version++;
    for (const old of [...this.#isolates]) {
      this.#isolates.push(this.#startIsolate());
      this.atRandom(() => {
        if (this.#isolates.includes(old)) this.#isolates.splice(this.#isolates.indexOf(old), 1);
      });
    }
    // A deploy restarts the objects too, with no warning.
    for (const key of this.#homes.keys()) this.atRandom(() => this.restart(key));
  }

  #killIsolate(): void {
    const isolate = this.anyIsolate();
    isolate.isAlive = false;
    this.history.deaths.push({ isolate: isolate.index, atMs: this.time.now() });
    this.#isolates[this.#isolates.indexOf(isolate)] = this.#startIsolate();
  }

  #startIsolate(): Isolate {
    const { random, scenario } = this;
    const index = this.#everyIsolate.length;
    const isolate = {
      index,
      config: scenario.versions[this.#version] as Config,
      isAlive: true,
      auditor: new Auditor(index, this.history, this.time, TIMEOUT_MS),
    };
    const host = plainHost(
      this.time.of(isolate, random.integer(-scenario.skewMs, scenario.skewMs)),
      random.next,
    );
    const distanceMs = random.integer(Math.min(1, scenario.maxLatencyMs), scenario.maxLatencyMs);
    const namespace: Namespace = {
      getByName: (key) => ({
        run: (commands: string) =>
          isolate.auditor.followCall(key, commands, this.#call(isolate, distanceMs, key, commands)),
      }),
      jurisdiction: () => namespace,
    };
    const context = {
      host,
      backend: isolate.auditor.follow(connect(namespace, { timeoutMs: TIMEOUT_MS }, host)),
    };
    const started = Object.assign(isolate, context, {
      limiter: embeddedLimiter(context, isolate.config.policies),
    });
    this.#everyIsolate.push(started);
    return started;
  }

  /** Each leg of each call takes its own time, so calls overtake each other. */
  #call(isolate: { isAlive: boolean }, distanceMs: number, key: string, commands: string): Promise<string> {
    const { random, time, scenario } = this;
    const travel = (what: string, arrive: () => void) => {
      if (random.chance(scenario.chances.lost)) return this.#note(`lost ${what}`, key);
      const lateMs = random.chance(scenario.chances.late) ? random.upTo(MAX_LATENESS_MS) : 0;
      if (lateMs > 0) this.#note(`${what} ${lateMs} ms late`, key);
      time.after(random.integer(Math.ceil(distanceMs / 2), distanceMs) + lateMs, arrive);
    };
    if (commands.includes('"leaseUpdates"') && random.chance(scenario.chances.repeated))
      this.#repeatLeaseUpdates(key, commands);
    return new Promise((resolve, reject) => {
      const answer = (settle: () => void) => travel("answer", () => isolate.isAlive && settle());
      travel("call", async () => {
        const outage = this.outage;
        if (outage) this.#note(`outage: ${outage}`, key);
        if (outage && outage !== "delay") {
          return outage === "silence" || answer(() => reject(errorOf(outage)));
        }
        const home = this.#homeOf(key);
        if (!random.chance(scenario.chances.crash)) {
          const replies = await home.run(commands);
          const deliver = () => answer(() => resolve(replies));
          return outage ? time.after(random.integer(TIMEOUT_MS + 1, MAX_LATENESS_MS), deliver) : deliver();
        }
        const isWritten = random.chance(0.5);
        if (isWritten) home.run(commands);
        else home.crashDuring(commands);
        home.stop();
        this.#note(`crash ${isWritten ? "after" : "before"} a write`, key, true);
        answer(() => reject(new Error("the object was reset")));
      });
    });
  }

  /** What a call says of leases and overdrafts reaches the object a second time, sooner or later than the call. */
  #repeatLeaseUpdates(key: string, commands: string): void {
    const leaseUpdates = (decodeCommands(commands) as { leaseUpdates?: object[] }[]).flatMap(
      (one) => one.leaseUpdates ?? [],
    );
    const copy = encodeCommands([{ op: "updateLeases", leaseUpdates } as never]);
    this.#note("repeated lease update", key);
    this.time.after(this.random.upTo(MAX_LATENESS_MS), () => this.#homeOf(key).run(copy));
  }

  #homeOf(key: string): KeyHome {
    const home =
      this.#homes.get(key) ??
      new KeyHome(this.time, this.random, this.scenario.skewMs, new Referee(key, this.history, this.time));
    this.#homes.set(key, home);
    return home;
  }

  #note(kind: string, key: string, isCrash = false): void {
    this.history.faults.push({ kind, key, atMs: this.time.now(), isCrash });
  }
}

/** The runtime sets `overloaded` for a queue that is too long, and also when memory fails. */
function errorOf(outage: string): Error {
  const message = outage === "overload" ? "Durable Object is overloaded. Too many requests queued." : outage;
  return Object.assign(new Error(message), { overloaded: outage !== "error" });
}
