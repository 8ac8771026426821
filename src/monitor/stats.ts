import type { Settings } from "../config/settings.ts";
import type { StatsAnswer } from "../operations/monitor.ts";
import type { OverloadStatus } from "../overload/status.ts";
import { endedOf, errorsOf, quantileMs } from "./origin-counts.ts";
import { type History, LATENCY_BOUNDS_MS, type Summary, type Traffic } from "./protocol.ts";
import { noBusyCounts, noOriginCounts } from "./tally.ts";

/** The monitor's history as `stats` gives it. What an earlier release did not count is zero. */
export function stateHistory(
  { summary, stepMs, series, alerts, overload }: History,
  settings: Settings,
): Omit<StatsAnswer, "bans" | "brake" | "changes"> {
  return {
    totals: summary.totals,
    ...stateParts(summary),
    latencyBoundsMs: LATENCY_BOUNDS_MS,
    stepMs,
    series: series.map((point) => ({ atMs: point.atMs, ...point.totals, ...stateParts(point) })),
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
    overload: stateOverload(overload, settings),
    // A condition that was turned off while it held is no longer judged, so it would never end.
    alerts: alerts.filter(({ condition }) => settings.alerts[condition]),
  };
}

/** A monitor that has just woken, or hears of no traffic, knows nothing of the origin's load. Then there is none. */
export function stateOverload(
  status: OverloadStatus | undefined,
  { overload }: Settings,
): OverloadStatus | null {
  if (!overload) return null;
  return status ?? { fullSinceMs: null, inFlight: 0, delayMs: 0, turningAway: null, shadow: overload.shadow };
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

function stateParts({ policies, origin = noOriginCounts(), busy = noBusyCounts() }: Traffic) {
  return {
    ...busy,
    policies: policies.map(([policy, counts]) => ({ policy, ...counts, givenBack: counts.givenBack ?? 0 })),
    origin: {
      requests: origin.requests ?? endedOf(origin),
      late: origin.late ?? 0,
      errors: errorsOf(origin),
      responses: origin.responses,
      latency: { ...origin.latency, p50Ms: quantileMs(origin, 0.5), p95Ms: quantileMs(origin, 0.95) },
    },
  };
}
