import { type AlertSettings, CONDITIONS } from "../config/alerts.ts";
import type { Counts, History, OriginCounts, PolicyCounts, Traffic } from "./protocol.ts";
import { LATENCY_BOUNDS_MS } from "./protocol.ts";
import { noCounts, noOriginCounts } from "./tally.ts";

export const METRICS_MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8";

type Labels = Record<string, string>;
type Sample = [value: number, labels?: Labels, suffix?: string];
type Metric = [name: string, type: "counter" | "gauge" | "histogram", help: string, samples: Sample[]];

/** A history that was read with its counters, in Prometheus's text format. */
export function metricsText(history: History, policyNames: string[], settings: AlertSettings): string {
  return [...countersOf(history.counters as Traffic, policyNames), ...gaugesOf(history, settings)]
    .map(format)
    .join("");
}

function countersOf(
  { totals, policies, origin = noOriginCounts(), wrongTokens = 0 }: Traffic,
  policyNames: string[],
): Metric[] {
  // A configured policy is listed from the start, as Prometheus misses the increase with which a series first appears.
  const unused = policyNames.map((name): [string, PolicyCounts] => [name, noCounts()]);
  const byPolicy = [...new Map([...unused, ...policies])];
  const decisions = byPolicy.flatMap(([policy, counts]) => outcomesOf(counts, { policy }));
  const givenBack = byPolicy.map(([policy, counts]): Sample => [counts.givenBack ?? 0, { policy }]);
  const responses = Object.entries(origin.responses).map(([kind, count]): Sample => [count, { class: kind }]);
  const { late = 0 } = origin;
  return [
    ["weir_requests_total", "counter", "Proxied requests and checks through the API.", outcomesOf(totals)],
    ["weir_degraded_requests_total", "counter", "Requests that onError decided.", [[totals.degraded]]],
    ["weir_decisions_total", "counter", "What each policy decided.", decisions],
    ["weir_given_back_total", "counter", "Allowed attempts that the origin's answer gave back.", givenBack],
    ["weir_origin_responses_total", "counter", "Calls to the origin, by how they ended.", responses],
    ["weir_origin_latency_seconds", "histogram", "Time until the origin's headers.", histogramOf(origin)],
    ["weir_origin_late_total", "counter", "Calls to the origin with no answer after 5 s.", [[late]]],
    ["weir_wrong_tokens_total", "counter", "Requests to Weir whose token opened nothing.", [[wrongTokens]]],
  ];
}

/** Unlike the counts, these do not overlap, so that they can be summed. */
const outcomesOf = ({ allowed, refused, wouldRefuse }: Counts, labels: Labels = {}): Sample[] => [
  [allowed - wouldRefuse, { ...labels, outcome: "allowed" }],
  [refused, { ...labels, outcome: "refused" }],
  [wouldRefuse, { ...labels, outcome: "would-refuse" }],
];

function histogramOf({ latency: { counts, sumMs } }: OriginCounts): Sample[] {
  let total = 0;
  const buckets = counts.map((count, bucket): Sample => {
    total += count;
    const boundMs = LATENCY_BOUNDS_MS[bucket];
    return [total, { le: boundMs === undefined ? "+Inf" : String(boundMs / 1000) }, "_bucket"];
  });
  return [...buckets, [sumMs / 1000, {}, "_sum"], [total, {}, "_count"]];
}

function gaugesOf({ controls, alerts }: History, settings: AlertSettings): Metric[] {
  const conditions = CONDITIONS.filter((condition) => settings[condition]).map(
    (condition): Sample => [Number(alerts.some((alert) => alert.condition === condition)), { condition }],
  );
  return [
    ["weir_bans", "gauge", "Addresses and ranges that are banned.", [[controls.bans.length]]],
    ["weir_brake_pulled", "gauge", "1 while the brake is pulled.", [[controls.brake ? 1 : 0]]],
    ["weir_alert_holding", "gauge", "1 while an alert's condition holds.", conditions],
  ];
}

function format([name, type, help, samples]: Metric): string {
  const lines = samples.map(([value, labels = {}, suffix = ""]) => {
    const pairs = Object.entries(labels).map(([label, text]) => `${label}="${escaped(text)}"`);
    return `${name}${suffix}${pairs.length > 0 ? `{${pairs.join(",")}}` : ""} ${value}\n`;
  });
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join("")}`;
}

const escaped = (text: string) => text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n");
