import type { Staging } from "./staging.ts";

/** A stretch of time, which includes its beginning but not its end. */
export interface Span {
  fromMs: number;
  untilMs: number;
}

export type Timetable = Record<"calm" | "storm" | "settled" | "aftermath" | "run", Span>;

export const isWithin = ({ fromMs, untilMs }: Span, atMs: number) => fromMs <= atMs && atMs < untilMs;

export function timetableOf(staging: Staging, startMs: number): Timetable {
  const spanOf = (fromMs: number, durationMs: number) => ({ fromMs, untilMs: fromMs + durationMs });
  const calm = spanOf(startMs, staging.calmMs);
  const storm = spanOf(calm.untilMs, staging.stormMs);
  const aftermath = spanOf(storm.untilMs + staging.recoveryMs, staging.aftermathMs);
  const settled = { ...storm, fromMs: storm.fromMs + staging.settlingMs };
  return { calm, storm, settled, aftermath, run: { fromMs: startMs, untilMs: aftermath.untilMs } };
}
