import { REFRESH_MS } from "./live.ts";

export interface Span {
  duration: string;
  /** The time that one bar of the chart covers. */
  barMs: number;
  barLabel: string;
  /** A longer span reads more rows, which are billed, so it is read less often. */
  everyMs: number;
}

export const DEFAULT_SPAN: Span = { duration: "15m", barMs: 10_000, barLabel: "10 s", everyMs: REFRESH_MS };

export const SPANS: Span[] = [
  { ...DEFAULT_SPAN, duration: "5m" },
  DEFAULT_SPAN,
  { duration: "1h", barMs: 60_000, barLabel: "minute", everyMs: 15_000 },
  { duration: "6h", barMs: 300_000, barLabel: "5 min", everyMs: 30_000 },
  { duration: "24h", barMs: 900_000, barLabel: "15 min", everyMs: 60_000 },
];
