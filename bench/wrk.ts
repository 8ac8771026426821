import { execFile, spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { LoadRequest } from "./traffic.ts";

const SCRIPT = fileURLToPath(new URL("load.lua", import.meta.url));

/** A load of a number of answers is given up after this long. */
const MAX_SECONDS = 20;

export interface Load {
  url: string;
  connections: number;
  /** They are sent in turn, again and again. */
  requests: LoadRequest[];
}

export type Length = { seconds: number; answers?: never } | { answers: number; seconds?: never };

export interface LoadResult {
  answers: number;
  /** All that was read, headers included. */
  bytes: number;
  durationMs: number;
  medianLatencyMs: number;
  /** The requests that met a socket error, or left their work undone. */
  failures: number;
  /** The answers that look like Weir's degraded decisions. For any other Worker this means nothing. */
  degraded: number;
  statuses: Record<number, number>;
}

export function wrkVersion(): string {
  const { error, stdout } = spawnSync("wrk", ["--version"], { encoding: "utf8" });
  if (error) throw new Error("the benchmark needs wrk on the PATH: `apt install wrk` or `brew install wrk`");
  return stdout.split(" ")[1] ?? "";
}

export async function runWrk(
  { url, connections, requests }: Load,
  { seconds = MAX_SECONDS, answers = -1 }: Length,
): Promise<LoadResult> {
  const running = promisify(execFile)("wrk", [
    // workerd has one thread, and one of wrk's is more than a match for it.
    ...["--threads=1", `--connections=${connections}`, `--duration=${seconds}s`, "--timeout=10s"],
    ...["--script", SCRIPT, url, "--", `${answers}`],
  ]);
  const { host } = new URL(url);
  running.child.stdin?.end(requests.map((request) => onTheWire(request, host)).join("\0"));
  const { stdout } = await running;
  return JSON.parse(stdout.slice(stdout.indexOf("{")));
}

function onTheWire({ path, headers, body = "" }: LoadRequest, host: string): string {
  const all = { Host: host, ...headers, ...(body && { "Content-Length": Buffer.byteLength(body) }) };
  const lines = Object.entries(all).map(([name, value]) => `${name}: ${value}`);
  return [`${body ? "POST" : "GET"} ${path} HTTP/1.1`, ...lines, "", body].join("\r\n");
}
