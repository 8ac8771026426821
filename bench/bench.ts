import { startOrigin } from "../harness/origin.ts";
import type { Entrant } from "./arena.ts";
import { measureBills } from "./bills.ts";
import { orExit } from "./command-line.ts";
import { withoutEach } from "./contenders.ts";
import { measureFootprints } from "./footprints.ts";
import { describeMachine } from "./machine.ts";
import { ANSWERS_PER_LOAD } from "./new-keys.ts";
import { readOptions, usageOf } from "./options.ts";
import { costSection, discardedSection, footprintSection, speedSection, targetsSection } from "./report.ts";
import { measureSpeeds } from "./speed.ts";
import { type Workload, workloadsFor } from "./workloads.ts";

/* Prints its report as Markdown on standard output, and its progress on standard error. */

const origin = await startOrigin();
const workloads = workloadsFor(origin.url);
const parts = [...workloads.map(({ name }) => name), "bundles"];
const options = orExit(() => readOptions(parts), usageOf(parts));
const sections = [`# Local benchmark\n\n${orExit(describeMachine, "")}`];

const entrants = workloads.filter(({ name }) => options.parts.includes(name)).flatMap(entrantsOf);
if (entrants.length > 0) {
  const speeds = await measureSpeeds(entrants, options);
  const bills = await measureBills(entrants, options);
  sections.push(
    `One workerd, with its state on disk. A round is ${options.seconds} s, or ${ANSWERS_PER_LOAD} answers for new keys.`,
    targetsSection(speeds, bills),
    speedSection(speeds),
    costSection(bills),
    discardedSection([...speeds.discarded, ...bills.discarded]),
  );
}
if (options.parts.includes("bundles")) sections.push(footprintSection(await measureFootprints()));
await origin.stop();
console.log(sections.filter(Boolean).join("\n\n"));

function entrantsOf(workload: Workload): Entrant[] {
  const [subject, ...others] = workload.contenders;
  return [subject, ...withoutEach(subject, options.without), ...others]
    .filter(({ role }) => options.hasCeilings || role !== "ceiling")
    .map((contender, index) => ({ name: `${workload.name}-${index}`, workload, contender }));
}
