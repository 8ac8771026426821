import type { LogEntry } from "./entry.ts";

/** This many entries tell where in time a file is, whatever a few of them say. */
export const SAMPLED_ENTRIES = 31;

/** Where in time a file begins. It is a median, so that a line with a wild date does not move it. */
export const startMsOf = (entries: LogEntry[]) => medianMs(entries.slice(0, SAMPLED_ENTRIES));

/** How far in time a file has been read, if these are its latest entries. */
export const reachedMsOf = (entries: LogEntry[]) => medianMs(entries.slice(-SAMPLED_ENTRIES));

function medianMs(entries: LogEntry[]): number {
  const times = entries.map(({ atMs }) => atMs).sort((a, b) => a - b);
  return times[(times.length - 1) >> 1] ?? Number.NEGATIVE_INFINITY;
}

interface Start {
  name: string;
  startMs: number;
}

/** Puts the older file first. The order in which the files were named plays no part. */
export function compareAge(a: Start, b: Start): number {
  if (a.startMs !== b.startMs) return a.startMs - b.startMs;
  return rotationsOf(b.name) - rotationsOf(a.name) || a.name.localeCompare(b.name, "en", { numeric: true });
}

/** logrotate gives older files higher numbers, or else a date, and the current file neither. */
function rotationsOf(name: string): number {
  const number = /\.(\d{1,4})(?:\.gz)?$/.exec(name)?.[1];
  if (number !== undefined) return Number(number) + 1;
  return /\d{4}-?\d\d-?\d\d[^/\\]{0,40}$/.test(name) ? 1 : 0;
}
