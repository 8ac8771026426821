import { RpcTarget, WorkerEntrypoint } from "cloudflare:workers";
import type { WorkerOptions } from "../config/config.ts";
import { type Failure, toFailure } from "../error.ts";
import type { AdminOperations, Operations } from "../operations/interfaces.ts";
import { METHODS, rolesOpening } from "../operations/table.ts";
import { type Env, serviceOf } from "./service.ts";

/** Operations as they are over RPC, where a failure is an answer too. */
export type OverRpc<Methods> = {
  [Name in keyof Methods]: Methods[Name] extends (request: infer Request) => Promise<infer Answer>
    ? (request: Request) => Promise<Answer | Failure>
    : never;
};

type Entrypoint<Methods> = WorkerEntrypoint<Env> &
  OverRpc<Methods> & {
    /**
     * Returns the same methods on one open call. A request may make only 32 calls to bindings, and a whole session
     * counts as one.
     */
    session(): RpcTarget & OverRpc<Methods>;
  };

let workerOptions: WorkerOptions = {};

/** A Worker has one configuration, so the entrypoints follow the one that `createWorker` was last given. */
export function configureEntrypoints(options: WorkerOptions): void {
  workerOptions = options;
}

function defineEntrypoint<Methods>(
  role: "api" | "admin",
): new (
  ctx: ExecutionContext,
  env: Env,
) => Entrypoint<Methods> {
  // A session's `env` is kept outside it, because each of its public members could be called or read over RPC.
  const envs = new WeakMap<object, Env>();
  class Session extends RpcTarget {}
  class Base extends WorkerEntrypoint<Env> {
    session(): Session {
      const session = new Session();
      envs.set(session, this.env);
      return session;
    }
  }

  for (const method of METHODS.filter((name) => rolesOpening(name).includes(role))) {
    async function perform(this: { env: Env }, request: never): Promise<object> {
      try {
        const operations = serviceOf(envs.get(this) ?? this.env, workerOptions)[role] as AdminOperations;
        return await operations[method](request);
      } catch (error) {
        return toFailure(error);
      }
    }
    // RPC calls only the methods of a prototype.
    for (const { prototype } of [Base, Session]) Object.defineProperty(prototype, method, { value: perform });
  }
  return Base as never;
}

/**
 * The entrypoint that lets other Workers make checks. Export it from the Weir Worker, bind it with `entrypoint =
 * "Limiter"`, and pass the binding to `createClient`. It offers the operations of the API token, and needs no token,
 * because the binding is the permission.
 *
 * @example
 * ```ts
 * export { default, KeyObject, Limiter, MonitorObject } from "edge-weir";
 * ```
 */
export const Limiter = /* @__PURE__ */ defineEntrypoint<Operations>("api");
export type Limiter = Entrypoint<Operations>;

/**
 * The entrypoint that offers every operation, for a service binding with `entrypoint = "Admin"`. Bind it only to
 * Workers that may block, ban and change configured rates. The others need only `Limiter`.
 *
 * @example
 * ```ts
 * export { Admin, default, KeyObject, MonitorObject } from "edge-weir";
 * ```
 */
export const Admin = /* @__PURE__ */ defineEntrypoint<AdminOperations>("admin");
export type Admin = Entrypoint<AdminOperations>;
