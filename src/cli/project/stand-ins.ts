import type { WorkerOptions } from "../../config/config.ts";
import type { Table } from "../../config/values.ts";

/* This is the JavaScript that is bundled into a Worker so that its top level runs in Node.js and tells what it did. */

/** What the thread is given, from which it makes the Worker's `env`. */
export interface Bindings {
  vars: Table;
  objects: string[];
  services: string[];
}

/** What the thread tells. */
export type Sighting =
  | { kind: "worker"; options: WorkerOptions; hasOriginBinding: boolean }
  | { kind: "limiter"; policies: object }
  | { kind: "secret"; name: string }
  | { kind: "end" };

/** The Workers runtime allows no I/O at the top level, and neither does this. Libraries may `require` Node's modules. */
export const PROLOGUE = `
  const weirThread = await import("node:worker_threads");
  const weirTell = (sighting) => weirThread.parentPort.postMessage(sighting);
  const weirWatch = (known) => new Proxy(known, { get(_, name) {
    if (typeof name === "string" && !(name in known)) weirTell({ kind: "secret", name });
    return known[name];
  } });
  globalThis.process = Object.create(process, { env: { value: weirWatch(process.env) } });
  globalThis.require = (await import("node:module")).createRequire(process.execPath);
  globalThis.self ??= globalThis;
  globalThis.fetch = () => { throw new Error("a Worker may not fetch at its top level"); };`;

export const EPILOGUE = `weirTell({ kind: "end" });`;

/** Stands for every `cloudflare:` module. Any export but `env` is a function that does nothing, and can be extended. */
export const CLOUDFLARE_MODULE = `
  const { vars, objects, services } = weirThread.workerData;
  const env = weirWatch({ ...vars });
  for (const name of objects) env[name] = { getByName() {}, jurisdiction: () => env[name] };
  for (const name of services) env[name] = { fetch };
  module.exports = Object.create(new Proxy({}, { get: (_, name) => (name === "env" ? env : function () {}) }));`;

/** Stands for the module of `createWorker`. A binding cannot leave the thread, so only its presence is told. */
export const WORKER_MODULE = `
  export function createWorker(options = {}) {
    const hasOriginBinding = typeof options?.origin?.fetch === "function";
    weirTell({ kind: "worker", options: hasOriginBinding ? { ...options, origin: "" } : options, hasOriginBinding });
    return { fetch() {} };
  }`;

/** Wraps the module of `createLimiter`, which checks its options at once, and whose limiter the code goes on to use. */
export const limiterModule = (realPath: string) => `
  import { createLimiter as real } from ${JSON.stringify(realPath)};
  export function createLimiter(namespace, options) {
    const limiter = real(namespace, options);
    weirTell({ kind: "limiter", policies: options?.policies ?? {} });
    return limiter;
  }`;
