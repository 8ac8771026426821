import type { ChildProcess } from "node:child_process";
import { OWN_PATH } from "../src/paths.ts";
import { describeExit } from "./exit.ts";
import { spawnWranglerDev } from "./wrangler.ts";
import type { Report } from "./wrangler-dev.ts";

export const HOST = "127.0.0.1";
const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 5000;
/** A broken connection usually means that wrangler is about to exit, and that tells more about the cause. */
const EXIT_WAIT_MS = 2000;

export interface WranglerRun {
  /** Resolves with the port once Weir answers on it, or with nothing if the run ends first. */
  ready: Promise<number | undefined>;
  /** Resolves with the cause, once neither wrangler nor its workerd is left. */
  ended: Promise<string>;
}

/** One life of `wrangler dev`. It ends by itself, when `signal` aborts, or when Weir fails to start. */
export function runWranglerDev(args: string[], logPath: string, signal: AbortSignal): WranglerRun {
  const wrangler = spawnWranglerDev(args, logPath);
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
  const healthy = healthyPortOf(wrangler).catch(({ message }: Error) => {
    setTimeout(failStart, EXIT_WAIT_MS, message).unref();
    return ended.then(() => undefined);
  });
  const ready = Promise.race([healthy, ended.then(() => undefined)]).finally(() => clearTimeout(startTimer));
  return { ready, ended };
}

async function healthyPortOf(wrangler: ChildProcess): Promise<number> {
  const port = await new Promise<number>((resolve) =>
    wrangler.on("message", (message) => typeof message === "string" && resolve(JSON.parse(message).port)),
  );
  // Wrangler listens before the Worker is built, and holds requests until it is.
  const health = await fetch(`http://${HOST}:${port}${OWN_PATH}/health`).catch(({ cause }: Error) => {
    throw new Error(`Weir could not be reached on ${HOST}:${port}: ${cause}`);
  });
  const answer = await health.text();
  if (!health.ok) throw new Error(`Weir answered ${health.status}: ${answer}`);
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
