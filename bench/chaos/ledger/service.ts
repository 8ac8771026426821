import { bundle } from "../../../harness/bundle.ts";
import { ADMIN_TOKEN, Runtime, weir } from "../../../harness/runtime.ts";
import { LIMITS } from "./account.ts";
import type { Conditions } from "./conditions.ts";

export const FRONTS = ["front-0", "front-1", "front-2"];

/** The policy states only what a paid quota must, and there are no settings. */
const QUOTA = {
  algorithm: "fixed-window",
  limit: LIMITS.free,
  period: "month",
  history: "400d",
  plans: { free: {}, pro: { limit: LIMITS.pro } },
};

/** Weir's JSON API in real workerd: three Workers that share one set of objects, and a clock. */
export class Service {
  readonly #runtime: Runtime;
  #conditions: Conditions = { nowMs: 0 };

  private constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  static async start(): Promise<Service> {
    const script = await bundle("bench/chaos/workers/billing.ts");
    const vars = { POLICIES: { quota: QUOTA } };
    const workers = await Promise.all(FRONTS.map((name) => weir(vars, { name, objectsOf: FRONTS[0] })));
    return new Service(await Runtime.start(...workers.map((worker) => ({ ...worker, script }))));
  }

  async set({ alarmsOf, ...conditions }: Conditions): Promise<void> {
    this.#conditions = conditions;
    for (const front of FRONTS) {
      const body = JSON.stringify({ ...conditions, alarmsOf: front === FRONTS[0] ? alarmsOf : [] });
      await (await fetch(`${this.#runtime.urlOf(front)}/conditions`, { method: "POST", body })).text();
    }
  }

  /** Gives nothing if the call was not answered, or got a 503. */
  async try<Answer>(front: string, operation: string, request: object): Promise<Answer | undefined> {
    const init = {
      method: "POST",
      headers: { Authorization: `Bearer ${ADMIN_TOKEN}` },
      body: JSON.stringify(request),
    };
    const send = async () => {
      const response = await fetch(`${this.#runtime.urlOf(front)}/_weir/v1/${operation}`, init);
      return { status: response.status, text: await response.text() };
    };
    const { status, text } = await send().catch(() => ({ status: 503, text: "" }));
    if (status !== 200 && status !== 503) throw new Error(`${operation}: ${status} ${text}`);
    return status === 200 ? JSON.parse(text) : undefined;
  }

  call<Answer>(front: string, operation: string, request: object): Promise<Answer> {
    return this.#runtime.call(operation, request, this.#runtime.urlOf(front));
  }

  kill(): Promise<void> {
    return this.#runtime.kill();
  }

  async restart(): Promise<void> {
    await this.#runtime.restart();
    await this.set(this.#conditions);
  }

  stop(): Promise<void> {
    return this.#runtime.stop();
  }
}
