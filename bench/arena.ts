import { setTimeout as sleep } from "node:timers/promises";
import { Runtime, type WorkerSpec } from "../harness/runtime.ts";
import type { Contender } from "./contenders.ts";
import { cpuMsOf } from "./machine.ts";
import { NewKeys } from "./new-keys.ts";
import type { Workload } from "./workloads.ts";
import { type LoadResult, runWrk } from "./wrk.ts";

const MAX_ATTEMPTS = 3;
/** For the requests that wrk leaves in flight, where no lead-in absorbs them. */
const SETTLE_MS = 500;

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
  readonly newKeys = new NewKeys();
  readonly runtime: Runtime;

  private constructor(runtime: Runtime) {
    this.runtime = runtime;
  }

  static async open(workers: Promise<WorkerSpec>[]): Promise<Arena> {
    return new Arena(await Runtime.start(...(await Promise.all(workers))));
  }

  /** Load that is not measured. */
  async warmUp(entrant: Entrant): Promise<void> {
    await entrant.contender.prepare?.(this.runtime.urlOf(entrant.name));
    await this.#load(entrant, Math.max(1, entrant.workload.leadInSeconds));
  }

  /**
   * Asks for each of many keys, so that none is evicted while it waits for its turn. Closing hundreds of databases
   * would slow whichever rival was being timed just then, and it would always be the same one.
   */
  async keepWarm({ name, workload: { connections, keys } }: Entrant): Promise<void> {
    if (keys === "new" || keys === 1) return;
    const url = this.runtime.urlOf(name);
    await runWrk({
      url,
      connections,
      seconds: 5,
      firstKey: 0,
      keyCount: keys,
      maxAnswers: keys + connections,
    });
  }

  /** A round with no error and no degraded decision, or nothing if a few attempts all had some. */
  async round(
    entrant: Entrant,
    seconds: number,
    onStart?: () => Promise<unknown>,
  ): Promise<Round | undefined> {
    const { name, workload, contender } = entrant;
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      if (workload.leadInSeconds > 0) await this.#load(entrant, workload.leadInSeconds);
      else await sleep(SETTLE_MS);
      await onStart?.();
      const cpuBeforeMs = cpuMsOf(this.runtime.pid);
      const result = {
        ...(await this.#load(entrant, seconds)),
        cpuMs: cpuMsOf(this.runtime.pid) - cpuBeforeMs,
      };
      await contender.prepare?.(this.runtime.urlOf(name));

      const { answers, socketErrors, statuses } = result;
      const errors = socketErrors + answers - (statuses[workload.status] ?? 0);
      const degraded = contender.role === "weir" ? result.degraded : 0;
      if (answers > 0 && errors + degraded === 0) return result;
      this.discarded.push(
        `${workload.title}, ${contender.label}: ${errors} errors and ${degraded} degraded decisions in ${answers} answers`,
      );
    }
    return undefined;
  }

  async #load(
    { name, workload: { connections, keys }, contender: { check, path = "/" } }: Entrant,
    seconds: number,
  ) {
    return runWrk({
      url: this.runtime.urlOf(name) + (check ? "/_weir/v1/check" : path),
      body: check,
      connections,
      ...(keys === "new" ? await this.newKeys.take(connections) : { firstKey: 0, keyCount: keys, seconds }),
    });
  }
}
