import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { ROOT } from "./bundle.ts";

/** Runs `weir dev ...args` on a free port, with no counts. Rejects with what it printed if it does not start. */
export async function startDev(args: string[] = [], env: NodeJS.ProcessEnv = {}) {
  const state = await mkdtemp(join(tmpdir(), "weir-dev-"));
  const command = ["--import", "tsx", "src/cli/main.ts", "dev", "--json", "--persist-to", state, ...args];
  const dev = spawn(process.execPath, command, {
    cwd: ROOT,
    env: { ...process.env, ORIGIN: "", PORT: "0", ...env },
  });
  const printed = text(dev.stderr);
  const closed = once(dev, "close");
  const stop = async () => {
    dev.kill();
    await closed;
    await rm(state, { recursive: true, force: true, maxRetries: 5 });
  };
  for await (const line of createInterface(dev.stdout))
    return { ...(JSON.parse(line) as { url: string; notes: string[] }), stop };
  await stop();
  throw new Error(await printed);
}
