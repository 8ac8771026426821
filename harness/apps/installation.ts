import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import type { App } from "./app.ts";
import { findProgram, searchPath } from "./programs.ts";

export const HOST = "127.0.0.1";
const START_TIMEOUT_MS = 90_000;
const STOP_TIMEOUT_MS = 10_000;
const POLL_INTERVAL_MS = 100;

type Variables = Record<string, string>;

/** One application's temporary folder, and the processes that run in it. */
export class Installation {
  readonly folder: string;
  readonly #servers: ChildProcess[] = [];

  private constructor(folder: string) {
    this.folder = folder;
  }

  /** `setUp` resolves to the application's URL. If it throws, nothing is left behind. */
  static async create(name: string, setUp: (installation: Installation) => Promise<string>): Promise<App> {
    const installation = new Installation(await mkdtemp(join(tmpdir(), `weir-${name}-`)));
    try {
      return { url: await setUp(installation), stop: () => installation.#remove() };
    } catch (error) {
      await installation.#remove();
      throw error;
    }
  }

  /** Runs a command to its end, and resolves to what it printed. */
  async run(program: string, args: string[], variables: Variables = {}): Promise<string> {
    const options = { ...this.#options(variables), timeout: START_TIMEOUT_MS };
    const { stdout } = await promisify(execFile)(findProgram(program), args, options);
    return stdout;
  }

  /** Starts a server, and resolves once it is `ready`: a URL answers with a success, or a function says so. */
  async serve(program: string, args: string[], ready: string | (() => boolean)): Promise<void> {
    const server = spawn(findProgram(program), args, {
      ...this.#options(),
      stdio: ["ignore", "pipe", "pipe"],
    });
    await once(server, "spawn");
    this.#servers.unshift(server);
    let output = "";
    for (const stream of [server.stdout, server.stderr]) stream.on("data", (chunk) => (output += chunk));

    const signal = AbortSignal.timeout(START_TIMEOUT_MS);
    while (!(typeof ready === "string" ? await answers(ready, signal) : ready())) {
      if (hasEnded(server) || signal.aborted) throw new Error(`${program} did not start:\n${output}`);
      await sleep(POLL_INTERVAL_MS);
    }
  }

  /** The user's own variables and home folder could change an application's settings, so neither is passed on. */
  #options(variables: Variables = {}) {
    const env = { PATH: searchPath(), HOME: this.folder, TMPDIR: this.folder, LANG: "C.UTF-8", ...variables };
    return { cwd: this.folder, env };
  }

  async #remove(): Promise<void> {
    for (const server of this.#servers) {
      if (hasEnded(server)) continue;
      // A server that is asked first can end its own children, such as Jupyter's kernels.
      server.kill("SIGTERM");
      const deadline = setTimeout(() => server.kill("SIGKILL"), STOP_TIMEOUT_MS);
      await once(server, "exit");
      clearTimeout(deadline);
    }
    await rm(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** An application has to be told its port, because it writes that into its own URLs. */
export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, HOST);
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

function hasEnded({ exitCode, signalCode }: ChildProcess): boolean {
  return exitCode !== null || signalCode !== null;
}

async function answers(url: string, signal: AbortSignal): Promise<boolean> {
  try {
    const response = await fetch(url, { signal });
    await response.arrayBuffer();
    return response.ok;
  } catch {
    return false;
  }
}
