import { ANY_HOST, type ByOrigin, joinByOrigin } from "../by-origin.ts";
import { isAboutOrigin } from "../config/alerts.ts";
import type { Config } from "../config/config.ts";
import type { StatsAnswer } from "../operations/monitor.ts";
import type { OverloadStatus } from "../overload/status.ts";
import { endedOf, errorsOf, quantileMs } from "./origin-counts.ts";
import type { Alert, History, OriginCounts, Summary, Traffic } from "./protocol.ts";
import { LATENCY_BOUNDS_MS } from "./protocol.ts";
import { noBusyCounts, noOriginCounts, originsIn } from "./tally.ts";

/** The monitor's history as `stats` gives it. What an earlier release did not count is zero. */
export function stateHistory(
  history: History,
  config: Config,
): Omit<StatsAnswer, "bans" | "brake" | "changes"> {
  const { summary, stepMs, series } = history;
  const loads = loadsIn(history, config);
  const hasSeveral = loads.length > 1;
  return {
    totals: summary.totals,
    ...stateParts(summary),
    ...(hasSeveral && { origins: stateOrigins(summary, loads) }),
    latencyBoundsMs: LATENCY_BOUNDS_MS,
    stepMs,
    series: series.map((point) => ({
      atMs: point.atMs,
      ...point.totals,
      ...stateParts(point),
      ...(hasSeveral && { origins: stateCalled(point) }),
    })),
    wrongTokens: summary.wrongTokens ?? 0,
    causes: (summary.causes ?? []).map(([cause, count]) => ({ ...cause, count })),
    topRefused: stateRefusedKeys(summary),
    topWouldRefuse: summary.wouldRefuseKeys.map(([key, count, policy]) => ({
      key,
      count,
      ...(policy && { policy }),
    })),
    topAddresses: summary.addresses.map(([address, count]) => ({ address, count })),
    rules: (summary.rules ?? []).map(([rule, count]) => ({ rule, count })),
    overload: fullestOf(loads),
    alerts: alertsIn(history, config),
  };
}

/** Each configured origin's load, or null where overload control is off. A Weir with no origin has one that is idle. */
export function loadsIn(
  { overload, overloads }: History,
  { origins, settings }: Config,
): ByOrigin<OverloadStatus | null> {
  const heard = joinByOrigin(overload, overloads);
  const watched = origins.length > 0 ? origins : [{ name: ANY_HOST, overload: settings.overload }];
  // A monitor that has just woken, or hears of no traffic, knows nothing of an origin's load. Then there is none.
  const idle = { fullSinceMs: null, inFlight: 0, delayMs: 0, turningAway: null };
  return watched.map(({ name, overload }) => [
    name,
    overload ? (heard.get(name) ?? { ...idle, shadow: overload.shadow }) : null,
  ]);
}

/** The one that has been full for longest, or else the latest. */
function fullestOf(loads: ByOrigin<OverloadStatus | null>): OverloadStatus | null {
  const sinceMsOf = ({ fullSinceMs }: OverloadStatus) => fullSinceMs ?? Number.MAX_VALUE;
  const statuses = loads.flatMap(([, status]) => status ?? []);
  return statuses.sort((a, b) => sinceMsOf(a) - sinceMsOf(b) || b.delayMs - a.delayMs)[0] ?? null;
}

/** A condition that was turned off while it held is no longer judged, so it would never end. Nor is a removed origin. */
export function alertsIn({ alerts }: History, { origins, settings }: Config): Alert[] {
  return alerts.flatMap((alert) => {
    const { condition, origin = ANY_HOST } = alert;
    if (!settings.alerts[condition]) return [];
    if (!isAboutOrigin(condition)) return alert;
    if (origins.length <= 1) return origin === ANY_HOST ? alert : [];
    return origins.some(({ name }) => name === origin) ? { ...alert, origin } : [];
  });
}

function stateRefusedKeys({ refusedKeys }: Summary): StatsAnswer["topRefused"] {
  const rows = new Map<string, StatsAnswer["topRefused"][number]>();
  for (const [key, count, cause] of refusedKeys) {
    const row = rows.get(key) ?? { key, count: 0, causes: [] };
    rows.set(key, row);
    row.count += count;
    if (cause) row.causes.push({ ...cause, count });
  }
  return [...rows.values()].sort((a, b) => b.count - a.count);
}

function stateParts({ policies, origin, busy = noBusyCounts() }: Traffic) {
  return {
    ...busy,
    policies: policies.map(([policy, counts]) => ({ policy, ...counts, givenBack: counts.givenBack ?? 0 })),
    origin: stateCalls(origin),
  };
}

function stateOrigins(summary: Summary, loads: ByOrigin<OverloadStatus | null>): StatsAnswer["origins"] {
  const parts = new Map(originsIn(summary));
  return loads.map(([name, overload]) => {
    const { origin, busy = noBusyCounts() } = parts.get(name) ?? {};
    return { name, ...stateCalls(origin), ...busy, overload };
  });
}

/** A point lists only the origins that were called. */
const stateCalled = (point: Traffic) =>
  originsIn(point).flatMap(([name, { origin }]) => (origin ? { name, ...stateCalls(origin) } : []));

function stateCalls(origin: OriginCounts = noOriginCounts()): StatsAnswer["origin"] {
  return {
    requests: origin.requests ?? endedOf(origin),
    late: origin.late ?? 0,
    errors: errorsOf(origin),
    responses: origin.responses,
    latency: { ...origin.latency, p50Ms: quantileMs(origin, 0.5), p95Ms: quantileMs(origin, 0.95) },
  };
}
