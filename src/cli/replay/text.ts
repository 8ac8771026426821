import { formatDuration } from "../../config/duration.ts";
import { formatCount } from "../../wording.ts";
import { plainText, table } from "../terminal.ts";
import type { Report } from "./replay.ts";
import { formatInstant, type Section, sectionsOf, summaryOf } from "./sections.ts";
import { type Bar, Timeline } from "./timeline.ts";

const CHART_COLUMNS = 72;
const BLOCKS = "▁▂▃▄▅▆▇█";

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

/** Two lines of bars on one scale. Any request at all leaves a mark, so that a rare refusal shows. */
function chartOf(report: Report): string {
  const timeline = new Timeline(CHART_COLUMNS);
  for (const { startMs, allowed, refused } of report.timeline.bars) timeline.add(startMs, allowed, refused);
  const { bars, barMs } = timeline;
  const tallest = Math.max(...bars.flatMap(({ allowed, refused }) => [allowed, refused]));
  const blockFor = (count: number) => BLOCKS[Math.ceil((count / tallest) * BLOCKS.length) - 1] ?? " ";
  const width = Math.min(3, Math.floor(CHART_COLUMNS / bars.length));
  const lineOf = (name: "allowed" | "refused") =>
    `  ${name} │${bars.map((bar) => blockFor(bar[name]).repeat(width)).join("")}│`;
  const start = formatInstant(new Date((bars[0] as Bar).startMs).toISOString());
  const scale = `${formatDuration(barMs)} to a bar from ${start}; the tallest is ${formatCount(tallest)}`;
  return [lineOf("allowed"), lineOf("refused"), `           ${scale}`].join("\n");
}
