import { parseArgs } from "node:util";
import { choose, orExit } from "../command-line.ts";
import { crashes, unchargedCredit } from "./crashes.ts";
import { disconnects } from "./disconnects.ts";
import { endings } from "./endings.ts";
import { eviction } from "./eviction.ts";
import { floods } from "./floods.ts";
import { fronts } from "./fronts.ts";
import { forgottenLeases, leases } from "./leases.ts";
import { ledger } from "./ledger/ledger.ts";
import { memory } from "./memory.ts";
import { overdrafts } from "./overdrafts.ts";
import { Findings } from "./scenario.ts";

/** Memory is first, while this process has the least garbage of its own. */
const SCENARIOS = {
  memory,
  crashes,
  uncharged: unchargedCredit,
  leases,
  forgotten: forgottenLeases,
  overdrafts,
  eviction,
  fronts,
  floods,
  disconnects,
  endings,
  ledger,
};
const NAMES = Object.keys(SCENARIOS) as (keyof typeof SCENARIOS)[];

const USAGE = `Usage: npm run chaos -- [options]

  --short      about a minute: fewer crashes and requests
  --only a,b   any of ${NAMES.join(", ")} (default: all)`;

const { names, isShort } = await orExit(readOptions, USAGE);
for (const name of names) {
  const { title, run } = SCENARIOS[name];
  const findings = new Findings();
  const startedAtMs = Date.now();
  console.log(`${name}: ${title}`);
  await run(findings, isShort).catch((error) => findings.violations.push(`could not finish: ${error.stack}`));
  for (const note of findings.notes) console.log(`  ${note}`);
  for (const violation of findings.violations) console.log(`  VIOLATION: ${violation}`);
  const isHeld = findings.violations.length === 0;
  console.log(`  ${isHeld ? "held" : "FAILED"} (${Math.round((Date.now() - startedAtMs) / 1000)} s)\n`);
  if (!isHeld) process.exitCode = 1;
}

function readOptions() {
  const { values } = parseArgs({
    options: {
      short: { type: "boolean", default: false },
      only: { type: "string", multiple: true, default: NAMES },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) {
    console.log(USAGE);
    process.exit();
  }
  return { names: choose("only", values.only, NAMES), isShort: values.short };
}
