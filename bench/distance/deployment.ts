import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { Agent, get, type IncomingMessage } from "node:http";
import { finished } from "node:stream/promises";
import { bundle } from "../../harness/bundle.ts";
import { ADMIN_TOKEN, type Runtime, type WorkerSpec } from "../../harness/runtime.ts";
import type { Bill } from "../bills.ts";
import type { Contender } from "../contenders.ts";
import { siteRequest } from "../site.ts";

const HANG_MS = 20_000;
/** workerd closes a connection after five idle seconds, which would race with its reuse. This closes it sooner. */
const agent = new Agent({ keepAlive: true, timeout: 2000 });

/** The alarms are among the calls, and the monitor's calls and rows among all. */
export type Counts = Bill & { alarms: number; monitor: Bill };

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
  /** The cookie that each client was last given. */
  readonly cookies = new Map<number, string>();

  constructor(name: string, contender: Contender, isolates: number) {
    this.#name = name;
    this.#contender = contender;
    this.#isolates = isolates;
  }

  async workers(): Promise<WorkerSpec[]> {
    const { entry, vars, checkout, objects = {} } = this.#contender;
    const build = (body: string) =>
      (checkout?.bundle ?? bundle)({
        source: `
      import * as worker from "./${entry}";
      import { moveObjectsAway, slowAtFirstUse } from "./bench/distance/workers/far.ts";
      import { timed } from "./bench/distance/workers/timed.ts";
      import { countingObject, countingWorker } from "./bench/workers/counting.ts";
      ${body}`,
      });
    const classes = Object.entries(objects);
    const exports = classes.map(
      ([binding, name]) =>
        `export const ${name} = slowAtFirstUse(countingObject(worker.${name}, "${binding}"));`,
    );
    const home = await build(`${exports.join("")} export default countingWorker(worker.default);`);
    const front = await build("moveObjectsAway(); export default timed(worker.default);");
    const objectsOf = (scriptName?: string) =>
      Object.fromEntries(
        classes.map(([binding, className]) => [binding, { className, useSQLite: true, scriptName }]),
      );
    return [
      { name: this.#name, script: home, bindings: { ...vars, ADMIN_TOKEN }, durableObjects: objectsOf() },
      ...Array.from({ length: this.#isolates }, (_, isolate) => ({
        name: this.#frontName(isolate),
        script: front,
        bindings: { ...vars },
        durableObjects: objectsOf(this.#name),
      })),
    ];
  }

  /** A client asks for a page, or for one of its parts. The isolates are numbered in a ring, so any number will do. */
  async ask(runtime: Runtime, client: number, isolate: number, part = 0): Promise<Answer> {
    const { origin, host } = new URL(runtime.urlOf(this.#frontName(isolate % this.#isolates)));
    const { path, headers } = siteRequest(part, host);
    const cookie = this.cookies.get(client);
    const request = get(origin + (this.#contender.path ?? path), {
      agent,
      headers: {
        ...headers,
        ...(cookie && { Cookie: cookie }),
        "CF-Connecting-IP": addressOf(client),
        "X-Request-Id": randomUUID(),
      },
      signal: AbortSignal.timeout(HANG_MS),
    });
    try {
      const [response] = (await once(request, "response")) as [IncomingMessage];
      await finished(response.resume());
      const { waited, "held-ms": heldMs, "set-cookie": [given] = [] } = response.headers;
      if (given) this.cookies.set(client, given.replace(/;.*/, ""));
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

  /** Calls an operation as an admin. Only the Worker that holds the objects has a token. */
  call<Result>(runtime: Runtime, operation: string, body?: object): Promise<Result> {
    return runtime.call(operation, body, runtime.urlOf(this.#name));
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
