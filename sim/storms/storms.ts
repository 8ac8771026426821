import { parseArgs } from "node:util";
import { capacityOf, DEFAULT_ORIGIN } from "../stage/origin.ts";
import { SLOW_NOT_FULL, STORMS, type Storm } from "../stage/storms.ts";
import { CALM_DAYS } from "./calm-days.ts";
import { type Outcome, runStorm, type Variant } from "./run.ts";
import { VARIANTS } from "./variants.ts";

const USAGE = `Usage: npm run simulate:storms -- [options]

  --only TEXT  only the sites and calm days whose names contain this
  --seed N     the first seed (default: 1)
  --seeds N    how many seeds to run on a site of 40 pages a second (default: 5). Larger sites get fewer`;

const [REGULARS_TARGET, NEWCOMERS_TARGET] = [0.95, 0.9];

const { only, firstSeed, seeds } = readOptions();
let misses = 0;

printRow("Site", ...Object.keys(STORMS), "slow, not full");
printRow(...Array(Object.keys(STORMS).length + 2).fill("---"));
for (const [name, variant] of Object.entries<Variant>(VARIANTS).filter(([name]) => name.includes(only))) {
  const cells = [];
  for (const storm of Object.values<Storm>(STORMS))
    cells.push(await cellOf(storm, variant, ({ regulars }) => regulars.settled, REGULARS_TARGET));
  printRow(
    name,
    ...cells,
    await cellOf(SLOW_NOT_FULL, variant, (run) => run.promptNewcomers, NEWCOMERS_TARGET),
  );
}
console.log(
  "\nThe regulars' good pages once settled, and in the last column newcomers who were in promptly.",
);
console.log("Each is the mean of the seeds, with the worst in brackets. A * marks a miss.\n");

for (const [storm, variant] of CALM_DAYS.filter(([{ title }]) => title.includes(only))) {
  const busy = (await runSeeds(storm, variant ?? {})).reduce((sum, run) => sum + run.busy, 0);
  if (busy > 0) misses++;
  console.log(`${busy} turned away${busy > 0 ? " *" : ""}: ${storm.title}`);
}
process.exitCode = misses > 0 ? 1 : 0;

async function runSeeds(storm: Storm, variant: Variant): Promise<Outcome[]> {
  const size = capacityOf({ ...DEFAULT_ORIGIN, ...variant.origin }) / capacityOf(DEFAULT_ORIGIN);
  const runs = [];
  for (let count = 0; count < seeds / Math.max(0.25, size); count++)
    runs.push(await runStorm(storm, variant, firstSeed + count));
  return runs;
}

async function cellOf(storm: Storm, variant: Variant, shareOf: (run: Outcome) => number, target: number) {
  // On a tiny site a run may have had nobody to count.
  const shares = (await runSeeds(storm, variant)).map(shareOf).filter((share) => !Number.isNaN(share));
  const mean = shares.reduce((sum, share) => sum + share, 0) / shares.length;
  const isMet = mean >= target;
  if (!isMet) misses++;
  return `${Math.floor(100 * mean)}% (${Math.floor(100 * Math.min(...shares))})${isMet ? "" : " *"}`;
}

function printRow(...cells: string[]): void {
  console.log(`| ${cells.join(" | ")} |`);
}

function readOptions() {
  try {
    const text = { type: "string" } as const;
    const { values } = parseArgs({ options: { only: text, seed: text, seeds: text } });
    const [firstSeed, seeds] = [Number(values.seed ?? 1), Number(values.seeds ?? 5)];
    if (![firstSeed, seeds].every((number) => Number.isInteger(number) && number > 0))
      throw new Error("--seed and --seeds: expected a whole number above 0");
    return { only: values.only?.toLowerCase() ?? "", firstSeed, seeds };
  } catch (error) {
    console.error(`${(error as Error).message}\n\n${USAGE}`);
    process.exit(2);
  }
}
