import { type ChildProcess, spawn } from "node:child_process";
import { createRequire } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";

/** Without these, wrangler reports usage, downloads `request.cf` and looks for a newer version of itself. */
const NO_CALLS_HOME = {
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
  WRANGLER_HIDE_BANNER: "true",
};

const { resolve } = createRequire(import.meta.url);

/** Runs wrangler on this terminal. It does not outlive this process. */
export function spawnWrangler(args: string[]): ChildProcess {
  return spawnNode([resolve("wrangler/bin/wrangler.js"), ...args]);
}

/** Likewise runs `wrangler dev`, as mended by `wrangler-dev.ts`. */
export function spawnWranglerDev(args: string[], logPath: string): ChildProcess {
  const program = fileURLToPath(new URL("wrangler-dev.ts", import.meta.url));
  // The first two are the flags that wrangler's own launcher gives to Node.js.
  const flags = [
    "--no-warnings",
    "--experimental-vm-modules",
    `--import=${pathToFileURL(resolve("tsx/esm"))}`,
  ];
  return spawnNode([...flags, program, "dev", ...args], { WRANGLER_LOG_PATH: logPath });
}

function spawnNode(args: string[], env: NodeJS.ProcessEnv = {}): ChildProcess {
  const child = spawn(process.execPath, args, {
    env: { ...process.env, ...NO_CALLS_HOME, ...env },
    stdio: ["inherit", "inherit", "inherit", "ipc"],
  });
  const end = () => child.kill();
  process.once("exit", end);
  return child.once("exit", () => process.off("exit", end));
}
