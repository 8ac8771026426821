import type { OriginCounts, ResponseClass } from "./protocol.ts";

/**
 * The upper bound of each latency bucket. One more bucket holds the rest. Stored minutes and other releases count by
 * these positions, so they must never change.
 */
export const LATENCY_BOUNDS_MS = [5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000];

/** A call with no answer after this long is late. That alone is no fault. */
export const LATE_MS = 5000;

const ERRORS: ResponseClass[] = ["5xx", "unreachable", "timeout"];
const CLASSES_BY_HUNDRED = ["1xx", "2xx", "3xx", "4xx", "5xx"] as const;

export const classOf = (status: number): ResponseClass =>
  CLASSES_BY_HUNDRED[Math.floor(status / 100) - 1] ?? "5xx";

export const noOriginCounts = (): Required<OriginCounts> => ({
  requests: 0,
  late: 0,
  responses: { "1xx": 0, "2xx": 0, "3xx": 0, "4xx": 0, "5xx": 0, unreachable: 0, timeout: 0 },
  latency: { counts: Array(LATENCY_BOUNDS_MS.length + 1).fill(0), sumMs: 0 },
});

/** Counts the end of one call to the origin. Only a call that was answered has a latency. */
export function countResponse({ responses, latency }: OriginCounts, kind: ResponseClass, latencyMs?: number) {
  responses[kind]++;
  if (latencyMs === undefined) return;
  let bucket = 0;
  while (latencyMs > (LATENCY_BOUNDS_MS[bucket] ?? Infinity)) bucket++;
  latency.counts[bucket] = (latency.counts[bucket] ?? 0) + 1;
  latency.sumMs += latencyMs;
}

export function addOriginCounts(sum: Required<OriginCounts>, counts: OriginCounts): void {
  const { late = 0, responses, latency } = counts;
  sum.requests += requestsOf(counts);
  sum.late += late;
  for (const kind of Object.keys(sum.responses) as ResponseClass[]) sum.responses[kind] += responses[kind];
  sum.latency.counts = sum.latency.counts.map((count, bucket) => count + (latency.counts[bucket] ?? 0));
  sum.latency.sumMs += latency.sumMs;
}

const sumOf = (counts: number[]) => counts.reduce((sum, count) => sum + count, 0);

export const endedOf = ({ responses }: OriginCounts) => sumOf(Object.values(responses));
/** An earlier release counted a call only when it ended. */
export const requestsOf = (counts: OriginCounts) => counts.requests ?? endedOf(counts);
export const errorsOf = ({ responses }: OriginCounts) => sumOf(ERRORS.map((kind) => responses[kind]));
export const isError = (kind: ResponseClass) => ERRORS.includes(kind);

/**
 * The latency that this share of the answers stayed within, if those in a bucket are spread evenly over it. The last
 * bucket has no end, so it gives its start.
 */
export function quantileMs({ latency: { counts } }: OriginCounts, share: number): number | null {
  let rank = share * sumOf(counts);
  for (const [bucket, count] of counts.entries()) {
    if (count > 0 && rank <= count) {
      const startMs = LATENCY_BOUNDS_MS[bucket - 1] ?? 0;
      const endMs = LATENCY_BOUNDS_MS[bucket] ?? startMs;
      return Math.round(startMs + ((endMs - startMs) * rank) / count);
    }
    rank -= count;
  }
  return null;
}
