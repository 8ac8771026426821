import { execFile, spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { API_TOKEN } from "../harness/runtime.ts";

const SCRIPT = fileURLToPath(new URL("load.lua", import.meta.url));

export interface Load {
  url: string;
  connections: number;
  seconds: number;
  /** Keys are client addresses, numbered from 10.0.0.0. */
  firstKey: number;
  keyCount: number;
  /** Ends the load early. */
  maxAnswers?: number;
  /** Posted with the API token. */
  body?: object;
}

export interface LoadResult {
  answers: number;
  /** All that was read, headers included. */
  bytes: number;
  durationMs: number;
  medianLatencyMs: number;
  socketErrors: number;
  /** The answers that look like Weir's degraded decisions. For any other Worker this means nothing. */
  degraded: number;
  statuses: Record<number, number>;
}

export function wrkVersion(): string {
  const { error, stdout } = spawnSync("wrk", ["--version"], { encoding: "utf8" });
  if (error) throw new Error("the benchmark needs wrk on the PATH: `apt install wrk` or `brew install wrk`");
  return stdout.split(" ")[1] ?? "";
}

export async function runWrk(load: Load): Promise<LoadResult> {
  const { url, connections, seconds, firstKey, keyCount, maxAnswers = -1, body } = load;
  const { stdout } = await promisify(execFile)("wrk", [
    // workerd has one thread, and one of wrk's is more than a match for it.
    ...["--threads=1", `--connections=${connections}`, `--duration=${seconds}s`, "--timeout=10s"],
    ...(body ? ["--header", `Authorization: Bearer ${API_TOKEN}`] : []),
    ...["--script", SCRIPT, url, "--", `${firstKey}`, `${keyCount}`, `${maxAnswers}`],
    ...(body ? [JSON.stringify(body)] : []),
  ]);
  return JSON.parse(stdout.slice(stdout.indexOf("{")));
}
