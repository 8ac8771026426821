// This program is `wrangler dev`, with mends that no flag offers. They reach into wrangler's unstable API, so the
// package's test tries them on the newest wrangler too. `wrangler-run.ts` runs it.
import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { errorMonitor } from "node:events";
import Module, { createRequire } from "node:module";
import { basename } from "node:path";
import type { unstable_DevEnv } from "wrangler";
import { describeExit } from "../exit.ts";
import { startSingleUseRelay } from "./single-use-relay.ts";

/** What this program tells its parent. Wrangler's own message, which has the port, is a string of JSON. */
export type Report = { workerdPids: number[] } | { error: string };

/** When wrangler is failing by itself, as when workerd cannot run the Worker, it needs a moment to print why. */
const EXPLANATION_WAIT_MS = 500;

const report = (message: Report) => process.connected && process.send?.(message);
const exitSoon = () => setTimeout(() => process.exit(1), EXPLANATION_WAIT_MS).unref();

/** Calls `listener` whenever wrangler has started the named program. */
function onSpawn(program: string, listener: (child: ChildProcess, pid: number) => void): void {
  subscribe("child_process", (message) => {
    const child = (message as { process: ChildProcess }).process;
    child.once("spawn", () => {
      if (child.pid && basename(child.spawnfile, ".exe") === program) listener(child, child.pid);
    });
  });
}

/** Starts wrangler's command line, which runs only in the main module, and returns its exports. */
function runWrangler(): { unstable_DevEnv: typeof unstable_DevEnv } {
  const loader = Module as unknown as { _load(path: string, parent: null, isMain: boolean): never };
  return loader._load(
    createRequire(import.meta.url).resolve(process.env.WEIR_WRANGLER_FOLDER as string),
    null,
    true,
  );
}

// A parent that is killed outright cannot stop this program, but its channel closes.
if (process.connected) process.once("disconnect", exitSoon);
else process.exit(1);

// Wrangler does not notice that a workerd has died. It stays up, and no request is ever answered again.
const workerdPids = new Set<number>();
onSpawn("workerd", (workerd, pid) => {
  report({ workerdPids: [...workerdPids.add(pid)] });
  workerd.once("exit", (code, signal) => {
    workerdPids.delete(pid);
    report({ workerdPids: [...workerdPids] });
    // Wrangler kills a workerd itself whenever it reloads the Worker.
    if (workerd.killed) return;
    report({ error: `workerd ${describeExit(code, signal)}` });
    exitSoon();
  });
});

// Left alone in the middle of a build, esbuild prints a page of stack traces.
onSpawn("esbuild", (esbuild) => process.once("exit", () => esbuild.kill("SIGKILL")));

// Anybody on this machine can read the arguments that a process was started with, but not those that it adds itself.
process.argv.push(...JSON.parse(process.env.WEIR_VAR_FLAGS as string));
delete process.env.WEIR_VAR_FLAGS;

const relay = await startSingleUseRelay();
const { unstable_DevEnv: DevEnv } = runWrangler();

// The command line makes its DevEnv on a later tick. Newer wranglers do not look that class up among their exports, so
// it cannot be replaced, and the mends go on prototypes. The controller's class is not exported at all.
const configController: unstable_DevEnv["config"] = Object.getPrototypeOf(new DevEnv().config);
const { set } = configController;
const { dispatch } = DevEnv.prototype;

// Given a route, wrangler writes its host into the URL and headers of every request. An empty list hides the
// configured routes, while a host that the user names with a flag or under [dev] still applies.
configController.set = function (input, throwErrors) {
  return set.call(this, { ...input, triggers: [] }, throwErrors);
};

DevEnv.prototype.dispatch = function (event) {
  if (this.listenerCount(errorMonitor) === 0)
    this.on(errorMonitor, (error) =>
      report({ error: error.cause?.message || error.message || error.reason }),
    );
  // Wrangler would exit over one request that its proxy could not pass on. That request has had its 500.
  if (event.type === "error" && event.reason === "Error inside ProxyWorker") return;
  if (event.type === "reloadComplete") {
    // Wrangler's proxy and the Worker's server both give up an idle connection after 5 s, so a request sent at
    // that moment is lost. Through the relay, no connection is ever idle.
    const { userWorkerUrl } = event.proxyData;
    relay.targetPort = Number(userWorkerUrl.port);
    userWorkerUrl.port = String(relay.port);
  }
  dispatch.call(this, event);
};
