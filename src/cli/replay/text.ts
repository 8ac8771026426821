import { formatDuration } from "../../config/duration.ts";
import { formatCount } from "../../wording.ts";
import { barOf, formatInstant } from "../format.ts";
import { plainText, table } from "../terminal.ts";
import type { Report } from "./replay.ts";
import { type Section, sectionsOf, summaryOf } from "./sections.ts";
import { Timeline } from "./timeline.ts";

const CHART_COLUMNS = 72;

/** The report for a terminal. */
export function textOf(report: Report): string {
  return [
    summaryOf(report).map(plainText).join("\n"),
    chartOf(report),
    ...sectionsOf(report).map(sectionText),
  ].join("\n\n");
}

function sectionText({ title, rows, notes = [] }: Section): string {
  return [title, ...(rows ? [table(rows, "  ")] : []), ...notes.map((note) => `  ${plainText(note)}`)].join(
    "\n",
  );
}

/** Lines of bars on one scale. That of shadow policies is there only if they would refuse somebody. */
function chartOf(report: Report): string {
  const timeline = new Timeline(CHART_COLUMNS);
  for (const bar of report.timeline.bars)
    timeline.add(bar.startMs, bar.allowed, bar.refused, bar.wouldRefuse);
  const { bars, barMs } = timeline;
  const tallest = Math.max(...bars.flatMap(({ allowed, refused }) => [allowed, refused]));
  const width = Math.min(3, Math.floor(CHART_COLUMNS / bars.length));
  const lineOf = (name: "allowed" | "refused" | "wouldRefuse", label: string = name) =>
    `  ${label.padEnd(7)} │${bars.map((bar) => (barOf(bar[name], tallest) ?? " ").repeat(width)).join("")}│`;
  const start = formatInstant(bars[0]?.startMs ?? 0);
  const scale = `${formatDuration(barMs)} to a bar from ${start}; the tallest is ${formatCount(tallest)}`;
  const ofShadows = report.wouldRefuse > 0 ? [lineOf("wouldRefuse", "shadow")] : [];
  return [lineOf("allowed"), lineOf("refused"), ...ofShadows, `           ${scale}`].join("\n");
}
