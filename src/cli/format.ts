import type { StatedRate } from "../config/rate.ts";
import { formatCount } from "../wording.ts";

/* How the command writes times and rates for people. */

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

export const formatTime = (atMs: number) =>
  `${new Date(atMs).toISOString().slice(0, 19).replace("T", " ")} UTC`;

export function formatRate({ limit, period, algorithm, scope, burst, ...rest }: StatedRate): string {
  return [
    `${formatCount(limit)} ${algorithm === "concurrency" ? "at once" : `per ${period}`}`,
    algorithm,
    burst !== undefined && burst !== limit && `burst ${formatCount(burst)}`,
    scope === "per-client" && "per client",
    ...Object.entries(rest).map(([field, value]) => `${field} ${value}`),
  ]
    .filter(Boolean)
    .join(", ");
}
