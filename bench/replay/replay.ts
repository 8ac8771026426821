import { execFileSync, execSync, spawnSync } from "node:child_process";
import { appendFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT } from "../../harness/bundle.ts";
import { combinedLine, nginxJsonLine } from "../../harness/log-lines.ts";
import { format, median, section, withSpread } from "../figures.ts";
import { describeMachine } from "../machine.ts";
import { writeSiteLog } from "./site-log.ts";

/* Times the built command as a user runs it, start-up included, with the shipped wrangler.toml. */

const LINES = 1_000_000;
const TARGET = { speed: 2, growth: 11 };
const GO_ACCESS_JSON = JSON.stringify({
  time_iso8601: "%dT%t+%^",
  remote_addr: "%h",
  request: "%r",
  status: "%s",
  body_bytes_sent: "%b",
  http_referer: "%R",
  http_user_agent: "%u",
});
const COMBINED = ["--log-format=COMBINED"];
/** The targets are for the first. */
const LOGS = [
  { name: "visits", rounds: 3, peerFlags: COMBINED },
  { name: "lone requests", rounds: 1, peerFlags: COMBINED, maxVisitRequests: 1 },
  {
    name: "visits, in JSON",
    rounds: 1,
    peerFlags: [`--log-format=${GO_ACCESS_JSON}`, "--date-format=%Y-%m-%d", "--time-format=%T"],
    lineOf: nginxJsonLine,
  },
];
const LONG_LINE_MIB = 256;
/** The command and its reader each print their own, the reader when it is told to end. */
const PRINT_PEAK_MEMORY =
  'data:text/javascript,process.on("SIGTERM",()=>process.exit()).on("exit",()=>console.error(process.resourceUsage().maxRSS))';

function timed(command: string, args: string[]) {
  const startMs = performance.now();
  const { status, error, stdout, stderr } = spawnSync(command, args, { cwd: ROOT, encoding: "utf8" });
  if (status !== 0) throw new Error(`${command} failed: ${error ?? stderr}`);
  return { seconds: (performance.now() - startMs) / 1000, stdout, stderr };
}

function replay(log: string, requests: number) {
  const args = ["--import", PRINT_PEAK_MEMORY, "dist/cli/main.js", "replay", "--json", log];
  const { seconds, stdout, stderr } = timed(process.execPath, args);
  const { allowed, refused } = JSON.parse(stdout);
  if (allowed + refused !== requests)
    throw new Error(`weir replay decided ${allowed + refused} of ${requests}`);
  const peaksKiB = stderr.match(/^\d+$/gm) ?? [];
  return { seconds, peakMiB: peaksKiB.reduce((sum, peak) => sum + Number(peak), 0) / 1024 };
}

function goAccess(log: string, requests: number, flags: string[]): number {
  const report = `${log}.json`;
  const { seconds } = timed("goaccess", [log, ...flags, "--no-global-config", "--no-progress", "-o", report]);
  const read = JSON.parse(readFileSync(report, "utf8")).general.valid_requests;
  if (read !== requests) throw new Error(`GoAccess read ${read} of ${requests}`);
  return seconds;
}

const [goAccessVersion] = execFileSync("goaccess", ["--version"], { encoding: "utf8" }).split("\n");
console.log(`${describeMachine()}\n- ${goAccessVersion}\n`);
execSync("npm run -s build", { cwd: ROOT });
const folder = mkdtempSync(join(tmpdir(), "weir-bench-"));
try {
  const log = join(folder, "access.log");
  const results = [];
  for (const kind of LOGS) {
    await writeSiteLog(log, LINES, kind);
    const rounds = Array.from({ length: kind.rounds }, () => ({
      peerSeconds: goAccess(log, LINES, kind.peerFlags),
      ...replay(log, LINES),
    }));
    const each = (figureOf: (round: (typeof rounds)[number]) => number) => rounds.map(figureOf);
    results.push({
      name: `${format(LINES)} lines of ${kind.name}`,
      seconds: each(({ seconds }) => seconds),
      peakMiB: median(each(({ peakMiB }) => peakMiB)),
      peerSeconds: each(({ peerSeconds }) => peerSeconds),
      speeds: each(({ peerSeconds, seconds }) => peerSeconds / seconds),
    });
  }
  const { seconds = [], speeds = [] } = results[0] ?? {};

  await writeSiteLog(log, 10 * LINES);
  const long = replay(log, 10 * LINES);
  const growth = long.seconds / median(seconds);

  const line = combinedLine({ atMs: Date.now(), address: "192.0.2.1" });
  writeFileSync(log, line);
  appendFileSync(log, Buffer.alloc(LONG_LINE_MIB * 2 ** 20, "x"));
  appendFileSync(log, `\n${line}`);
  const wide = replay(log, 2);

  const rows = [
    ...results.map(({ name, seconds, peakMiB, peerSeconds, speeds }) => [
      name,
      withSpread(seconds),
      format(peakMiB),
      withSpread(peerSeconds),
      withSpread(speeds),
    ]),
    [`${format(10 * LINES)} lines of visits`, format(long.seconds), format(long.peakMiB), "", ""],
    [`one line of ${LONG_LINE_MIB} MiB`, format(wide.seconds), format(wide.peakMiB), "", ""],
  ];
  const columns = ["Log", "Seconds", "Peak MiB", "GoAccess's seconds", "Speed against it"];
  const note = `The target for visits is a speed of ${TARGET.speed}. Time for ten times the lines: ${format(growth)}; the target is ${TARGET.growth}.`;
  console.log(section("weir replay", columns, rows, note));
  if (!(median(speeds) >= TARGET.speed && growth <= TARGET.growth)) process.exitCode = 1;
} finally {
  rmSync(folder, { recursive: true });
}
