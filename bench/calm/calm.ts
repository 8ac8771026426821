import { parseArgs } from "node:util";
import { startOrigin } from "../../harness/origin.ts";
import { count, orExit } from "../command-line.ts";
import { describeMachine } from "../machine.ts";
import { contentTypeOf } from "../storms/sites.ts";
import { DAYS } from "./days.ts";
import { reportOn } from "./report.ts";
import { type Round, runRound } from "./round.ts";

const USAGE = `Usage: npm run bench:calm -- [--rounds N]

Measures what overload control costs on a calm day. A round takes two minutes (default: 5 rounds).
It exits with 1 if a target is missed.`;

const rounds = await orExit(readRounds, USAGE);
const machine = describeMachine([]);
const origin = await startOrigin(({ url = "/" }, response) =>
  response.setHeader("Content-Type", contentTypeOf(url)).end("ok"),
);
const measured = DAYS.map((day): [typeof day, Round[]] => [day, []]);
try {
  for (let round = 1; round <= rounds; round++) {
    console.error(`round ${round} of ${rounds}`);
    for (const [day, ofDay] of measured) ofDay.push(await runRound(day, origin.url, round));
  }
} finally {
  await origin.stop();
}
const { section, misses } = reportOn(measured);
console.log(`${section}\n\n${machine}`);
for (const miss of misses) console.error(`MISSED: ${miss}`);
if (misses.length > 0) process.exitCode = 1;

function readRounds(): number {
  const { values } = parseArgs({
    options: { rounds: { type: "string", default: "5" }, help: { type: "boolean", short: "h" } },
  });
  if (values.help) {
    console.log(USAGE);
    process.exit();
  }
  return count("rounds", values.rounds);
}
