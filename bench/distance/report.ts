import { dollarsPerMillion } from "../bills.ts";
import { format, percentile, section } from "../figures.ts";
import { CONTENDER_NAMES, LABELS, OVERDRAFT, TERM_MS } from "./contenders.ts";
import { FIRST_USE_MS, ROUND_TRIP_MS } from "./delays.ts";
import { percentWaited, type Trial, type Trials, type Workload } from "./workload.ts";

const COLUMNS = [
  "Work",
  "Contender",
  "Requests",
  "Waited, %",
  "Added ms, median",
  "Added ms, 99th percentile",
  "Calls per request",
  "Of those, alarms",
  "Rows per request",
  "$ per million",
  "Off the limit",
];

const METHOD =
  `Each contender is Hono middleware in several isolates that share one namespace. A call to an object takes ` +
  `${ROUND_TRIP_MS} ms, and a new key's object holds its calls for ${FIRST_USE_MS} ms more. \`lease\` is ` +
  `${TERM_MS / 1000} s and \`overdraft\` is ${OVERDRAFT}. A request waited if an object's answer reached its isolate ` +
  "before its own answer left, and added latency is its time in the Worker, in whole milliseconds. Calls and rows " +
  "are counted at the objects until the last term has ended, and an alarm counts as a call when it is set. " +
  '"Off the limit" is the grants made, less those that an exact limiter would have made.';

export function distanceSection(measured: [Workload, Trials][]): string {
  const rows = measured.flatMap(([{ title }, trials]) =>
    CONTENDER_NAMES.map((name) => [title, LABELS[name], ...cellsOf(trials[name])]),
  );
  const methods = measured.map(([workload]) => methodOf(workload));
  return section("At a distance", COLUMNS, rows, `${METHOD}\n\n${methods.join("\n")}`);
}

function cellsOf({ answers, perRequest, excess }: Trial): string[] {
  const heldMs = answers.map((answer) => answer.heldMs).filter(Number.isFinite);
  return [
    answers.length.toLocaleString("en"),
    format(percentWaited(answers)),
    ...[50, 99].map((percent) => format(Math.round(percentile(heldMs, percent)))),
    format(perRequest.calls),
    format(perRequest.alarms, 2),
    format(perRequest.rows),
    format(dollarsPerMillion(perRequest)),
    excess.toLocaleString("en", { signDisplay: "exceptZero" }),
  ];
}

function methodOf({
  title,
  method,
  isolates,
  allowance: { limit, periodMs, burst },
  isOverLimit,
}: Workload): string {
  const period = isOverLimit ? "that do not refill" : `in ${periodMs / 1000} s`;
  const policy = `${limit.toLocaleString("en")} ${period}${burst ? ` with a burst of ${burst}` : ""}`;
  return `- **${title}** (${isolates} isolates; ${policy}). ${method}`;
}
