import { format, median, section, withSpread } from "../figures.ts";
import { type Findings, judge, type Result } from "../targets.ts";
import { type Day, titleOf } from "./days.ts";
import { REQUESTS_PER_SECOND, type Round } from "./round.ts";

const MOST_CPU_RATIO = 1.05;
/** A stretch of time catches a few calls more or fewer, depending on where it begins. */
const MOST_ADDED_CALLS = 0.01;

export function reportOn(measured: [Day, Round[]][]): Required<Findings> {
  const rows = measured.map(([day, rounds]) => [
    titleOf(day),
    ...(["cpuMs", "calls"] as const).flatMap((figure) =>
      (["off", "on"] as const).map((side) => format(median(rounds.map((round) => round[side][figure])))),
    ),
  ]);
  const results = measured.flatMap(([day, rounds]): Result[] => {
    const ratios = rounds.map(({ on, off }) => on.cpuMs / off.cpuMs);
    const addedCalls = rounds.map(({ on, off }) => on.calls - off.calls);
    const resultOf = (figure: string, values: number[], bound: number): Result => ({
      work: titleOf(day),
      figure,
      value: median(values),
      shown: withSpread(values),
      target: { side: "at most", bound },
    });
    return [
      resultOf("CPU, on ÷ off", ratios, MOST_CPU_RATIO),
      resultOf("object calls added to a request", addedCalls, MOST_ADDED_CALLS),
    ];
  });
  const columns = ["Work", "CPU in ms, off", "On", "Object calls, off", "On"];
  const note = `For each request, at ${REQUESTS_PER_SECOND} a second. The CPU time is workerd's, so it includes the objects'. The calls include the monitor's.`;
  const targets = judge("Targets for a calm day", results);
  return { ...targets, section: `${section("A calm day", columns, rows, note)}\n\n${targets.section}` };
}
