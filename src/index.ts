import { createWorker } from "./worker.ts";

export { Admin, Limiter } from "./api/entrypoints.ts";
export type { Env } from "./api/service.ts";
export type { WorkerOptions } from "./config/config.ts";
export { createLimiter } from "./limiter/create-limiter.ts";
export type { EmbeddedLimiter, LimiterOptions } from "./limiter/embedded.ts";
export { MonitorObject } from "./monitor/monitor-object.ts";
export { KeyObject } from "./object/key-object.ts";
export type { Decision, JointDecision } from "./operations/answers.ts";
export type { AdminOperations, Operations } from "./operations/interfaces.ts";
export { createWorker };

/**
 * The Weir Worker, configured by its vars alone. To configure it in code, use `createWorker`.
 *
 * @example
 * ```ts
 * export { Admin, default, KeyObject, Limiter, MonitorObject } from "edge-weir";
 * ```
 */
export default /* @__PURE__ */ createWorker();
