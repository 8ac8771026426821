import type { Environment } from "./environment.ts";

/* This is the text of what workerd is given, so that a Worker's top level runs there and tells what it did. */

/** Starts each line that the probe prints, since the Worker may print too. A kind and a value follow, as JSON. */
const PREFIX = "weir probe: ";
/** The probe runs under this date, or the last that workerd knows. */
const COMPATIBILITY_DATE = "2026-04-26";

/** No socket is opened, and the only network allows no address. Libraries may use Node's modules. */
export const workerdConfig = (lastKnownDate: string) => `
  using Workerd = import "/workerd/workerd.capnp";
  const config :Workerd.Config = (services = [
    (name = "internet", network = (allow = [])),
    (name = "probe", worker = (
      compatibilityDate = "${lastKnownDate < COMPATIBILITY_DATE ? lastKnownDate : COMPATIBILITY_DATE}",
      compatibilityFlags = ["nodejs_compat"],
      modules = [(name = "probe.js", esModule = embed "probe.js"), (name = "worker.js", esModule = embed "worker.js")],
    )),
  ]);`;

/** The main module. It imports the Worker and calls none of its handlers. The local runtime has no jurisdictions. */
export const probeModule = ({ vars, durable_objects, services }: Environment) => `
  import { createRequire } from "node:module";
  globalThis.require = createRequire("/");
  const { log } = console;
  function encode(name, json) {
    const value = this[name];
    if (typeof value === "function") return { weirFunction: true };
    if (typeof value === "number" && !Number.isFinite(value)) return { weirNumber: String(value) };
    return value?.toJSON ? {} : json;
  }
  globalThis.weirTell = (...told) => log("${PREFIX}" + JSON.stringify(told, encode));
  export default { async test(_, env) {
    const namespace = { getByName() {}, jurisdiction: () => namespace };
    const missing = new Proxy({}, { get: (_, name) => void (typeof name === "string" && weirTell("secret", name)) });
    for (const each of [env, process.env]) Object.setPrototypeOf(Object.assign(each, ${JSON.stringify(vars)}), missing);
    for (const { name } of ${JSON.stringify(durable_objects.bindings)}) env[name] = namespace;
    for (const { binding } of ${JSON.stringify(services)}) env[binding] = { fetch };
    await import("worker.js").catch((error) => weirTell("error", [error?.name, error?.message ?? String(error)]));
  } };`;

/** What the probe told, as pairs of a kind and a value. */
export function readTold(output: string) {
  const lines = output.split("\n").filter((line) => line.startsWith(PREFIX));
  return lines.map((line) => JSON.parse(line.slice(PREFIX.length), decode));
}

/** Undoes the probe's `encode`. JSON alone would drop or alter these values, and so hide a mistake. */
function decode(_: string, json: { weirFunction?: true; weirNumber?: string } | null): unknown {
  if (json?.weirFunction) return () => {};
  return json?.weirNumber ? Number(json.weirNumber) : json;
}

/** Takes the place of the module of `createWorker`. Of an origin that is bound, only the presence matters. */
export const WORKER_MODULE = `
  function unbound(origin, depth) {
    if (typeof origin?.fetch === "function") return { fetch };
    if (depth === 0 || origin?.constructor !== Object) return origin;
    return Object.fromEntries(Object.entries(origin).map(([name, part]) => [name, unbound(part, depth - 1)]));
  }
  export function createWorker(options = {}) {
    weirTell("worker", options?.origin ? { ...options, origin: unbound(options.origin, 2) } : options);
    return { fetch() {} };
  }`;

/** Wraps the module of `createLimiter`, which checks its options at once, and whose limiter the code goes on to use. */
export const limiterModule = (realPath: string) => `
  import { createLimiter as real } from ${JSON.stringify(realPath)};
  export function createLimiter(namespace, options) {
    const limiter = real(namespace, options);
    weirTell("limiter", options?.policies ?? {});
    return limiter;
  }`;
