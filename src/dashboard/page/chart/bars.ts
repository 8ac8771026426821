import type { OriginCounts } from "../../../monitor/protocol.ts";
import { addTo, noOriginCounts } from "../../../monitor/tally.ts";
import type { Counts, Stats } from "../answers.ts";
import { OUTCOMES } from "../outcomes.ts";

export type Bar = Counts & { atMs: number; origin: Required<OriginCounts> };
type Series = Stats["series"];

/** Sums points into one bar, for one policy or for all traffic. The origin's answers are always those of all. */
export function sumOf(points: Series, policy?: string, atMs = 0): Bar {
  const bar = { atMs, allowed: 0, refused: 0, wouldRefuse: 0, degraded: 0, origin: noOriginCounts() };
  for (const point of points) {
    const counts = policy ? point.policies.find((counts) => counts.policy === policy) : point;
    for (const { field } of OUTCOMES) bar[field] += counts?.[field] ?? 0;
    addTo(bar.origin, point.origin);
  }
  return bar;
}

export function toBars(series: Series, barMs: number, policy?: string): Bar[] {
  const pointsByBar = new Map<number, Series>();
  for (const point of series) {
    const atMs = point.atMs - (point.atMs % barMs);
    pointsByBar.set(atMs, [...(pointsByBar.get(atMs) ?? []), point]);
  }
  return Array.from(pointsByBar, ([atMs, points]) => sumOf(points, policy, atMs));
}

/** The sum of the last `durationMs`, and of the step that is still filling. */
export const sumOfLast = ({ series, stepMs }: Stats, durationMs: number) =>
  sumOf(series.slice(-1 - Math.ceil(durationMs / stepMs)));
