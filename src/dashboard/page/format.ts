import { formatCount, formatLimit } from "../../wording.ts";
import type { Policy, PolicyChange } from "./answers.ts";

/** The four counts, in the order and with the words that the whole page uses. */
export const OUTCOMES = [
  ["allowed", "Allowed"],
  ["refused", "Refused"],
  ["wouldRefuse", "Would refuse"],
  ["degraded", "Degraded"],
] as const;

const rounded = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const formatRoughly = (amount: number) => rounded.format(amount);

/** Formats a span in its two largest units, rounded up to a second. */
export function formatSpan(durationMs: number): string {
  const seconds = Math.max(0, Math.ceil(durationMs / 1000));
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.floor(seconds / unit));
  if (!minutes) return `${seconds} s`;
  if (!hours) return `${minutes} min ${seconds % 60} s`;
  return days ? `${days} d ${hours % 24} h` : `${hours} h ${minutes % 60} min`;
}

export const formatLatency = (timeMs: number | null) =>
  timeMs === null ? "–" : timeMs < 1000 ? `${timeMs} ms` : `${formatRoughly(timeMs / 1000)} s`;

export const formatTime = (atMs: number) => new Date(atMs).toLocaleTimeString();

export const formatRate = (rate: Policy["rate"]) => `${formatLimit(rate)}, ${formatAlgorithm(rate)}`;

/** Formats whatever the rate says besides its limit and period. */
export function formatAlgorithm({ algorithm, limit, burst, warmup, maxHold, scope }: Policy["rate"]): string {
  const details = [
    algorithm.replace("-", " "),
    burst !== undefined && burst !== limit && `burst ${formatCount(burst)}`,
    warmup && `warm-up ${warmup}`,
    maxHold && `held for up to ${maxHold}`,
    scope === "per-client" && "per client",
  ];
  return details.filter(Boolean).join(", ");
}

export const formatChange = ({ rate, shadow }: PolicyChange) =>
  `${rate && formatRate(rate)}${shadow ? ", in shadow mode" : ""}`;
