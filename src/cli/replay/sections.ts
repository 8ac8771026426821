import { formatDuration } from "../../config/duration.ts";
import { counted, formatCount, formatRule, formatShare } from "../../wording.ts";
import { formatInstant } from "../format.ts";
import type { Cell } from "../terminal.ts";
import { FREE_A_DAY } from "./cost.ts";
import type { Report } from "./replay.ts";
import { BURST_SPAN_MS, type ScoreReport } from "./score.ts";

/* The terminal and the page say the same things. This file has the words, and each of them escapes and lays them out. */

/** A table, some notes, or both. The first row holds the headings, and is not shown by itself. */
export type Section = { title: string; rows?: Cell[][]; notes?: string[] };

const KEYS_PER_LIMIT = 3;

export function summaryOf(report: Report): string[] {
  const { allowed, refused, denied, rejected, wouldRefuse, firstAt, lastAt, formats } = report;
  const requests = allowed + refused;
  const causes = [
    denied > 0 && `${formatCount(denied)} denied`,
    rejected > 0 && `${formatCount(rejected)} rejected for their form or host`,
  ].filter(Boolean);
  const detail = [formatShare(refused, requests), ...causes].join(", ");
  const unjudged = report.rules.filter(({ notJudged }) => notJudged).length;
  return [
    `${counted(requests, "request")} from ${formatInstant(firstAt)} to ${formatInstant(lastAt)} UTC (${formats.join("; ")})`,
    `${formatCount(allowed)} allowed, ${formatCount(refused)} refused (${detail})`,
    ...(wouldRefuse > 0
      ? [
          `Shadow policies would refuse ${formatCount(wouldRefuse)} more (${formatShare(wouldRefuse, requests)})`,
        ]
      : []),
    ...(unjudged > 0 ? [`That leaves out ${counted(unjudged, "rule")} that this log cannot judge.`] : []),
  ];
}

export function sectionsOf(report: Report): Section[] {
  const policies = Object.entries(report.policies);
  const ofPolicies = policies.map(([name, score]): Named => [[name], score]);
  const ofRules = report.rules.map(
    (rule): Named => [[formatRule(rule.rule), rule.policies.join(", ")], rule],
  );
  const idle = policies.filter(([, { matched }]) => matched === 0).map(([name]) => name);
  const notesOnIdle = idle.length > 0 ? [`No request came under ${idle.join(", ")}.`] : [];
  const sections: Section[] = [
    { title: "Warning", notes: report.warnings },
    { title: "Policies", rows: scoreRows(["policy"], ofPolicies), notes: notesOnIdle },
    {
      title: "Rules",
      rows: scoreRows(["rule", "policy"], ofRules),
      notes: report.rules.flatMap(notesOnRule),
    },
    ...refusedMostOf(report),
    { title: "Cost on Cloudflare", notes: notesOnCost(report) },
    skippedOf(report),
  ];
  return sections
    .map((section) => (section.rows?.[1] ? section : { ...section, rows: undefined }))
    .filter(({ rows, notes }) => rows || notes?.length);
}

type Named = [names: string[], score: ScoreReport];

function scoreRows(kinds: string[], all: Named[]): Cell[][] {
  const scores = all.filter(([, { matched }]) => matched > 0);
  const columns = (["allowed", "refused", "wouldRefuse", "waited"] as const).filter(
    (column, at) => at < 2 || scores.some(([, score]) => score[column] > 0),
  );
  const headings = columns.map((column) => (column === "wouldRefuse" ? "would refuse" : column));
  return [
    [...kinds, ...headings, `largest burst in ${formatDuration(BURST_SPAN_MS)}`],
    ...scores.map(([names, score]) => [...names, ...columns.map((column) => score[column]), burstOf(score)]),
  ];
}

const burstOf = ({ largestBurst: burst }: ScoreReport) =>
  burst ? `${formatCount(burst.count)} by ${shortKey(burst.key)} at ${formatInstant(burst.endedAt)}` : "";

function notesOnRule({ rule, matched, notJudged }: Report["rules"][number]): string[] {
  if (!notJudged) return matched === 0 ? [`${formatRule(rule)}: never matched.`] : [];
  const requests = `${counted(notJudged.requests, "request")} that it may apply to`;
  return [
    `${formatRule(rule)}: not judged on ${requests}. The log lacks ${notJudged.lacking.join(" and ")}.`,
  ];
}

/** The JSON has the whole of a hash. */
const shortKey = (key: string) => key.replace(/([0-9a-f]{8})[0-9a-f]{56}/g, "$1…");

type Refused = ScoreReport["topRefused"];

function keyRows(refused: Refused, heading: string): Cell[][] {
  // A count beside the only name would repeat the key's.
  const listOf = (all: [string, number][]) =>
    all.map(([name, count]) => (all.length > 1 ? `${name} (${formatCount(count)})` : name)).join(", ");
  const rows = refused.map(({ key, count, policies, paths }) => [
    shortKey(key),
    listOf(policies.map(({ name, count }) => [name, count])),
    count,
    listOf(paths.map(({ path, count }) => [path, count])),
  ]);
  return [["key", "policy", heading, "on"], ...rows];
}

/** One policy's keys may fill a list. This gives the first few of each policy or denying rule that were left off. */
function leftOff(listed: Refused, scores: ScoreReport[]): Refused {
  const idsOf = ({ key, policies }: Refused[number]) => policies.map(({ name }) => `${key}\n${name}`);
  const shown = new Set(listed.flatMap(idsOf));
  return scores
    .flatMap(({ topRefused }) => topRefused.slice(0, KEYS_PER_LIMIT))
    .filter((refused) => !idsOf(refused).every((id) => shown.has(id)));
}

function refusedMostOf({ topRefused, topWouldRefuse, policies, rules }: Report): Section[] {
  const scores = [...Object.values(policies), ...rules.filter(({ action }) => action === "deny")];
  const rowsOf = (listed: Refused, count: "refused" | "wouldRefuse", heading: string) =>
    keyRows(
      [
        ...listed,
        ...leftOff(
          listed,
          scores.filter((score) => score[count] > 0),
        ),
      ],
      heading,
    );
  return [
    { title: "Refused most", rows: rowsOf(topRefused, "refused", "refused") },
    {
      title: "Shadow policies would refuse most",
      rows: rowsOf(topWouldRefuse, "wouldRefuse", "would refuse"),
    },
  ];
}

const formatUse = ({ requests, calls, rows }: Omit<Report["cost"], "month">) =>
  `${counted(requests, "Worker request")}, ${counted(calls, "object call")} and ${counted(rows, "row")} written`;

function notesOnCost({ cost: { month, ...use } }: Report): string[] {
  const total = `${formatUse(use)}, with alarms and the monitor. Visitors who share an isolate make fewer, and so does a busy key. Each new isolate makes one more call.`;
  if (!month) return [total, "The log covers less than an hour, which is too little to price a month."];
  return [
    total,
    `At list prices a month of this is $${month.dollars.toFixed(2)} on the Paid plan, before CPU time and object time.`,
    `Its average day has ${formatUse(month.averageDay)}, which is ${month.fitsFreePlan ? "within" : "beyond"} the Free plan's ${formatCount(FREE_A_DAY)} of each.`,
  ];
}

function skippedOf({ lines, skipped, skips }: Report): Section {
  const rows = skips.flatMap(({ cause, count, examples }) => [
    [count, cause],
    ...examples.map(({ file, line, text }) => ["", `  ${file}:${line}: ${text}`]),
  ]);
  const title = `Skipped: ${formatCount(skipped)} of ${counted(lines, "line")}`;
  return { title, rows: [["lines", "cause"], ...rows] };
}
