import { Worker } from "node:worker_threads";
import type { Table } from "../../config/values.ts";
import { bundleForNode } from "./bundle.ts";
import type { Code } from "./code.ts";
import type { Environment } from "./environment.ts";
import type { Bindings, Sighting } from "./stand-ins.ts";
import { shownPath, varAsText } from "./wrangler-file.ts";

/** Cloudflare gives a top level one second, so this is reached only by one that would never end. */
const TOP_LEVEL_TIMEOUT_MS = 10_000;

/** A client's address and token often come from secrets, which are not known here, so these errors prove no mistake. */
const MAY_LACK_SECRET = /^(token|url|transport):/;

/** Runs the Worker's top level in Node.js, and sees what it gives to `createWorker` and `createLimiter`. */
export async function observeCode(environment: Environment & { main: string }, vars: Table): Promise<Code> {
  const main = shownPath(environment.main);
  const unseen = (cause: string) => `${main} ${cause}, so configuration in that code is not checked.`;
  const bundle = await bundleForNode(environment).catch((error: Error) => error);
  if (bundle instanceof Error) {
    const gaps = [unseen(`could not be bundled (${bundle.message})`)];
    return { isOwn: true, options: {}, limiterPolicies: [], gaps };
  }

  const { script, exports, hasWorker, hasLimiter } = bundle;
  // Code that has neither function holds no configuration, so there is no reason to run it.
  if (!hasWorker && !hasLimiter)
    return { isOwn: true, hasWorker, options: {}, limiterPolicies: [], gaps: [] };
  const { sightings, error } = await runTopLevel(script, {
    vars,
    objects: environment.durable_objects.bindings.map(({ name }) => name),
    services: environment.services.map(({ binding }) => binding),
  });
  if (error?.name === "WeirError" && !MAY_LACK_SECRET.test(error.message))
    throw new Error(`${main}: ${error.message}`);

  const worker = sightings.findLast((sighting) => sighting.kind === "worker");
  const limiters = sightings.filter((sighting) => sighting.kind === "limiter");
  const uncalled = [hasWorker && !worker && "createWorker", hasLimiter && !limiters[0] && "createLimiter"];
  return {
    isOwn: true,
    hasWorker,
    exports,
    options: (worker?.hasOriginBinding ? { ...worker.options, origin: { fetch } } : worker?.options) ?? {},
    limiterPolicies: limiters.map(({ policies }) => policies),
    secrets: [...new Set(sightings.flatMap((sighting) => (sighting.kind === "secret" ? sighting.name : [])))],
    gaps: error
      ? [`${main} stopped when it was run in Node.js (${error.message}), so the rest of it is not checked.`]
      : uncalled.filter(Boolean).map((name) => unseen(`does not call ${name} at its top level`)),
  };
}

/** The code gets a thread of its own, so that it cannot print, keep this process alive or read its environment. */
async function runTopLevel(script: string, bindings: Bindings) {
  const thread = new Worker(
    new URL(`data:text/javascript;base64,${Buffer.from(script).toString("base64")}`),
    {
      workerData: bindings,
      env: Object.fromEntries(Object.entries(bindings.vars).map(([name, value]) => [name, varAsText(value)])),
      execArgv: [],
      stdout: true,
      stderr: true,
    },
  );
  const sightings: Sighting[] = [];
  let error: Error | undefined;
  const stop = (cause?: unknown) => {
    if (cause !== undefined) error ??= cause instanceof Error ? cause : new Error(String(cause));
    thread.terminate();
  };
  const timer = setTimeout(stop, TOP_LEVEL_TIMEOUT_MS, `no end in ${TOP_LEVEL_TIMEOUT_MS / 1000} s`);
  thread.on("error", stop);
  thread.on("message", (sighting: Sighting) => (sighting.kind === "end" ? stop() : sightings.push(sighting)));
  // Every message arrives before "exit", but one may come after "error".
  await new Promise((resolve) => thread.once("exit", resolve));
  clearTimeout(timer);
  return { sightings, error };
}
