import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { Command } from "commander";
import { expect, onTestFinished, vi } from "vitest";
import { ROOT } from "../../harness/bundle.ts";
import { readLocalProject } from "../../src/cli/dev/start.ts";
import { readDeployable } from "../../src/cli/project/deployable.ts";
import { withWranglerOptions } from "../../src/cli/wrangler/commands.ts";

export const SHIPPED = readFileSync(join(ROOT, "wrangler.toml"), "utf8");

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "weir-start-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/** Writes a wrangler.toml, and any other files beside it. Returns the flags that name it. */
export function configure(toml, files = {}) {
  const folder = scratchFolder();
  const main = JSON.stringify(join(ROOT, "src/index.ts"));
  writeFileSync(join(folder, "wrangler.toml"), toml.replace('"src/index.ts"', main));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return ["--config", join(folder, "wrangler.toml")];
}

/** Reads the project as `weir dev ...args` or `weir deploy ...args` does. */
export function readAs(command, args) {
  const options = withWranglerOptions(new Command(command)).parse(args, { from: "user" }).opts();
  return command === "dev" ? readLocalProject(options) : readDeployable(options);
}

/** Runs a script in a process group of its own, as a terminal does. */
export function npm(script, args, env = {}) {
  const child = spawn("npm", ["run", script, "--", ...args], {
    cwd: ROOT,
    env: { ...process.env, ORIGIN: "", PORT: "0", NO_COLOR: "1", ...env },
    detached: true,
  });
  const survivors = async () => {
    const { stdout } = await promisify(execFile)("ps", ["-A", "-o", "pgid=,stat=,pid=,args="]);
    return stdout.split("\n").filter((line) => new RegExp(`^\\s*${child.pid} +[^Z ]`).test(line));
  };
  const run = {
    pid: child.pid,
    output: "",
    survivors,
    exitCode: once(child, "close").then(([code]) => code),
  };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (run.output += text));
  onTestFinished(async () => void ((await survivors()).length > 0 && process.kill(-child.pid, "SIGKILL")));
  return run;
}

export async function npmStart(args = [], env = {}, state = scratchFolder()) {
  const run = npm("start", [...args, "--persist-to", state], env);
  await vi.waitFor(() => expect(run.output).toContain("Ctrl-C"), { timeout: 50_000 });
  return Object.assign(run, { url: /running on (\S+)/.exec(run.output)[1] });
}

export const expectNothingLeft = (run) => expect.poll(run.survivors, { timeout: 15_000 }).toEqual([]);

/** The ids of a run's live processes whose command line has `text`. */
export async function pidsOf(run, text) {
  const lines = (await run.survivors()).filter((line) => line.includes(text));
  return lines.map((line) => Number(line.trim().split(/ +/)[2]));
}

export const WORKERD = "workerd serve";
