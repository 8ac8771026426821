import { bundle } from "../../../harness/bundle.ts";
import { ADMIN_TOKEN, Runtime, type WorkerSpec, weir } from "../../../harness/runtime.ts";
import { LIMITS } from "./account.ts";
import type { Conditions } from "./conditions.ts";

export const FRONTS: [string, ...string[]] = ["front-0", "front-1", "front-2"];

const HISTORY_DAYS = 400;

/** The policy states only what a paid quota must, and there are no settings. */
const QUOTA = {
  algorithm: "fixed-window",
  limit: LIMITS.free,
  period: "month",
  plans: { free: {}, pro: { limit: LIMITS.pro } },
};

async function workersKeeping(days: number): Promise<WorkerSpec[]> {
  const script = await bundle("bench/chaos/workers/billing.ts");
  const vars = { POLICIES: { quota: { ...QUOTA, history: `${days}d` } } };
  const workers = await Promise.all(FRONTS.map((name) => weir(vars, { name, objectsOf: FRONTS[0] })));
  return workers.map((worker) => ({ ...worker, script }));
}

/** Weir's JSON API in real workerd: three Workers that share one set of objects, and a clock. */
export class Service {
  /** While this is set, the object that lists the customers fails. */
  isListDown = false;
  readonly #runtime: Runtime;
  #historyDays = HISTORY_DAYS;
  #conditions: Conditions = { nowMs: 0 };

  private constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  static async start(): Promise<Service> {
    return new Service(await Runtime.start(...(await workersKeeping(HISTORY_DAYS))));
  }

  async set({ alarmsOf, ...conditions }: Conditions): Promise<void> {
    this.#conditions = { ...conditions, isListDown: this.isListDown };
    for (const front of FRONTS) {
      const body = JSON.stringify({ ...this.#conditions, alarmsOf: front === FRONTS[0] ? alarmsOf : [] });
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

  /** A deploy changes the policy, by keeping its history a day longer. */
  async restart(isDeploy: boolean): Promise<void> {
    await this.#runtime.restart(isDeploy ? await workersKeeping(++this.#historyDays) : undefined);
    await this.set(this.#conditions);
  }

  stop(): Promise<void> {
    return this.#runtime.stop();
  }
}
