import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { loadFromWrangler } from "../wrangler/installed.ts";
import { bundleForProbe } from "./bundle.ts";
import type { Code } from "./code.ts";
import type { Environment } from "./environment.ts";
import { probeModule, readTold, workerdConfig } from "./probe.ts";
import { shownPath } from "./wrangler-file.ts";

/** Cloudflare gives a top level one second, so this is reached only by one that would never end. */
const TOP_LEVEL_TIMEOUT_MS = 10_000;

/** A client's address and token often come from secrets, which are not known here, so these errors prove no mistake. */
const MAY_LACK_SECRET = /^(token|url|transport):/;

/** Runs the top level of `main` in workerd, and sees what it gives to `createWorker` and `createLimiter`. */
export async function observeCode(main: string, environment: Environment): Promise<Partial<Code>> {
  const file = shownPath(main);
  const unseen = (cause: string) => `${file} ${cause}, so configuration in that code is not checked.`;
  const bundle = await bundleForProbe(main, environment).catch((error: Error) => error);
  if (bundle instanceof Error) return { gaps: [unseen(`could not be bundled (${bundle.message})`)] };

  const { script, exports, hasWorker, hasLimiter } = bundle;
  // Code that has neither function holds no configuration, so there is no reason to run it.
  if (!hasWorker && !hasLimiter) return { hasWorker };
  const told = runProbe(script, environment);
  const valuesOf = (wanted: string) => told.flatMap(([kind, value]) => (kind === wanted ? [value] : []));
  const [errorName, error] = valuesOf("error")[0] ?? [];
  if (errorName === "WeirError" && !MAY_LACK_SECRET.test(error)) throw new Error(`${file}: ${error}`);

  const [workers, limiters] = [valuesOf("worker"), valuesOf("limiter")];
  const uncalled = [
    hasWorker && !workers.length && "createWorker",
    hasLimiter && !limiters[0] && "createLimiter",
  ];
  return {
    hasWorker,
    exports,
    options: workers.at(-1) ?? {},
    limiterPolicies: limiters,
    secrets: [...new Set(valuesOf("secret"))],
    gaps:
      error === undefined
        ? uncalled.filter(Boolean).map((name) => unseen(`does not call ${name} at its top level`))
        : [`${file} stopped when it was run (${error}), so the rest of it is not checked.`],
  };
}

/** Returns all that the probe told. Workerd gets none of this process's environment. */
function runProbe(script: string, environment: Environment) {
  const { default: workerd, compatibilityDate } = loadFromWrangler(dirname(environment.path), "workerd");
  const cwd = mkdtempSync(join(tmpdir(), "weir-probe-"));
  writeFileSync(join(cwd, "config.capnp"), workerdConfig(compatibilityDate));
  writeFileSync(join(cwd, "probe.js"), probeModule(environment));
  writeFileSync(join(cwd, "worker.js"), script);
  const options = {
    cwd,
    env: {},
    timeout: TOP_LEVEL_TIMEOUT_MS,
    maxBuffer: Infinity,
    killSignal: "SIGKILL",
  } as const;
  const { stdout, stderr, status, error } = spawnSync(workerd, ["test", "config.capnp"], options);
  rmSync(cwd, { recursive: true });

  const isLate = error && "code" in error && error.code === "ETIMEDOUT";
  const cause = isLate ? `no end in ${TOP_LEVEL_TIMEOUT_MS / 1000} s` : String(error ?? stderr).trim();
  return [...readTold(String(stdout)), ...(status === 0 ? [] : [["error", ["Error", cause]]])];
}
