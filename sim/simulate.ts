import { randomInt } from "node:crypto";
import { parseArgs } from "node:util";
import { CROWD, CROWD_TARGETS, simulateCrowd } from "./crowd.ts";
import { simulate, TRIAL_NAMES, type TrialName, tally } from "./run.ts";

const DEFAULT_SEEDS = 70;

const USAGE = `Usage: npm run simulate -- [options]

  --seed N     run this seed alone, or start from it with --seeds (default: a random one)
  --seeds N    how many seeds to run (default: ${DEFAULT_SEEDS})
  --trial NAME run only this trial: ${TRIAL_NAMES.join(", ")}
  --crowd      then put ${CROWD.isolates} isolates on one leased key, which takes half a minute

A long run: npm run simulate -- --seed 1 --seeds 1,000 --crowd`;

const { firstSeed, seeds, trials, hasCrowd } = readOptions();
const totals = new Map<string, number>();
let seed = firstSeed;
let reportAtRuns = 25;

// Weir's code is full of promises that nobody awaits, and one that throws is a failure of its seed too.
process.on("uncaughtException", (error) => fail(`Seed ${seed} threw: ${error.stack ?? error}`));

console.error(`Starting at seed ${seed}.`);
do {
  const result = await simulate(seed, trials);
  if (result.failures[0]) fail(result.failures[0]);
  for (const [name, count] of Object.entries(tally(result)))
    totals.set(name, (totals.get(name) ?? 0) + count);
  if (totals.get("runs") === reportAtRuns) {
    console.error(`No failure up to seed ${seed}.`);
    reportAtRuns += Math.min(reportAtRuns, 500);
  }
  seed++;
} while (seed < firstSeed + seeds);

console.log(
  `Every guarantee held for seeds ${firstSeed} to ${seed - 1}, in ${Math.ceil(process.uptime())} s.\n`,
);
for (const [name, count] of totals) printRow(name, count);
if (hasCrowd) await reportOnCrowd();

async function reportOnCrowd(): Promise<void> {
  const result = await simulateCrowd(firstSeed);
  const rows = {
    [`grants a second (at least ${CROWD_TARGETS.grantsPerSecond.toLocaleString("en")})`]:
      result.grantsPerSecond,
    "calls a second": result.callsPerSecond,
    [`calls in the busiest second (under ${CROWD_TARGETS.callsPerSecond.toLocaleString("en")})`]:
      result.mostCalls,
    "calls in the busiest second of start-up": result.mostCallsAtStart,
    "checks in a million that waited": result.shareThatWaited * 1e6,
  };
  console.log(`\nOne key, ${CROWD.isolates} isolates, ${CROWD.roundTripMs} ms away:\n`);
  for (const [name, count] of Object.entries(rows)) printRow(name, count);
  if (result.isMet) return;
  console.error("\nThe crowd missed its target.");
  process.exit(1);
}

function printRow(name: string, count: number): void {
  console.log(`${Math.round(count).toLocaleString("en").padStart(12)}  ${name}`);
}

function fail(report: string): never {
  console.error(`${report}\n\nTo repeat it: npm run simulate -- --seed ${seed}`);
  process.exit(1);
}

function readOptions() {
  try {
    const { values } = parseArgs({
      args: process.argv.slice(2),
      options: {
        seed: { type: "string" },
        seeds: { type: "string" },
        trial: { type: "string" },
        crowd: { type: "boolean", default: false },
        help: { type: "boolean", short: "h" },
      },
    });
    if (values.help) {
      console.log(USAGE);
      process.exit();
    }
    const { seed, seeds = String(seed ? 1 : DEFAULT_SEEDS), trial } = values;
    if (trial && !TRIAL_NAMES.includes(trial as TrialName))
      throw new Error(`--trial: there is none named "${trial}"`);
    return {
      firstSeed: seed ? wholeNumber("seed", seed) : randomInt(1e9),
      seeds: wholeNumber("seeds", seeds),
      trials: trial ? [trial as TrialName] : TRIAL_NAMES,
      hasCrowd: values.crowd,
    };
  } catch (error) {
    console.error(`${(error as Error).message}\n\n${USAGE}`);
    process.exit(2);
  }
}

function wholeNumber(option: string, text: string): number {
  const value = Number(text.replace(/[,_](?=\d{3})/g, ""));
  if (Number.isInteger(value) && value >= 0 && value < 2 ** 31) return value;
  throw new Error(`--${option}: expected a whole number from 0 to ${2 ** 31 - 1}, got "${text}"`);
}
