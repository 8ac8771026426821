import type { StatsAnswer } from "../operations/monitor.ts";

/** What the stats say of one origin. A site's only origin has no name. */
export type OriginView = Pick<StatsAnswer, "origin" | "overload" | "alerts"> & { name?: string };

/** Each origin by itself, so that the dashboard and the command can speak of one or of several in the same way. */
export function originViewsOf(
  stats: Pick<StatsAnswer, "origin" | "origins" | "overload" | "alerts">,
): OriginView[] {
  if (!stats.origins) return [stats];
  return stats.origins.map((origin) => {
    const { name, overload } = origin;
    return { name, origin, overload, alerts: stats.alerts.filter((alert) => alert.origin === name) };
  });
}
