import { CONDITIONS, isAboutOrigin } from "../config/alerts.ts";
import type { Config } from "../config/config.ts";
import type { OverloadStatus } from "../overload/status.ts";
import { RANKS } from "../ranks.ts";
import type { BusyCounts, Counts, History, OriginCounts, PolicyCounts, Traffic } from "./protocol.ts";
import { LATENCY_BOUNDS_MS } from "./protocol.ts";
import { alertsIn, loadsIn } from "./stats.ts";
import { noBusyCounts, noCounts, noOriginCounts, originsIn } from "./tally.ts";

export const METRICS_MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8";

type Labels = Record<string, string>;
type Sample = [value: number, labels?: Labels, suffix?: string];
type Metric = [name: string, type: "counter" | "gauge" | "histogram", help: string, samples: Sample[]];

/** One origin, with the label that tells it from the others. A site's only origin has none, and all the counts. */
interface Labelled {
  labels: { origin?: string };
  calls: OriginCounts;
  busy: BusyCounts;
  status: OverloadStatus | null;
}

/** A history that was read with its counters, in Prometheus's text format. */
export function metricsText(history: History, config: Config): string {
  const counters = history.counters as Traffic;
  const [loads, parts] = [loadsIn(history, config), new Map(originsIn(counters))];
  const origins = loads.map(([name, status]): Labelled => {
    const [labels, part] = loads.length > 1 ? [{ origin: name }, parts.get(name)] : [{}, counters];
    return { labels, status, calls: part?.origin ?? noOriginCounts(), busy: part?.busy ?? noBusyCounts() };
  });
  return [
    ...countersOf(counters, config),
    ...forEach(origins, callsOf),
    ...gaugesOf(history, config, origins),
    ...forEach(origins, overloadOf),
  ]
    .map(format)
    .join("");
}

/** All the samples of one metric must stand together, under one heading. */
function forEach(origins: Labelled[], metricsOf: (origin: Labelled) => Metric[]): Metric[] {
  const byName = new Map<string, Metric>();
  for (const origin of origins) {
    for (const [name, type, help, samples] of metricsOf(origin)) {
      const all = byName.get(name)?.[3] ?? [];
      for (const [value, labels, suffix] of samples)
        all.push([value, { ...origin.labels, ...labels }, suffix]);
      byName.set(name, [name, type, help, all]);
    }
  }
  return [...byName.values()];
}

function countersOf({ totals, policies, wrongTokens = 0 }: Traffic, config: Config): Metric[] {
  // A configured policy is listed from the start, as Prometheus misses the increase with which a series first appears.
  const unused = config.policies.all.map(({ name }): [string, PolicyCounts] => [name, noCounts()]);
  const byPolicy = [...new Map([...unused, ...policies])];
  const decisions = byPolicy.flatMap(([policy, counts]) => outcomesOf(counts, { policy }));
  const givenBack = byPolicy.map(([policy, counts]): Sample => [counts.givenBack ?? 0, { policy }]);
  return [
    ["weir_requests_total", "counter", "Proxied requests and checks through the API.", outcomesOf(totals)],
    ["weir_degraded_requests_total", "counter", "Requests that onError decided.", [[totals.degraded]]],
    ["weir_decisions_total", "counter", "What each policy decided.", decisions],
    ["weir_given_back_total", "counter", "Allowed attempts that the origin's answer gave back.", givenBack],
    ["weir_wrong_tokens_total", "counter", "Requests to Weir whose token opened nothing.", [[wrongTokens]]],
  ];
}

function callsOf({ calls }: Labelled): Metric[] {
  const responses = Object.entries(calls.responses).map(([kind, count]): Sample => [count, { class: kind }]);
  const { late = 0 } = calls;
  return [
    ["weir_origin_responses_total", "counter", "Calls to the origin, by how they ended.", responses],
    ["weir_origin_latency_seconds", "histogram", "Time until the origin's headers.", histogramOf(calls)],
    ["weir_origin_late_total", "counter", "Calls to the origin with no answer after 5 s.", [[late]]],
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

function gaugesOf(history: History, config: Config, origins: Labelled[]): Metric[] {
  const [{ controls }, alerts] = [history, alertsIn(history, config)];
  const conditions = CONDITIONS.filter((condition) => config.settings.alerts[condition]).flatMap(
    (condition) => {
      // Where nobody is ever turned away, a 0 for "overloaded" would pass for word that the origin has room.
      const judged = origins.filter(({ status }) => condition !== "overloaded" || status?.shadow === false);
      const subjects: Labelled["labels"][] = isAboutOrigin(condition)
        ? judged.map(({ labels }) => labels)
        : [{}];
      return subjects.map((labels): Sample => {
        const holds = alerts.some((alert) => alert.condition === condition && alert.origin === labels.origin);
        return [Number(holds), { ...labels, condition }];
      });
    },
  );
  return [
    ["weir_bans", "gauge", "Addresses and ranges that are banned.", [[controls.bans.length]]],
    ["weir_brake_pulled", "gauge", "1 while the brake is pulled.", [[controls.brake ? 1 : 0]]],
    ["weir_alert_holding", "gauge", "1 while an alert's condition holds.", conditions],
  ];
}

function overloadOf({ status, busy: { turnedAway, wouldTurnAway } }: Labelled): Metric[] {
  if (!status) return [];
  const { fullSinceMs, inFlight, delayMs, turningAway, shadow } = status;
  const counts = RANKS.flatMap((rank): Sample[] => [
    [turnedAway[rank], { rank, outcome: "refused" }],
    [wouldTurnAway[rank], { rank, outcome: "would-refuse" }],
  ]);
  const cutoff = turningAway ? RANKS.indexOf(turningAway) : Infinity;
  const ranks = RANKS.map((rank, place): Sample => [Number(place >= cutoff), { rank }]);
  const since: Sample[] = fullSinceMs === null ? [] : [[fullSinceMs / 1000]];
  return [
    [
      "weir_turned_away_total",
      "counter",
      "Requests that overload control turned away, or would have.",
      counts,
    ],
    ["weir_turning_away", "gauge", "1 while some of a rank are turned away, or would be.", ranks],
    ["weir_overload_shadow", "gauge", "1 while overload control is in shadow mode.", [[Number(shadow)]]],
    ["weir_origin_full", "gauge", "1 while the origin is full.", [[Number(fullSinceMs !== null)]]],
    ["weir_origin_full_since_seconds", "gauge", "The Unix time since which it has been full.", since],
    ["weir_origin_in_flight", "gauge", "Calls that are at the origin now.", [[inFlight]]],
    ["weir_origin_delay_seconds", "gauge", "How much later than usual it answers.", [[delayMs / 1000]]],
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
