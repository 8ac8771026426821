import { createWorker } from "./worker.ts";

export { Admin, Limiter } from "./api/entrypoints.ts";
export type { Env } from "./api/service.ts";
export type { WorkerOptions } from "./config/config.ts";
export type { OriginInput } from "./config/origin.ts";
export type { RuleInput } from "./config/rule.ts";
export type { SettingsInput } from "./config/settings.ts";
export type { StrictRule } from "./config/strict-rule.ts";
export { createLimiter } from "./limiter/create-limiter.ts";
export type { EmbeddedLimiter, LimiterOptions } from "./limiter/embedded.ts";
export { MonitorObject } from "./monitor/monitor-object.ts";
export { KeyObject } from "./object/key-object.ts";
export type * from "./operations/public-types.ts";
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
