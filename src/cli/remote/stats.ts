import { formatCause } from "../../monitor/causes.ts";
import { type OriginView, originViewsOf } from "../../monitor/origin-views.ts";
import { formatLoad, formatRanks, formatTurningAway } from "../../monitor/overload-wording.ts";
import { sumOfRanks } from "../../monitor/tally.ts";
import type { StatsAnswer } from "../../operations/monitor.ts";
import { counted, formatCount, formatHosts, formatOrigin, formatRule, formatShare } from "../../wording.ts";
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
  overloaded: "of the traffic was turned away, as the origin was full",
};

/** The traffic at a glance: what is wrong, how much was refused and whose it was, and which controls are in force. */
export function formatStats(stats: StatsAnswer, spanMs: number): string {
  const { bans, brake, changes } = stats;
  const controls = { ...(brake && { brake }), ...(bans[0] && { bans }), ...(changes[0] && { changes }) };
  return [
    stats.alerts.map(alertOf).join("\n"),
    originViewsOf(stats).map(overloadOf).filter(Boolean).join("\n"),
    [...totalsOf(stats, spanMs)].join("\n"),
    chartOf(stats, spanMs),
    originsOf(stats),
    policiesOf(stats.policies),
    ...rankingsOf(stats),
    formatOutline(controls) || "No ban, brake or change of a policy is in force.",
  ]
    .filter(Boolean)
    .join("\n\n");
}

function alertOf({ condition, origin, share, sinceMs, isRecovering }: StatsAnswer["alerts"][number]): string {
  const outlook = isRecovering ? " It seems to be over." : "";
  return `Alert${origin ? ` for ${formatHosts(origin)}` : ""} since ${formatTime(sinceMs)}: ${formatShare(share, 1)} ${ALERTS[condition]}.${outlook}`;
}

function overloadOf({ name, overload }: OriginView): string {
  if (!overload) return "";
  const { fullSinceMs, turningAway, shadow } = overload;
  const state = fullSinceMs === null ? "is not full" : `has been full since ${formatTime(fullSinceMs)}`;
  const load = `The ${formatOrigin(name)} ${state}. ${formatLoad(overload)}`;
  return fullSinceMs !== null || turningAway || shadow ? `${load}\n${formatTurningAway(overload)}` : load;
}

function* totalsOf(stats: StatsAnswer, spanMs: number): Iterable<string> {
  const { totals, origin, wrongTokens } = stats;
  const { allowed, refused, wouldRefuse, degraded } = totals;
  const opening = `In the last ${formatSpan(spanMs)}`;
  const counts = `${formatCount(allowed)} allowed, ${formatCount(refused)} refused`;
  if (allowed + refused === 0) yield `${opening}, nothing was counted. ${LAG}`;
  else yield `${opening}: ${counts} (${formatShare(refused, allowed + refused)}). ${LAG}`;
  const [turnedAway, wouldTurnAway] = [stats.turnedAway, stats.wouldTurnAway].map(formatRanks);
  if (turnedAway) yield `Turned away: ${turnedAway}.`;
  const inShadow = wouldTurnAway ? "Shadow mode" : "Policies in shadow";
  if (wouldRefuse > 0) yield `${inShadow} would have refused ${formatCount(wouldRefuse)} more.`;
  if (wouldTurnAway) yield `Would have been turned away: ${wouldTurnAway}.`;
  if (degraded > 0) yield `${counted(degraded, "decision")} came from a fallback, because an object failed.`;
  if (origin.requests > 0 && !stats.origins) yield originOf(origin);
  if (wrongTokens > 0) yield `${counted(wrongTokens, "request")} had a wrong token.`;
}

function originOf({ requests, errors, late, latency: { p50Ms, p95Ms } }: StatsAnswer["origin"]): string {
  const speed = p50Ms === null ? "" : ` Half were answered within ${p50Ms} ms, and 95% within ${p95Ms} ms.`;
  const waits = late > 0 ? ` ${formatCount(late)} had no answer in time.` : "";
  return `The origin got ${counted(requests, "request")}, with ${counted(errors, "error")}.${waits}${speed}`;
}

function originsOf({ origins }: StatsAnswer): string {
  if (!origins) return "";
  const rows = origins.map(({ name, requests, errors, late, latency, turnedAway }) => [
    formatHosts(name),
    requests,
    errors,
    late,
    sumOfRanks(turnedAway),
    ...[latency.p50Ms, latency.p95Ms].map((durationMs) => (durationMs === null ? "" : `${durationMs} ms`)),
  ]);
  return table([["Origin of", "Requests", "Errors", "Late", "Turned away", "Median", "95% within"], ...rows]);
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

function rankingsOf({ causes, topRefused, topWouldRefuse, topAddresses, rules }: StatsAnswer): string[] {
  const reasons = causes.map((cause) => [formatCause(cause), cause.count]);
  const refused = topRefused.map((top) => [top.key, top.count, top.causes.map(formatCause).join(", ")]);
  const inShadow = topWouldRefuse.map(({ key, count, policy = "" }) => [key, count, policy]);
  const addresses = topAddresses.map(({ address, count }) => [address, count]);
  const matches = rules.map(({ rule, count }) => [formatRule(rule), count]);
  return [
    ranking(["Why refused", "Refusals"], reasons),
    ranking(["Refused most", "Refusals", "Why"], refused),
    ranking(["Would be refused", "Refusals", "In shadow"], inShadow),
    ranking(["Busiest addresses", "Requests"], addresses),
    ranking(["Rule", "Matches"], matches),
  ];
}

function ranking(headings: string[], rows: Cell[][]): string {
  if (rows.length === 0) return "";
  const rest = rows.length > SHOWN_ROWS ? `\nand ${rows.length - SHOWN_ROWS} more, which --json lists` : "";
  return table([headings, ...rows.slice(0, SHOWN_ROWS)]) + rest;
}
