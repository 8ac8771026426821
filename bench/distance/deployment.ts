import { once } from "node:events";
import { Agent, get, type IncomingMessage } from "node:http";
import { finished } from "node:stream/promises";
import { bundle } from "../../harness/bundle.ts";
import type { Runtime, WorkerSpec } from "../../harness/runtime.ts";
import type { Bill } from "../bills.ts";
import type { Contender } from "../contenders.ts";

const HANG_MS = 20_000;
/** workerd closes a connection after five idle seconds, which would race with its reuse. This closes it sooner. */
const agent = new Agent({ keepAlive: true, timeout: 2000 });

/** The alarms are among the calls. */
export type Counts = Bill & { alarms: number };

export interface Answer {
  isGranted: boolean;
  /** Why it was neither a grant nor a refusal. A degraded decision is a failure, as it says nothing of what is measured. */
  failure?: string;
  hasWaited: boolean;
  heldMs: number;
}

/** A contender as front Workers, each an isolate of its own, and one more Worker that holds their objects. */
export class Deployment {
  readonly #name: string;
  readonly #contender: Contender;
  readonly #isolates: number;

  constructor(name: string, contender: Contender, isolates: number) {
    this.#name = name;
    this.#contender = contender;
    this.#isolates = isolates;
  }

  async workers(): Promise<WorkerSpec[]> {
    const { entry, vars } = this.#contender;
    const imports = `
      import * as worker from "./${entry}";
      import { farFromObjects, slowAtFirstUse } from "./bench/distance/workers/far.ts";
      import { countingObject, countingWorker } from "./bench/workers/counting.ts";`;
    const home = await bundle({
      source: `${imports}
        export const KeyObject = slowAtFirstUse(countingObject(worker.KeyObject));
        export default countingWorker(worker.default);`,
    });
    const front = await bundle({ source: `${imports} export default farFromObjects(worker.default);` });
    const objects = { className: "KeyObject", useSQLite: true };
    return [
      { name: this.#name, script: home, bindings: { ...vars }, durableObjects: { KEYS: objects } },
      ...Array.from({ length: this.#isolates }, (_, isolate) => ({
        name: this.#frontName(isolate),
        script: front,
        bindings: { ...vars },
        durableObjects: { KEYS: { ...objects, scriptName: this.#name } },
      })),
    ];
  }

  /** One request from a client. The isolates are numbered in a ring, so any number will do. */
  async ask(runtime: Runtime, client: number, isolate: number): Promise<Answer> {
    const request = get(runtime.urlOf(this.#frontName(isolate % this.#isolates)), {
      agent,
      headers: { "CF-Connecting-IP": addressOf(client) },
      signal: AbortSignal.timeout(HANG_MS),
    });
    try {
      const [response] = (await once(request, "response")) as [IncomingMessage];
      await finished(response.resume());
      const { waited, "held-ms": heldMs } = response.headers;
      return {
        isGranted: response.statusCode === 200,
        failure: this.#failureOf(response),
        hasWaited: waited !== "false",
        heldMs: Number(heldMs),
      };
    } catch (error) {
      const { code = "no answer" } = error as NodeJS.ErrnoException;
      return { isGranted: false, failure: code, hasWaited: true, heldMs: NaN };
    }
  }

  /** All the calls that the objects have had, and the rows that they have written, since this was last asked. */
  async takeCounts(runtime: Runtime): Promise<Counts> {
    return (await (await fetch(`${runtime.urlOf(this.#name)}/counts`)).json()) as Counts;
  }

  /** The permits that Weir's object has charged a client. Asking changes the client's rate. */
  async chargedTo(runtime: Runtime, client: number): Promise<number> {
    const url = `${runtime.urlOf(this.#name)}/charged?key=ip:${addressOf(client)}`;
    const response = await fetch(url, { method: "POST" });
    return response.ok ? ((await response.json()) as number) : NaN;
  }

  #frontName(isolate: number): string {
    return `${this.#name}-front-${isolate}`;
  }

  #failureOf({ statusCode, headers }: IncomingMessage): string | undefined {
    if (statusCode !== 200 && statusCode !== 429) return `status ${statusCode}`;
    return this.#contender.role === "weir" && !headers.ratelimit ? "degraded" : undefined;
  }
}

const addressOf = (client: number) => `10.0.${client >> 8}.${client & 255}`;
