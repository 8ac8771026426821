import { execFileSync, execSync, spawnSync } from "node:child_process";
import { appendFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT } from "../../harness/bundle.ts";
import { combinedLine } from "../../harness/log-lines.ts";
import { format, median, section, withSpread } from "../figures.ts";
import { describeMachine } from "../machine.ts";
import { writeSiteLog } from "./site-log.ts";

/* Times the built command as a user runs it, start-up included, with the shipped wrangler.toml. */

const LINES = 1_000_000;
const ROUNDS = 5;
const LONG_LINE_MIB = 256;
const PRINT_PEAK_MEMORY =
  'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))';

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
  return { seconds, peakMiB: Number(stderr.trim().split("\n").at(-1)) / 1024 };
}

function goAccess(log: string, requests: number): number {
  const report = `${log}.json`;
  const { seconds } = timed("goaccess", [
    log,
    "--log-format=COMBINED",
    "--no-global-config",
    "--no-progress",
    "-o",
    report,
  ]);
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
  await writeSiteLog(log, LINES);
  const rounds = Array.from({ length: ROUNDS }, () => ({
    peerSeconds: goAccess(log, LINES),
    ...replay(log, LINES),
  }));
  const seconds = rounds.map((round) => round.seconds);
  const speeds = rounds.map((round) => round.peerSeconds / round.seconds);
  const peakMiB = median(rounds.map((round) => round.peakMiB));

  await writeSiteLog(log, 10 * LINES);
  const long = replay(log, 10 * LINES);
  const growth = long.seconds / median(seconds);

  const line = combinedLine({ atMs: Date.now(), address: "192.0.2.1" });
  writeFileSync(log, line);
  appendFileSync(log, Buffer.alloc(LONG_LINE_MIB * 2 ** 20, "x"));
  appendFileSync(log, `\n${line}`);
  const wide = replay(log, 2);

  const rows = [
    [`${format(LINES)} lines`, withSpread(seconds), format(peakMiB)],
    ["the same, by GoAccess", withSpread(rounds.map((round) => round.peerSeconds)), ""],
    [`${format(10 * LINES)} lines`, format(long.seconds), format(long.peakMiB)],
    [`one line of ${LONG_LINE_MIB} MiB`, format(wide.seconds), format(wide.peakMiB)],
  ];
  const note = `Speed against GoAccess: ${withSpread(speeds)}; the target is 0.5. Time for ten times the lines: ${format(growth)}; the target is 11.`;
  console.log(section("weir replay", ["Log", "Seconds", "Peak MiB"], rows, note));
  if (!(median(speeds) >= 0.5 && growth <= 11)) process.exitCode = 1;
} finally {
  rmSync(folder, { recursive: true });
}
