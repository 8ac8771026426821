import { type ChildProcess, spawn } from "node:child_process";

/** Without these, wrangler reports usage, downloads `request.cf` and looks for a newer version of itself. */
const NO_CALLS_HOME = {
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
  WRANGLER_HIDE_BANNER: "true",
};

export interface SpawnOptions {
  env?: NodeJS.ProcessEnv;
  /** Standard output is kept for the command's JSON, so all that wrangler prints goes to standard error. */
  json?: boolean;
}

/** Runs Node.js on this terminal with one of wrangler's programs. It does not outlive this process. */
export function spawnWrangler(nodeArgs: string[], { env, json }: SpawnOptions): ChildProcess {
  const child = spawn(process.execPath, nodeArgs, {
    env: { ...process.env, ...NO_CALLS_HOME, ...env },
    stdio: ["inherit", json ? process.stderr : "inherit", "inherit", "ipc"],
  });
  const end = () => child.kill();
  process.once("exit", end);
  return child.once("exit", () => process.off("exit", end));
}
