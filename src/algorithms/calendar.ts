import { tzOffset } from "@date-fns/tz/tzOffset";

/*
 * Where fixed windows begin and end.
 *
 * A wall time is what the clocks of a zone show, written as if it were UTC. Days and months are counted in wall time,
 * so that they keep their hour through daylight saving.
 */

/** It includes its start and excludes its end. */
export interface Window {
  startMs: number;
  endMs: number;
}

/** A number of milliseconds, or of calendar months. Only a fixed window can have the second kind. */
export type Period = number | "month" | `${number} months`;

interface Calendar {
  periodMs: Period;
  timeZone?: string;
  anchor?: string;
}

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const WEEK_MS = 7 * DAY_MS;
const LONGEST_MONTH_MS = 31 * DAY_MS;
const AVERAGE_MONTH_MS = 30.436875 * DAY_MS;
const FIRST_MONDAY_MS = Date.UTC(1970, 0, 5);
/** Windows that keep their length need one offset for all time, so they take the one that their zone had on this day. */
const REFERENCE_MS = Date.UTC(2026, 0, 1);
const MAX_REMEMBERED = 1000;

/** Each calendar's latest window. Asking a zone for its offset is slow, and one check needs its window many times. */
const latest = new Map<string, Window>();

/** The window that holds `atMs`. */
export function windowAt(calendar: Calendar, atMs: number): Window {
  const { periodMs, timeZone, anchor } = calendar;
  if (typeof periodMs === "number" && !timeZone && !anchor)
    return evenWindowAt(defaultOriginMs(periodMs), periodMs, atMs);
  const name = `${periodMs} ${timeZone} ${anchor}`;
  const known = latest.get(name);
  if (known && atMs >= known.startMs && atMs < known.endMs) return known;
  if (latest.size >= MAX_REMEMBERED) latest.clear();
  const window = findWindow(calendar, atMs);
  latest.set(name, window);
  return window;
}

/** No window of this period is longer, apart from the hour that a zone's clocks may add. */
export const longestMs = (period: Period) =>
  typeof period === "number" ? period : monthsIn(period) * LONGEST_MONTH_MS;

export const isInWeeks = (period: Period) => typeof period === "number" && period % WEEK_MS === 0;

const monthsIn = (period: string) => (period === "month" ? 1 : Number.parseInt(period, 10));

/** Windows with no anchor count from the Unix epoch. That was a Thursday, so weeks count from the Monday after it. */
const defaultOriginMs = (period: Period) => (isInWeeks(period) ? FIRST_MONDAY_MS : 0);

function evenWindowAt(originMs: number, periodMs: number, atMs: number): Window {
  const startMs = originMs + Math.floor((atMs - originMs) / periodMs) * periodMs;
  return { startMs, endMs: startMs + periodMs };
}

function findWindow({ periodMs, timeZone, anchor }: Calendar, atMs: number): Window {
  const originWallMs = anchor ? wallTimeOf(anchor, timeZone) : defaultOriginMs(periodMs);
  if (typeof periodMs === "number" && !followsWallTime(periodMs)) {
    const originMs = anchor ? instantOf(originWallMs, timeZone) : -offsetMs(REFERENCE_MS, timeZone);
    return evenWindowAt(originMs, periodMs, atMs);
  }
  const startOf = (index: number) =>
    instantOf(
      typeof periodMs === "number"
        ? originWallMs + index * periodMs
        : addMonths(originWallMs, index * monthsIn(periodMs)),
      timeZone,
    );
  const averageMs = typeof periodMs === "number" ? periodMs : monthsIn(periodMs) * AVERAGE_MONTH_MS;
  let index = Math.floor((atMs - originWallMs) / averageMs);
  while (startOf(index) > atMs) index--;
  while (startOf(index + 1) <= atMs) index++;
  return { startMs: startOf(index), endMs: startOf(index + 1) };
}

/** A window of an hour or less keeps its length, or the night when clocks go back would have one far too long. */
const followsWallTime = (periodMs: number) =>
  periodMs % DAY_MS === 0 || (periodMs > HOUR_MS && DAY_MS % periodMs === 0);

/** A day that the month lacks becomes its last. */
function addMonths(wallMs: number, months: number): number {
  const date = new Date(wallMs);
  const [year, month] = [date.getUTCFullYear(), date.getUTCMonth() + months];
  const lastDay = new Date(Date.UTC(year, month + 1, 0)).getUTCDate();
  return date.setUTCFullYear(year, month, Math.min(date.getUTCDate(), lastDay));
}

/** The instant that a date, a wall time or an instant stands for in a zone. */
export const instantIn = (time: string, timeZone: string | undefined) =>
  time.endsWith("Z") ? Date.parse(time) : instantOf(wallTimeOf(time, timeZone), timeZone);

/** An anchor is an instant if it ends in "Z", and otherwise a wall time already. */
function wallTimeOf(anchor: string, timeZone: string | undefined): number {
  if (!anchor.endsWith("Z")) return Date.parse(anchor.includes("T") ? `${anchor}Z` : anchor);
  const instantMs = Date.parse(anchor);
  return instantMs + offsetMs(instantMs, timeZone);
}

/** A wall time that comes twice means the first. One that is skipped is read by the offset from before the skip. */
function instantOf(wallMs: number, timeZone: string | undefined): number {
  const [beforeMs, afterMs] = [offsetMs(wallMs - DAY_MS, timeZone), offsetMs(wallMs + DAY_MS, timeZone)];
  const fits = (byMs: number) => offsetMs(wallMs - byMs, timeZone) === byMs;
  return wallMs - (beforeMs === afterMs || fits(beforeMs) || !fits(afterMs) ? beforeMs : afterMs);
}

function offsetMs(atMs: number, timeZone: string | undefined): number {
  return timeZone ? Math.round(tzOffset(timeZone, new Date(atMs)) * 60_000) : 0;
}
