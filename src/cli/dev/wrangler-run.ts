import type { ChildProcess } from "node:child_process";
import { createRequire } from "node:module";
import { extname } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { OWN_PATH } from "../../paths.ts";
import { describeExit } from "../exit.ts";
import { HOST } from "../loopback.ts";
import { varAsText } from "../project/wrangler-file.ts";
import { spawnWrangler } from "../wrangler/spawn.ts";
import type { Report } from "./wrangler-dev.ts";

const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 5000;
/** A broken connection usually means that wrangler is about to exit, and that tells more about the cause. */
const EXIT_WAIT_MS = 2000;

/** How to run `wrangler dev`. */
export interface Launch {
  wranglerFolder: string;
  args: string[];
  /** These take the place of the configured vars. Some are secrets. */
  vars: object;
  json?: boolean;
  /** A Worker with code of its own may not route to Weir's health check, so any answer shows that it has started. */
  hasOwnCode: boolean;
}

export interface WranglerRun {
  /** Resolves with the port once Weir answers on it, or with nothing if the run ends first. */
  ready: Promise<number | undefined>;
  /** Resolves with the cause, once neither wrangler nor its workerd is left. */
  ended: Promise<string>;
}

/** One life of `wrangler dev`. It ends by itself, when `signal` aborts, or when Weir fails to start. */
export function runWranglerDev(launch: Launch, logPath: string, signal: AbortSignal): WranglerRun {
  const wrangler = spawnWranglerDev(launch, logPath);
  let workerdPids: number[] = [];
  let lastError: string | undefined;
  let startFailure: string | undefined;

  const stop = () => {
    wrangler.kill();
    setTimeout(() => wrangler.kill("SIGKILL"), STOP_TIMEOUT_MS).unref();
  };
  const failStart = (cause: string) => {
    startFailure ??= cause;
    stop();
  };
  signal.addEventListener("abort", stop);
  const startTimer = setTimeout(failStart, START_TIMEOUT_MS, `no answer in ${START_TIMEOUT_MS / 1000} s`);

  wrangler.on("error", ({ message }) => (lastError = message));
  wrangler.on("message", (message: string | Report) => {
    if (typeof message === "string") return;
    if ("error" in message) lastError = message.error.replace(/\s+/g, " ").trim();
    else workerdPids = message.workerdPids;
  });

  // Unlike "exit", "close" comes after the last message.
  const ended = new Promise<string>((resolve) =>
    wrangler.once("close", (code, exitSignal) => {
      signal.removeEventListener("abort", stop);
      workerdPids.forEach(killOrphan);
      const exit = `${describeExit(code, exitSignal)}${lastError ? ` (${lastError})` : ""}`;
      resolve(`wrangler dev ${startFailure ? `was stopped (${startFailure})` : exit}`);
    }),
  );
  const healthy = healthyPortOf(wrangler, launch).catch(({ message }: Error) => {
    setTimeout(failStart, EXIT_WAIT_MS, message).unref();
    return ended.then(() => undefined);
  });
  const ready = Promise.race([healthy, ended.then(() => undefined)]).finally(() => clearTimeout(startTimer));
  return { ready, ended };
}

/** Runs `wrangler dev` as mended by `wrangler-dev.ts`, which is TypeScript in a checkout and JavaScript in the package. */
function spawnWranglerDev({ wranglerFolder, args, vars, json }: Launch, logPath: string): ChildProcess {
  const extension = extname(import.meta.url);
  const program = fileURLToPath(new URL(`wrangler-dev${extension}`, import.meta.url));
  // These are the flags that wrangler's own launcher gives to Node.js.
  const flags = ["--no-warnings", "--experimental-vm-modules"];
  if (extension === ".ts")
    flags.push(`--import=${pathToFileURL(createRequire(import.meta.url).resolve("tsx/esm"))}`);
  const varFlags = Object.entries(vars).flatMap(([name, value]) => ["--var", `${name}:${varAsText(value)}`]);
  const env = {
    WRANGLER_LOG_PATH: logPath,
    WEIR_WRANGLER_FOLDER: wranglerFolder,
    WEIR_VAR_FLAGS: JSON.stringify(varFlags),
  };
  return spawnWrangler([...flags, program, "dev", ...args], { env, json });
}

async function healthyPortOf(wrangler: ChildProcess, { hasOwnCode }: Launch): Promise<number> {
  const port = await new Promise<number>((resolve) =>
    wrangler.on("message", (message) => typeof message === "string" && resolve(JSON.parse(message).port)),
  );
  // Wrangler listens before the Worker is built, and holds requests until it is.
  const url = `http://${HOST}:${port}${OWN_PATH}/health`;
  const health = await fetch(url, { redirect: "manual" }).catch(({ cause }: Error) => {
    throw new Error(`Weir could not be reached on ${HOST}:${port}: ${cause}`);
  });
  if (!health.ok && !hasOwnCode) throw new Error(`Weir answered ${health.status}: ${await health.text()}`);
  await health.body?.cancel();
  return port;
}

/** A wrangler that is killed outright leaves its workerd holding the port and the state. */
function killOrphan(pid: number): void {
  try {
    process.kill(pid, "SIGKILL");
  } catch {
    // Wrangler has already ended it.
  }
}
