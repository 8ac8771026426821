import type { Rate } from "./terms.ts";

/* The windows of docs/plans.md, from `Intl`. A wall time is what a zone's clocks show, written as if it were UTC. */

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const A_MONDAY = "1970-01-05";

type Window = [startMs: number, endMs: number];

const formats = new Map<string, Intl.DateTimeFormat>();
const lastWindows = new Map<string, Window>();

export function windowAt(rate: Rate, atMs: number): Window {
  const name = `${rate.periodMs} ${rate.timeZone} ${rate.anchor}`;
  const last = lastWindows.get(name);
  if (last && last[0] <= atMs && atMs < last[1]) return last;

  const startOf = startsOf(rate);
  const roughMs =
    typeof rate.periodMs === "number" ? rate.periodMs : monthsIn(rate.periodMs) * 30.44 * DAY_MS;
  let index = Math.floor((atMs - startOf(0)) / roughMs) + 1;
  while (startOf(index) <= atMs) index++;
  while (startOf(index - 1) > atMs) index--;
  const window: Window = [startOf(index - 1), startOf(index)];
  if (lastWindows.size > 1000) lastWindows.clear();
  lastWindows.set(name, window);
  return window;
}

/** No window of the period is longer, apart from an hour of daylight saving. */
export const longestMs = ({ periodMs }: Rate) =>
  typeof periodMs === "number" ? periodMs : monthsIn(periodMs) * 31 * DAY_MS;

const monthsIn = (period: string) => Number.parseInt(period, 10) || 1;

/** When each of a rate's windows starts, by its number. */
function startsOf({ periodMs, timeZone, anchor }: Rate): (index: number) => number {
  const isWeeks = typeof periodMs === "number" && periodMs % (7 * DAY_MS) === 0;
  const from = anchor ?? (isWeeks ? A_MONDAY : "1970-01-01");
  const wallMs = from.endsWith("Z")
    ? wallAt(Date.parse(from), timeZone)
    : Date.parse(from.includes("T") ? `${from}Z` : from);

  if (typeof periodMs === "string") {
    const date = new Date(wallMs);
    const timeOfDayMs = wallMs % DAY_MS;
    return (index) => {
      const [year, month] = [date.getUTCFullYear(), date.getUTCMonth() + index * monthsIn(periodMs)];
      const dayMs = Math.min(Date.UTC(year, month, date.getUTCDate()), Date.UTC(year, month + 1, 0));
      return instantAt(dayMs + timeOfDayMs, timeZone);
    };
  }
  if (periodMs % DAY_MS === 0 || (periodMs > HOUR_MS && DAY_MS % periodMs === 0))
    return (index) => instantAt(wallMs + index * periodMs, timeZone);
  const originMs = instantAt(anchor ? wallMs : Date.UTC(2026, 0, 1), timeZone);
  return (index) => originMs - (anchor ? 0 : Date.UTC(2026, 0, 1)) + index * periodMs;
}

function wallAt(atMs: number, timeZone: string | undefined): number {
  if (!timeZone) return atMs;
  const format =
    formats.get(timeZone) ??
    new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" });
  formats.set(timeZone, format);
  return Date.parse(`${format.format(atMs).replace(" ", "T")}Z`) + (atMs - Math.floor(atMs / 1000) * 1000);
}

/** Of a wall time that comes twice the first counts, and one that is skipped comes that much later. */
function instantAt(wallMs: number, timeZone: string | undefined): number {
  const byOffsetAt = (atMs: number) => wallMs - (wallAt(atMs, timeZone) - atMs);
  const [before, after] = [byOffsetAt(wallMs - DAY_MS), byOffsetAt(wallMs + DAY_MS)];
  return [before, after].find((atMs) => wallAt(atMs, timeZone) === wallMs) ?? before;
}
