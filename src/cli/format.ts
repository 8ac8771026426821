import type { StatedRate } from "../config/rate.ts";
import { formatCount, formatLimit } from "../wording.ts";

/* How the command writes times, rates and bars for people. */

/** A span of time in its two largest units, rounded up. The commands read this form back. */
export function formatSpan(spanMs: number): string {
  if (spanMs < 1000) return `${Math.max(0, Math.ceil(spanMs))}ms`;
  const seconds = Math.ceil(spanMs / 1000);
  const minutes = Math.ceil(seconds / 60);
  const hours = Math.ceil(minutes / 60);
  const pair = (amount: number, perLarger: number, larger: string, smaller: string) =>
    `${Math.floor(amount / perLarger)}${larger}${amount % perLarger ? `${amount % perLarger}${smaller}` : ""}`;
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return pair(seconds, 60, "m", "s");
  return minutes < 1440 ? pair(minutes, 60, "h", "m") : pair(hours, 24, "d", "h");
}

/** A time in UTC, to the second. It may be given in milliseconds or as ISO text. */
export const formatInstant = (at: number | string) =>
  new Date(at)
    .toISOString()
    .replace("T", " ")
    .replace(/\.\d+Z$/, "");

export const formatTime = (atMs: number) => `${formatInstant(atMs)} UTC`;

const BLOCKS = "▁▂▃▄▅▆▇█";

/** One bar of a chart in the terminal. Any count but 0 gets a bar, so that a rare refusal shows. */
export const barOf = (count: number, tallest: number): string | undefined =>
  BLOCKS[Math.ceil((count / tallest) * BLOCKS.length) - 1];

export function formatRate({ limit, period, algorithm, scope, burst, ...rest }: StatedRate): string {
  return [
    formatLimit({ algorithm, limit, period }),
    algorithm,
    burst !== undefined && burst !== limit && `burst ${formatCount(burst)}`,
    scope === "per-client" && "per client",
    ...Object.entries(rest).map(([field, value]) => `${field} ${value}`),
  ]
    .filter(Boolean)
    .join(", ");
}
