import { existsSync, readdirSync, readFileSync } from "node:fs";
import { availableParallelism, cpus, loadavg, machine, totalmem, type } from "node:os";
import { join } from "node:path";
import { ROOT } from "../harness/bundle.ts";
import { wrkVersion } from "./wrk.ts";

const PACKAGES = ["workerd", "hono", "hono-rate-limiter", "@hono-rate-limiter/cloudflare"];

/** Ask before the run, so that the load average shows what else the machine was doing. `tools` are names with versions. */
export function describeMachine(tools = [`wrk ${wrkVersion()}`]): string {
  const versions = PACKAGES.map((name) => {
    const { version } = JSON.parse(readFileSync(join(ROOT, "node_modules", name, "package.json"), "utf8"));
    return `${name} ${version}`;
  });
  const memoryGiB = Math.round(totalmem() / 2 ** 30);
  return [
    `- ${availableParallelism()} cores of ${cpus()[0]?.model}, ${memoryGiB} GiB, ${type()} ${machine()}`,
    `- Load average before the run: ${loadavg()[0]?.toFixed(2)}`,
    `- ${[...versions, `Node.js ${process.versions.node}`, ...tools].join(", ")}`,
  ].join("\n");
}

/** Linux states CPU time in ticks of this length, whatever its kernel's own clock. */
const TICK_MS = 10;

/** The CPU time that a process has used. Where there is no /proc it is `NaN`, which no target accepts. */
export function cpuMsOf(pid: number): number {
  if (!existsSync(`/proc/${pid}/stat`)) return NaN;
  const afterName = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1)?.split(" ") ?? [];
  const [userTicks, systemTicks] = afterName.slice(11, 13).map(Number);
  return ((userTicks ?? NaN) + (systemTicks ?? NaN)) * TICK_MS;
}

/**
 * `cpuMsOf` counts in ticks of 10 ms, which is too coarse for a short load. The scheduler counts each thread's
 * time in nanoseconds. Where it does not say, this is `NaN`.
 */
export function exactCpuMsOf(pid: number): number {
  if (!existsSync(`/proc/${pid}/schedstat`)) return NaN;
  const nanosecondsOf = (thread: string) =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8"), 10);
  return readdirSync(`/proc/${pid}/task`).reduce((total, thread) => total + nanosecondsOf(thread), 0) / 1e6;
}
