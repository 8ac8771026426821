import { startOrigin } from "../harness/origin.ts";
import { builtFrom, checkOutRival } from "./against.ts";
import type { Entrant } from "./arena.ts";
import { measureBills } from "./bills.ts";
import { orExit } from "./command-line.ts";
import { type Contender, withoutEach } from "./contenders.ts";
import { measureFootprints } from "./footprints.ts";
import { describeMachine } from "./machine.ts";
import { ANSWERS_PER_LOAD } from "./new-keys.ts";
import { readOptions, usageOf } from "./options.ts";
import {
  comparisonSection,
  costSection,
  discardedSection,
  footprintSection,
  speedSection,
  targetsSection,
} from "./report.ts";
import { measureSpeeds } from "./speed.ts";
import { type Workload, workloadsFor } from "./workloads.ts";

/* Prints its report as Markdown on standard output, and its progress on standard error. */

const origin = await startOrigin();
const workloads = workloadsFor(origin.url);
const parts = [...workloads.map(({ name }) => name), "bundles"];
const options = await orExit(() => readOptions(parts), usageOf(parts));
const sections = [`# Local benchmark\n\n${await orExit(describeMachine)}`];
const checkout = await orExit(() => (options.against ? checkOutRival(options.against) : undefined));

try {
  const entrants = workloads.filter(({ name }) => options.parts.includes(name)).flatMap(entrantsOf);
  if (entrants.length > 0) sections.push(...(await sectionsOn(entrants)));
  if (options.parts.includes("bundles")) sections.push(footprintSection(await measureFootprints()));
} finally {
  await checkout?.remove();
  await origin.stop();
}
console.log(sections.filter(Boolean).join("\n\n"));

async function sectionsOn(entrants: Entrant[]): Promise<string[]> {
  const method = `One workerd, with its state on disk. A round is ${options.seconds} s, or ${ANSWERS_PER_LOAD} answers for new keys.`;
  const speeds = await measureSpeeds(entrants, options);
  const timings = [comparisonSection(speeds), speedSection(speeds)];
  if (options.isHeadToHead) return [method, ...timings, discardedSection(speeds.discarded)];
  const bills = await measureBills(entrants, options);
  return [
    method,
    targetsSection(speeds, bills),
    ...timings,
    costSection(bills),
    discardedSection([...speeds.discarded, ...bills.discarded]),
  ];
}

function entrantsOf(workload: Workload): Entrant[] {
  return contendersOf(workload).map((contender, index) => ({
    name: `${workload.name}-${index}`,
    workload,
    contender,
  }));
}

function contendersOf({ name, contenders: [subject, ...others] }: Workload): Contender[] {
  const rival = checkout && builtFrom(checkout, subject);
  if (checkout && !rival) console.error(`not comparing ${name}: the release rejects its configuration`);
  if (options.isHeadToHead) return rival ? [subject, rival] : [];
  return [subject, ...(rival ? [rival] : []), ...withoutEach(subject, options.without), ...others].filter(
    ({ role }) => options.hasCeilings || role !== "ceiling",
  );
}
