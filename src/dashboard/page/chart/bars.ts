import { addTo, noBusyCounts, noCounts, noOriginCounts } from "../../../monitor/tally.ts";
import type { Stats } from "../answers.ts";

export type Bar = ReturnType<typeof sumOf>;

/** What is charted. A policy narrows the requests, and an origin's name the origins' answers. */
interface Chosen {
  policy?: string;
  originName?: string;
}

/** Sums points into one bar. */
export function sumOf(points: Stats["series"], { policy, originName }: Chosen = {}, atMs = 0) {
  const sum = { ...noCounts(), ...noBusyCounts(), origin: noOriginCounts() };
  for (const point of points) {
    const requests = policy ? point.policies.find((one) => one.policy === policy) : point;
    const origin = originName ? point.origins?.find(({ name }) => name === originName) : point.origin;
    addTo(sum, { ...requests, origin });
  }
  return { ...sum, atMs };
}

export function toBars(series: Stats["series"], barMs: number, chosen: Chosen): Bar[] {
  const pointsByBar = Map.groupBy(series, ({ atMs }) => atMs - (atMs % barMs));
  return Array.from(pointsByBar, ([atMs, points]) => sumOf(points, chosen, atMs));
}

/** The sum of the last `durationMs`, and of the step that is still filling. */
export const sumOfLast = ({ series, stepMs }: Stats, durationMs: number, chosen?: Chosen) =>
  sumOf(series.slice(-1 - Math.ceil(durationMs / stepMs)), chosen);
