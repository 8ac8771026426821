import { addTo, noBusyCounts, noCounts, noOriginCounts } from "../../../monitor/tally.ts";
import type { Stats } from "../answers.ts";

export type Bar = ReturnType<typeof sumOf>;

/** Sums points into one bar, for one policy or for all traffic. The origin's answers are always those of all. */
export function sumOf(points: Stats["series"], policy?: string, atMs = 0) {
  const sum = { ...noCounts(), ...noBusyCounts(), origin: noOriginCounts() };
  for (const point of points)
    addTo(
      sum,
      policy ? { ...point.policies.find((one) => one.policy === policy), origin: point.origin } : point,
    );
  return { ...sum, atMs };
}

export function toBars(series: Stats["series"], barMs: number, policy?: string): Bar[] {
  const pointsByBar = Map.groupBy(series, ({ atMs }) => atMs - (atMs % barMs));
  return Array.from(pointsByBar, ([atMs, points]) => sumOf(points, policy, atMs));
}

/** The sum of the last `durationMs`, and of the step that is still filling. */
export const sumOfLast = ({ series, stepMs }: Stats, durationMs: number) =>
  sumOf(series.slice(-1 - Math.ceil(durationMs / stepMs)));
