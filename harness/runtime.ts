import type { ChildProcess } from "node:child_process";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Miniflare, type WorkerOptions } from "miniflare";
import { bundle } from "./bundle.ts";

export const API_TOKEN = "local-api-token";
export const ADMIN_TOKEN = "local-admin-token";

/** Miniflare's options for one Worker, less those that every Worker here shares. */
export type WorkerSpec = Partial<WorkerOptions> & { name: string; script: string };

let weirScript: Promise<string> | undefined;

/** The built Weir Worker with these vars. With `objectsOf`, it is a front for that other Worker's objects. */
export async function weir(
  vars: object,
  { name = "weir", objectsOf = name }: { name?: string; objectsOf?: string } = {},
): Promise<WorkerSpec> {
  weirScript ??= bundle("src/index.ts");
  const object = (className: string) => ({
    className,
    useSQLite: true,
    ...(objectsOf !== name && { scriptName: objectsOf }),
  });
  return {
    name,
    script: await weirScript,
    bindings: { API_TOKEN, ADMIN_TOKEN, ...vars },
    durableObjects: { KEYS: object("KeyObject"), MONITOR: object("MonitorObject") },
  };
}

/** Workers in one real workerd, on loopback, with their objects' state on disk. Start one at a time. */
export class Runtime {
  /** Everything that the Workers have logged. */
  readonly logs: string[] = [];
  readonly stateDirectory: string;
  #workers: WorkerSpec[];
  #running: { miniflare: Miniflare; workerd: ChildProcess; urls: Map<string, string> } | undefined;

  private constructor(workers: WorkerSpec[], stateDirectory: string) {
    this.#workers = workers;
    this.stateDirectory = stateDirectory;
  }

  static start(...workers: WorkerSpec[]): Promise<Runtime> {
    return Runtime.#startIn(tmpdir(), workers);
  }

  /**
   * With the state in Linux's shared memory. workerd has one thread, so each wait for the disk stalls every Worker,
   * which on Cloudflare it would not. Under a hundred new keys a second, those stalls can last for many seconds.
   */
  static startWithoutDisk(...workers: WorkerSpec[]): Promise<Runtime> {
    return Runtime.#startIn(process.platform === "linux" ? "/dev/shm" : tmpdir(), workers);
  }

  static async #startIn(folder: string, workers: WorkerSpec[]): Promise<Runtime> {
    const runtime = new Runtime(workers, await mkdtemp(join(folder, "weir-")));
    await runtime.restart();
    return runtime;
  }

  get miniflare(): Miniflare {
    return this.#live.miniflare;
  }

  get pid(): number {
    return this.#live.workerd.pid as number;
  }

  /** The first Worker's URL. It changes with each restart. */
  get url(): string {
    return this.urlOf(this.#workers[0]?.name ?? "");
  }

  /** A Worker's direct socket, which skips Miniflare's front Worker. Only the caller sets `CF-Connecting-IP` there. */
  urlOf(name: string): string {
    const url = this.#live.urls.get(name);
    if (!url) throw new Error(`no Worker is named "${name}"`);
    return url;
  }

  /** Calls an operation of the JSON API as an admin, and throws unless it answers 200. */
  async call<Answer = Record<string, unknown>>(
    operation: string,
    body: object = {},
    url = this.url,
  ): Promise<Answer> {
    const headers = { Authorization: `Bearer ${ADMIN_TOKEN}` };
    const response = await fetch(`${url}/_weir/v1/${operation}`, {
      method: "POST",
      headers,
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${operation}: ${response.status} ${await response.text()}`);
    return (await response.json()) as Answer;
  }

  /** `kill -9`: nothing gets to save anything. */
  async kill(): Promise<void> {
    if (!this.#running) return;
    const { miniflare, workerd } = this.#running;
    this.#running = undefined;
    if (workerd.kill("SIGKILL")) await once(workerd, "exit");
    await miniflare.dispose();
  }

  /** Kills the runtime and starts it on the same state. With other Workers, that is a deploy. */
  async restart(workers = this.#workers): Promise<void> {
    await this.kill();
    this.#workers = workers;
    const spawned: ChildProcess[] = [];
    const onSpawn = (message: unknown) => spawned.push((message as { process: ChildProcess }).process);
    subscribe("child_process", onSpawn);
    const miniflare = new Miniflare({
      host: "127.0.0.1",
      cf: false,
      durableObjectsPersist: this.stateDirectory,
      handleStructuredLogs: ({ message }: { message: string }) => void this.logs.push(message),
      workers: workers.map(withDefaults),
    });
    try {
      await miniflare.ready;
    } catch (cause) {
      throw new Error(`workerd did not start: ${this.logs.join("\n")}`, { cause });
    } finally {
      unsubscribe("child_process", onSpawn);
    }
    const urls = new Map<string, string>();
    for (const { name } of workers) urls.set(name, (await miniflare.unsafeGetDirectURL(name)).origin);
    const workerd = spawned.find(({ spawnfile }) => spawnfile.includes("workerd")) as ChildProcess;
    this.#running = { miniflare, workerd, urls };
  }

  async stop(): Promise<void> {
    await this.kill();
    await rm(this.stateDirectory, { recursive: true, force: true });
  }

  get #live() {
    if (!this.#running) throw new Error("the runtime is not running");
    return this.#running;
  }
}

function withDefaults({ script, ...worker }: WorkerSpec): WorkerOptions {
  return {
    compatibilityDate: "2026-04-26",
    compatibilityFlags: ["enable_request_signal"],
    unsafeDirectSockets: [{ host: "127.0.0.1" }],
    modules: [{ type: "ESModule", path: `${worker.name}.js`, contents: script }],
    ...worker,
  } as WorkerOptions;
}
