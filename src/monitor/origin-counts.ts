import { ERRORS, LATENCY_BOUNDS_MS, type OriginCounts } from "./protocol.ts";

/* The figures that follow from the origin's counts. */

const total = (counts: number[]) => counts.reduce((sum, count) => sum + count, 0);

export const endedOf = ({ responses }: OriginCounts) => total(Object.values(responses));
export const errorsOf = ({ responses }: OriginCounts) => total(ERRORS.map((kind) => responses[kind]));

/**
 * The latency that this share of the answers stayed within, if those in a bucket are spread evenly over it. The last
 * bucket has no end, so it gives its start.
 */
export function quantileMs({ latency: { counts } }: OriginCounts, share: number): number | null {
  let rank = share * total(counts);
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
