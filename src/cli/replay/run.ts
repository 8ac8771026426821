import { once } from "node:events";
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { setFlagsFromString } from "node:v8";
import { Worker } from "node:worker_threads";
import { UsageError } from "../failure.ts";
import type { ReplayOptions } from "./command.ts";
import type { Job } from "./thread.ts";

/**
 * A replay makes garbage so fast that with V8's usual young generation, collecting it takes a fifth of the time. Only a
 * thread that has yet to start can be given a larger one. V8 would also take plans for long-lived, and make them old.
 */
const HEAP_FLAGS = "--min-semi-space-size=64 --max-semi-space-size=64 --no-allocation-site-pretenuring";

export async function runReplay(paths: string[], options: ReplayOptions): Promise<void> {
  if (options.html !== undefined) requirePlaceForPage(options.html);
  const host = options.host === undefined ? undefined : readHost(options.host);
  console.log(await inThread({ paths, options: { ...options, host }, isTerminal: process.stderr.isTTY }));
}

async function inThread(job: Job): Promise<string> {
  setFlagsFromString(HEAP_FLAGS);
  const thread = new Worker(threadUrl(), { workerData: job, stdin: job.paths.includes("-") });
  if (thread.stdin) process.stdin.pipe(thread.stdin);
  try {
    const [[report]] = await Promise.all([once(thread, "message"), once(thread, "exit")]);
    return report;
  } finally {
    // A thread that failed may have left input unread, which would keep this process waiting.
    if (thread.stdin) process.stdin.destroy();
  }
}

/** In a checkout the thread's code is TypeScript, and a thread does not inherit the loader for that. */
function threadUrl(): URL {
  if (import.meta.url.endsWith(".js")) return new URL("thread.js", import.meta.url);
  const [loader, code] = ["tsx/esm/api", "./thread.ts"].map((name) =>
    JSON.stringify(import.meta.resolve(name)),
  );
  const script = `(await import(${loader})).register(); await import(${code});`;
  return new URL(`data:text/javascript,${encodeURIComponent(script)}`);
}

/** Someone who takes `--html` for a switch writes `--html access.log`, and must not lose the log to it. */
function requirePlaceForPage(path: string): void {
  if (existsSync(path) && !/\.html?$/i.test(path))
    throw new UsageError(
      `--html: ${path} exists and is no .html file. Name the page to write, as in --html report.html`,
    );
  if (!existsSync(dirname(path))) throw new UsageError(`--html: there is no folder ${dirname(path)}`);
}

/** People paste a site's URL as often as they type its name. */
function readHost(typed: string): string {
  const url = typed.trim().replace(/^(?!\w+:\/\/)/, "https://");
  if (!URL.canParse(url))
    throw new UsageError(`--host: expected a host name such as example.com, got "${typed}"`);
  return new URL(url).hostname;
}
