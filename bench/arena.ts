import { setTimeout as sleep } from "node:timers/promises";
import { Runtime } from "../harness/runtime.ts";
import { type Contender, workerOf } from "./contenders.ts";
import { exactCpuMsOf } from "./machine.ts";
import type { LoadRequest } from "./traffic.ts";
import type { Workload } from "./workloads.ts";
import { wrapped } from "./wrappers.ts";
import { type Length, type LoadResult, runWrk } from "./wrk.ts";

const MAX_ATTEMPTS = 3;
/** New keys are slow, and local workerd holds only about 3,500 live objects. So their round is a number of keys. */
export const NEW_KEYS_PER_ROUND = 320;
/** Ten idle seconds, and time for the evictions themselves. */
const EVICTION_MS = 12_000;
const WARM_UP: Length = { seconds: 2 };
/** Load just before a round wakes the objects, and lets the last contender's work end. Many keys leave more of that. */
const LEAD_IN = { oneKey: { answers: 500 }, manyKeys: WARM_UP };

/** A contender in a workload. Each has a Worker of its own, and so its own objects. */
export interface Entrant {
  name: string;
  workload: Workload;
  contender: Contender;
}

/** A load that counted, and the CPU time that workerd spent on it. */
export type Round = LoadResult & { cpuMs: number };

/** One workerd that holds all the entrants, and puts load on one at a time. */
export class Arena {
  /** Why each round that did not count was thrown away. */
  readonly discarded: string[] = [];
  readonly runtime: Runtime;
  #nextNewKey = 0;
  #hasManyObjects = false;

  private constructor(runtime: Runtime) {
    this.runtime = runtime;
  }

  /** Counting calls and rows slows a Worker down, so an arena is either for that or for timing. */
  static async open(entrants: Entrant[], { isCounting = false } = {}): Promise<Arena> {
    const workers = entrants.map(({ name, contender, workload }) =>
      workerOf(name, contender, wrapped(contender, { isCounting, isFollowing: workload.keys === "new" })),
    );
    return new Arena(await Runtime.start(...(await Promise.all(workers))));
  }

  /** Closing hundreds of databases would slow whichever contender was being timed just then. */
  async waitForEviction(): Promise<void> {
    if (this.#hasManyObjects) await sleep(EVICTION_MS);
    this.#hasManyObjects = false;
  }

  /** Load that is not measured. */
  async warmUp(entrant: Entrant): Promise<void> {
    await entrant.contender.prepare?.(this.runtime.urlOf(entrant.name));
    await this.#load(entrant, await this.requestsOf(entrant), WARM_UP);
  }

  /** Asks for each of many keys, so that none is evicted while it waits for its turn. */
  async keepWarm(entrant: Entrant): Promise<void> {
    if (entrant.workload.keys === "new" || entrant.workload.keys === 1) return;
    const requests = await this.requestsOf(entrant);
    await this.#load(entrant, requests, { answers: requests.length });
  }

  /** A round with no error and no degraded decision, or nothing if a few attempts all had some. */
  async round(
    entrant: Entrant,
    seconds: number,
    onStart?: () => Promise<unknown>,
  ): Promise<Round | undefined> {
    const { name, workload, contender } = entrant;
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      const requests = await this.requestsOf(entrant);
      if (workload.keys !== "new")
        await this.#load(entrant, requests, workload.keys === 1 ? LEAD_IN.oneKey : LEAD_IN.manyKeys);
      await onStart?.();
      const cpuBeforeMs = exactCpuMsOf(this.runtime.pid);
      const result = {
        ...(await this.#load(entrant, requests, { seconds })),
        cpuMs: exactCpuMsOf(this.runtime.pid) - cpuBeforeMs,
      };
      await contender.prepare?.(this.runtime.urlOf(name));

      const { answers, failures, statuses } = result;
      const errors = failures + answers - (statuses[workload.status] ?? 0);
      const degraded = contender.role === "weir" ? result.degraded : 0;
      if (answers > 0 && errors + degraded === 0) return result;
      this.discarded.push(
        `${workload.title}, ${contender.label}: ${errors} errors and ${degraded} degraded decisions in ${answers} answers`,
      );
    }
    return undefined;
  }

  /** The requests of one load, key after key. */
  async requestsOf({ name, workload: { keys, traffic }, contender }: Entrant): Promise<LoadRequest[]> {
    const [firstKey, count] = keys === "new" ? [this.#nextNewKey, NEW_KEYS_PER_ROUND] : [0, keys];
    if (keys === "new") this.#nextNewKey += count;
    const requests: LoadRequest[] = [];
    for (let key = firstKey; key < firstKey + count; key++)
      requests.push(...(await traffic(key, this.runtime.urlOf(name), contender)));
    return requests;
  }

  /** A load of new keys sends each once, whatever `length` says, and is not over until each key's object has answered. */
  async #load({ name, workload }: Entrant, requests: LoadRequest[], length: Length): Promise<LoadResult> {
    const load = { url: this.runtime.urlOf(name), connections: workload.connections, requests };
    this.#hasManyObjects ||= workload.keys !== 1;
    if (workload.keys !== "new") return runWrk(load, length);
    const result = await runWrk(load, { answers: requests.length });
    const { untold, ms } = (await (await fetch(`${load.url}/deferred`)).json()) as {
      untold: number;
      ms: number;
    };
    return { ...result, durationMs: result.durationMs + ms, failures: result.failures + Math.abs(untold) };
  }
}
