import type { Checkout } from "../harness/release.ts";
import { builtFrom, checkOutRival } from "./against.ts";
import { type Entrant, NEW_KEYS_PER_ROUND } from "./arena.ts";
import { measureBills } from "./bills.ts";
import { orExit } from "./command-line.ts";
import { type Contender, withoutEach } from "./contenders.ts";
import { measureDistance } from "./distance/distance.ts";
import { measureShipped } from "./distance/shipped.ts";
import { measureFirstRequest } from "./first-request/cpu.ts";
import { filesOfFirstRequest } from "./first-request.ts";
import { measureFootprints } from "./footprints.ts";
import { measureInterfaces } from "./interfaces/interfaces.ts";
import { describeMachine } from "./machine.ts";
import { type Options, readOptions, usageOf } from "./options.ts";
import { measurePaced } from "./paced.ts";
import {
  comparisonSection,
  costSection,
  discardedSection,
  footprintSection,
  speedSection,
} from "./report.ts";
import { startSite } from "./site.ts";
import { measureSpeeds } from "./speed.ts";
import { type Findings, judge } from "./targets.ts";
import { countResults, ratioResults } from "./workload-results.ts";
import { type Workload, workloadsFor } from "./workloads.ts";

/* Prints its report as Markdown on standard output, and its progress and missed targets on standard error. */

interface Part {
  name: string;
  /** `checkout` is the commit that `--against` names. */
  measure(options: Options & { checkout?: Checkout }): Promise<Findings>;
  /** Such figures come last in the report, after the machine has been named. */
  dependsOnMachine: boolean;
}

/** The parts besides the workloads. */
const PARTS: Part[] = [
  { name: "distance", measure: measureDistance, dependsOnMachine: false },
  { name: "shipped", measure: measureShipped, dependsOnMachine: false },
  { name: "paced", measure: measurePaced, dependsOnMachine: true },
  { name: "bundles", measure: measureBundles, dependsOnMachine: true },
  { name: "first-request", measure: () => measureFirstRequest(), dependsOnMachine: true },
  { name: "interfaces", measure: measureInterfaces, dependsOnMachine: true },
];

const origin = await startSite();
const workloads = workloadsFor(origin.url);
const namesOf = (parts: { name: string }[]) => parts.map(({ name }) => name);
const names = namesOf([...workloads, ...PARTS]);
const options = await orExit(() => readOptions(names, namesOf(workloads)), usageOf(names));
const machine = await orExit(describeMachine);
const checkout = await orExit(() => (options.against ? checkOutRival(options.against) : undefined));
const report = { anywhere: [] as string[], onThisMachine: [] as string[], misses: [] as string[] };

try {
  const isChosen = ({ name }: { name: string }) => options.parts.includes(name);
  const entrants = workloads.filter(isChosen).flatMap(entrantsOf);
  if (entrants.length > 0) await measureWorkloads(entrants);
  for (const { name, measure, dependsOnMachine } of PARTS.filter(isChosen)) {
    const {
      section,
      isMet,
      misses = [`see the report's section on ${name}`],
    } = await measure({ ...options, checkout });
    if (dependsOnMachine) report.onThisMachine.push(section);
    else report.anywhere.unshift(section);
    if (!isMet) report.misses.push(...misses);
  }
} catch (error) {
  // What has been measured so far took many minutes, so it is reported all the same.
  console.error(error);
  report.misses.push("the benchmark did not finish");
} finally {
  await checkout?.remove();
  await origin.stop();
}
const sections = [
  "# Local benchmark",
  ...report.anywhere,
  "## This machine",
  machine,
  ...report.onThisMachine,
];
console.log(sections.filter(Boolean).join("\n\n"));
for (const miss of report.misses) console.error(`MISSED: ${miss}`);
if (report.misses.length > 0) process.exitCode = 1;

async function measureWorkloads(entrants: Entrant[]): Promise<void> {
  const method = `One workerd, with its state on disk. A round is ${options.seconds} s, or ${NEW_KEYS_PER_ROUND} new keys.`;
  const speeds = await measureSpeeds(entrants, options);
  const timings = [comparisonSection(speeds), speedSection(speeds)];
  if (options.isHeadToHead) {
    report.onThisMachine.push(method, ...timings, discardedSection(speeds.discarded));
    return;
  }
  const bills = await measureBills(entrants, options);
  const counts = judge("Targets for cost", countResults(entrants, bills));
  const ratios = judge("Targets for speed", ratioResults(entrants, speeds));
  const discarded = discardedSection([...speeds.discarded, ...bills.discarded]);
  report.anywhere.push(costSection(bills), counts.section);
  report.onThisMachine.push(method, ratios.section, ...timings, discarded);
  report.misses.push(...counts.misses, ...ratios.misses);
}

async function measureBundles(): Promise<Findings> {
  const sizes = footprintSection(await measureFootprints());
  const files = await filesOfFirstRequest();
  return { section: `${sizes}\n\nA first proxied request runs code in ${files.length} files.`, isMet: true };
}

function entrantsOf(workload: Workload): Entrant[] {
  return contendersOf(workload).map((contender, index) => ({
    name: `${workload.name}-${index}`,
    workload,
    contender,
  }));
}

function contendersOf({ contenders: [subject, ...others] }: Workload): Contender[] {
  const rival = checkout && builtFrom(checkout, subject);
  if (options.isHeadToHead) return rival ? [subject, rival] : [];
  return [subject, ...(rival ? [rival] : []), ...withoutEach(subject, options.without), ...others].filter(
    ({ role }) => options.hasCeilings || role !== "ceiling",
  );
}
