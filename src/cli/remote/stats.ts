import { parse } from "../../config/parse.ts";
import { formatCause } from "../../monitor/causes.ts";
import { type StatsAnswer, type StatsRequest, statsRequest } from "../../operations/monitor.ts";
import { counted, formatCount, formatRule, formatShare } from "../../wording.ts";
import { barOf, formatSpan, formatTime } from "../format.ts";
import { type Cell, table } from "../terminal.ts";
import { formatOutline } from "./outline.ts";

const SHOWN_ROWS = 10;
const CHART_COLUMNS = 60;

const LAG = "Counts take a few seconds to arrive.";

const ALERTS: Record<StatsAnswer["alerts"][number]["condition"], string> = {
  originErrors: "of the calls to the origin failed or got no answer",
  degraded: "of the decisions were made without their object",
  refused: "of the traffic was refused",
};

/** The traffic at a glance: what is wrong, how much was refused and whose it was, and which controls are in force. */
export function formatStats(stats: StatsAnswer, request: StatsRequest): string {
  const { policies, causes, topRefused, topWouldRefuse, topAddresses, rules, alerts } = stats;
  const spanMs = parse(statsRequest, request).duration;
  return [
    alerts.map(alertOf).join("\n"),
    [totalsOf(stats, spanMs), originOf(stats), wrongTokensOf(stats)].filter(Boolean).join("\n"),
    chartOf(stats, spanMs),
    policiesOf(policies),
    ranking(
      ["Why refused", "Refusals"],
      causes.map((cause) => [formatCause(cause), cause.count]),
    ),
    ranking(
      ["Refused most", "Refusals", "Why"],
      topRefused.map(({ key, count, causes }) => [key, count, causes.map(formatCause).join(", ")]),
    ),
    ranking(
      ["Would be refused", "Refusals", "In shadow"],
      topWouldRefuse.map(({ key, count, policy = "" }) => [key, count, policy]),
    ),
    ranking(
      ["Busiest addresses", "Requests"],
      topAddresses.map(({ address, count }) => [address, count]),
    ),
    ranking(
      ["Rule", "Matches"],
      rules.map(({ rule, count }) => [formatRule(rule), count]),
    ),
    controlsOf(stats),
  ]
    .filter(Boolean)
    .join("\n\n");
}

function alertOf({ condition, share, sinceMs, isRecovering }: StatsAnswer["alerts"][number]): string {
  const outlook = isRecovering ? " It seems to be over." : "";
  return `Alert since ${formatTime(sinceMs)}: ${formatShare(share, 1)} ${ALERTS[condition]}.${outlook}`;
}

const wrongTokensOf = ({ wrongTokens }: StatsAnswer) =>
  wrongTokens > 0 ? `${counted(wrongTokens, "request")} had a wrong token.` : "";

function totalsOf(
  { totals: { allowed, refused, wouldRefuse, degraded } }: StatsAnswer,
  spanMs: number,
): string {
  const opening = `In the last ${formatSpan(spanMs)}`;
  if (allowed + refused === 0) return `${opening}, nothing was counted. ${LAG}`;
  return [
    `${opening}: ${formatCount(allowed)} allowed, ${formatCount(refused)} refused (${formatShare(refused, allowed + refused)}). ${LAG}`,
    wouldRefuse > 0 && `Policies in shadow would have refused ${formatCount(wouldRefuse)} more.`,
    degraded > 0 && `${counted(degraded, "decision")} came from a fallback, because an object failed.`,
  ]
    .filter(Boolean)
    .join("\n");
}

function originOf({ origin: { requests, errors, late, latency } }: StatsAnswer): string {
  if (requests === 0) return "";
  const { p50Ms, p95Ms } = latency;
  const speed = p50Ms === null ? "" : ` Half were answered within ${p50Ms} ms, and 95% within ${p95Ms} ms.`;
  const waits = late > 0 ? ` ${formatCount(late)} had no answer in time.` : "";
  return `The origin got ${counted(requests, "request")}, with ${counted(errors, "error")}.${waits}${speed}`;
}

/** Two rows of bars on one scale, with the present on the right. A step with no traffic is a dot. */
function chartOf({ series, stepMs }: StatsAnswer, spanMs: number): string {
  const columnMs = stepMs * Math.ceil(spanMs / stepMs / CHART_COLUMNS);
  const columnCount = Math.ceil(spanMs / columnMs);
  const endMs = Math.max(Date.now(), series.at(-1)?.atMs ?? 0);
  const columns = Array.from({ length: columnCount }, () => ({ allowed: 0, refused: 0 }));
  for (const { atMs, allowed, refused } of series) {
    // The first step may have begun before the span did.
    const column = columns[Math.max(0, columnCount - 1 - Math.floor((endMs - atMs) / columnMs))];
    if (!column) continue;
    column.allowed += allowed;
    column.refused += refused;
  }
  const peak = Math.max(...columns.flatMap(({ allowed, refused }) => [allowed, refused]));
  if (peak === 0 || columnCount < 2) return "";
  const bar = (count: number) => barOf(count, peak) ?? "·";
  return table([
    ["Allowed", columns.map(({ allowed }) => bar(allowed)).join("")],
    ["Refused", columns.map(({ refused }) => bar(refused)).join("")],
    ["", `Each bar is ${formatSpan(columnMs)}, and the tallest is ${formatCount(peak)}.`],
  ]);
}

function policiesOf(policies: StatsAnswer["policies"]): string {
  if (policies.length === 0) return "";
  const rare = { wouldRefuse: "Would refuse", givenBack: "Given back", degraded: "Degraded" } as const;
  const shown = (Object.keys(rare) as (keyof typeof rare)[]).filter((name) =>
    policies.some((one) => one[name] > 0),
  );
  return table([
    ["Policy", "Allowed", "Refused", ...shown.map((name) => rare[name])],
    ...policies.map((one) => [one.policy, one.allowed, one.refused, ...shown.map((name) => one[name])]),
  ]);
}

function ranking(headings: string[], rows: Cell[][]): string {
  if (rows.length === 0) return "";
  const rest = rows.length > SHOWN_ROWS ? `\nand ${rows.length - SHOWN_ROWS} more, which --json lists` : "";
  return table([headings, ...rows.slice(0, SHOWN_ROWS)]) + rest;
}

function controlsOf({ bans, brake, changes }: StatsAnswer): string {
  const inForce = { ...(brake && { brake }), ...(bans[0] && { bans }), ...(changes[0] && { changes }) };
  return formatOutline(inForce) || "No ban, brake or change of a policy is in force.";
}
