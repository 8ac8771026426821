import { type ChildProcess, spawn } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import Module, { createRequire } from "node:module";
import { basename, resolve } from "node:path";
import type { unstable_DevEnv } from "wrangler";
import { exitWith } from "../failure.ts";
import { NO_CALLS_HOME } from "../wrangler/installed.ts";
import { startSingleUseRelay } from "./single-use-relay.ts";

/** When workerd cannot run the Worker, wrangler needs a moment to print why. */
const EXPLANATION_WAIT_MS = 500;
/** A program that waits for the end of its input, and then kills the process that its argument names. */
const KILL_AT_END = 'process.stdin.resume().on("end", () => process.kill(process.argv[1], "SIGKILL"))';

/**
 * Makes this process `wrangler dev ...args`, and resolves with its port once the Worker is loaded. Two mends that no
 * flag offers reach into wrangler's unstable API, so the package's test tries them on the newest wrangler too.
 */
export async function becomeWranglerDev(wranglerFolder: string, args: string[]): Promise<string> {
  const relay = await startSingleUseRelay();
  subscribe("child_process", (message) => watchChild((message as { process: ChildProcess }).process));
  const DevEnv = runCommandLine(wranglerFolder, ["dev", ...args]);

  // The command line makes its DevEnv on a later tick, and hands it to nobody. So the mends go on prototypes.
  const configController: unstable_DevEnv["config"] = Object.getPrototypeOf(new DevEnv().config);
  const { set } = configController;
  // Given a route, wrangler writes its host into the URL and headers of every request. An empty list hides the
  // configured routes, while a host that the user names with a flag or under [dev] still applies.
  configController.set = function (input, throwErrors) {
    return set.call(this, { ...input, triggers: [] }, throwErrors);
  };

  const { dispatch } = DevEnv.prototype;
  return new Promise((resolvePort) => {
    DevEnv.prototype.dispatch = function (event) {
      // Wrangler 4.86 would exit over one request that its proxy could not pass on. That request has had its 500.
      if (event.type === "error" && event.reason === "Error inside ProxyWorker") return;
      if (event.type === "reloadComplete") {
        const { userWorkerUrl } = event.proxyData;
        relay.targetPort = Number(userWorkerUrl.port);
        userWorkerUrl.port = String(relay.port);
        resolvePort(this.proxy.ready.promise.then(({ url }) => url.port));
      }
      dispatch.call(this, event);
    };
  });
}

/** Wrangler's command line runs only if it is loaded afresh, as the main module. */
function runCommandLine(wranglerFolder: string, args: string[]): typeof unstable_DevEnv {
  Object.assign(process.env, NO_CALLS_HOME);
  process.env.WRANGLER_LOG_PATH ||= resolve(".wrangler/logs");
  // Some of these are secrets. The list of processes shows only the arguments that a process was started with.
  process.argv.splice(2, Infinity, ...args);
  const require = createRequire(import.meta.url);
  const program = require.resolve(wranglerFolder);
  delete require.cache[program];
  const loader = Module as unknown as { _load(path: string, parent: null, isMain: boolean): never };
  return (loader._load(program, null, true) as typeof import("wrangler")).unstable_DevEnv;
}

function watchChild(child: ChildProcess): void {
  // Left alone in the middle of a build, esbuild prints a page of stack traces.
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);
  child.once("exit", () => process.off("exit", kill));
  child.once("spawn", () => basename(child.spawnfile, ".exe") === "workerd" && watchWorkerd(child));
}

/** Ties the lives of this process and a workerd together, so that neither holds the port without the other. */
function watchWorkerd(workerd: ChildProcess): void {
  // Under `kill -9` nothing more runs here, but this process's pipes close.
  const killer = spawn(process.execPath, ["-e", KILL_AT_END, String(workerd.pid)], {
    stdio: ["pipe", "ignore", "ignore"],
  });
  workerd.once("exit", (code, signal) => {
    killer.kill();
    // Wrangler kills a workerd itself whenever it reloads the Worker. If one dies, it would stay up and answer nobody.
    if (workerd.killed) return;
    const end = signal ? `was killed by ${signal}` : `exited with code ${code}`;
    const cause = `workerd ${end}. Wrangler keeps its logs in ${process.env.WRANGLER_LOG_PATH}`;
    setTimeout(exitWith, EXPLANATION_WAIT_MS, cause);
  });
}
