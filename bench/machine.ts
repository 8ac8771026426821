import { existsSync, readFileSync } from "node:fs";
import { availableParallelism, cpus, loadavg, machine, totalmem, type } from "node:os";
import { join } from "node:path";
import { ROOT } from "../harness/bundle.ts";
import { wrkVersion } from "./wrk.ts";

const PACKAGES = ["workerd", "hono", "hono-rate-limiter", "@hono-rate-limiter/cloudflare"];

/** Ask before the run, so that the load average shows what else the machine was doing. */
export function describeMachine(): string {
  const versions = PACKAGES.map((name) => {
    const { version } = JSON.parse(readFileSync(join(ROOT, "node_modules", name, "package.json"), "utf8"));
    return `${name} ${version}`;
  });
  const memoryGiB = Math.round(totalmem() / 2 ** 30);
  return [
    `- ${availableParallelism()} cores of ${cpus()[0]?.model}, ${memoryGiB} GiB, ${type()} ${machine()}`,
    `- Load average before the run: ${loadavg()[0]?.toFixed(2)}`,
    `- ${[...versions, `Node.js ${process.versions.node}`, `wrk ${wrkVersion()}`].join(", ")}`,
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
