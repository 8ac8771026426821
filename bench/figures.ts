import type { Round } from "./arena.ts";
import type { LoadResult } from "./wrk.ts";

/** `NaN` when there are no values, which no target accepts. */
export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

/** The lowest value that this share of the values does not exceed, or `NaN` when there are none. */
export function percentile(values: number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1] ?? NaN;
}

export const speedOf = ({ answers, durationMs }: LoadResult) => (answers * 1000) / durationMs;
export const latencyOf = ({ medianLatencyMs }: LoadResult) => medianLatencyMs;
export const cpuOf = ({ cpuMs, answers }: Round) => cpuMs / answers;

/** Taken round by round, since the machine's own speed drifts more between rounds than within one. */
export function ratiosOf(figureOf: (round: Round) => number, subject: Round[], baseline: Round[]): number[] {
  const baselines = baseline.map(figureOf);
  return subject.map((round, index) => figureOf(round) / (baselines[index] ?? NaN));
}

export function format(value: number, maximumSignificantDigits = 3): string {
  return Number.isFinite(value) ? value.toLocaleString("en", { maximumSignificantDigits }) : "none";
}

/** The median, then the lowest and the highest. */
export function withSpread(values: number[]): string {
  if (values.length === 1) return format(median(values));
  return `${format(median(values))} (${format(Math.min(...values))} to ${format(Math.max(...values))})`;
}

export function table(headings: string[], rows: string[][]): string {
  return [headings, headings.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

/** A table under a heading, or nothing if it has no rows. */
export function section(heading: string, columns: string[], rows: string[][], note = ""): string {
  return rows.length === 0 ? "" : `## ${heading}\n\n${table(columns, rows)}\n\n${note}`.trim();
}
