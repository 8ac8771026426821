import { PRICES } from "../src/cli/replay/cost.ts";
import type { Entrant } from "./arena.ts";
import { type Bills, dollarsPerMillion } from "./bills.ts";
import { cpuOf, format, latencyOf, median, ratiosOf, section, speedOf, withSpread } from "./figures.ts";
import type { Footprint } from "./footprints.ts";
import type { Speeds } from "./speed.ts";

/** Today's Weir beside another commit's. It is empty if no other commit ran. */
export function comparisonSection({ rounds }: Speeds): string {
  const entrants = [...rounds.keys()];
  const rivals = entrants.filter(({ contender }) => contender.checkout);
  const commit = rivals[0]?.contender.checkout?.commit.slice(0, 7);
  const rows = rivals.map((rival) => {
    const { title, contenders } = rival.workload;
    const subject = entrants.find(({ contender }) => contender === contenders[0]) as Entrant;
    const [ours, theirs] = [rounds.get(subject) ?? [], rounds.get(rival) ?? []];
    const cellsOf = (figureOf: typeof cpuOf) => [
      format(median(ours.map(figureOf))),
      format(median(theirs.map(figureOf))),
      withSpread(ratiosOf(figureOf, ours, theirs)),
    ];
    return [title, ...cellsOf(speedOf), ...cellsOf(cpuOf)];
  });
  const columnsOf = (figure: string) => [`${figure}, today`, `At ${commit}`, "Ratio"];
  return section(
    `Today against ${commit}`,
    ["Work", ...columnsOf("Requests per second"), ...columnsOf("CPU for each in ms")],
    rows,
    "A ratio is today's figure over that commit's: the median of the rounds' own ratios, with the lowest and the " +
      "highest. Today is better where the first is above 1, and where the second is below 1.",
  );
}

export function speedSection({ rounds }: Speeds): string {
  return section(
    "Speed",
    ["Work", "Contender", "Requests per second", "Median latency, ms", "CPU for each, ms", "Rounds"],
    Array.from(rounds, ([{ workload, contender }, results]) => [
      workload.title,
      contender.label,
      withSpread(results.map(speedOf)),
      withSpread(results.map(latencyOf)),
      withSpread(results.map(cpuOf)),
      `${results.length}`,
    ]),
    "Each figure is the median of the rounds, with the lowest and the highest.",
  );
}

export function costSection({ perCheck }: Bills): string {
  return section(
    "Cost",
    ["Work", "Contender", "Object calls per check", "Rows written per check", "$ per million checks"],
    Array.from(perCheck, ([{ workload, contender }, { calls, rows }]) => [
      workload.title,
      contender.label,
      format(calls, 2),
      format(rows, 2),
      format(dollarsPerMillion({ calls, rows }), 2),
    ]),
    `At $${PRICES.call} per million calls and $${PRICES.row} per million rows. Left out: the Worker's own request, ` +
      "CPU time, the objects' duration, and the rows that an alarm later deletes. An alarm is a call when it is set. " +
      "Rows include the write with which each busy key goes quiet, so a longer round gives fewer.",
  );
}

export function footprintSection(footprints: Footprint[]): string {
  return section(
    "Bundles",
    ["Worker", "Minified, kB", "Gzipped, kB", "Start-up, ms"],
    footprints.map(({ label, minifiedBytes, gzippedBytes, startUpsMs }) => [
      label,
      format(minifiedBytes / 1000),
      format(gzippedBytes / 1000),
      withSpread(startUpsMs),
    ]),
    "Start-up is compiling the bundle and running its top level, in a new isolate.",
  );
}

export function discardedSection(discarded: string[]): string {
  if (discarded.length === 0) return "No round had an error or a degraded decision.";
  return `## Rounds that did not count\n\n${discarded.map((cause) => `- ${cause}`).join("\n")}`;
}
