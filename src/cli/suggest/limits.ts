import { hammeringFrom, isRead, QUARTER_MINUTES, type Traffic } from "./survey.ts";

/** A limit is this many times what the busiest ordinary visitor needs. */
const HEADROOM = 2;
/** A quiet day says little about a busy one, so no limit is tighter than these. */
const LEAST = { siteLimit: 60, siteBurst: 100, reads: 60, writes: 10 };

export type EndpointLimit = ReturnType<typeof endpointLimitOf>;

/** What each address may ask of an endpoint in a quarter of an hour, and the addresses that hammer it. */
export function endpointLimitOf([endpoint, peaks]: [string, Map<string, number>]) {
  const ordinary = [...peaks.values()].filter((peak) => peak < hammeringFrom(endpoint));
  const limit = limitFor(ordinary, isRead(endpoint) ? LEAST.reads : LEAST.writes);
  const hammerers = [...peaks].filter(([, peak]) => peak >= hammeringFrom(endpoint) && peak > limit);
  return { endpoint, limit, hammerers: new Set(hammerers.map(([address]) => address)) };
}

/** A token bucket that holds an ordinary visitor's busiest minute, and refills at the pace of their busiest quarter. */
export function siteLimitOf(visitors: Traffic[]) {
  const perMinute = visitors.map(({ quarterPeak }) => quarterPeak / QUARTER_MINUTES);
  const atOnce = visitors.map(({ minutePeak }) => minutePeak);
  return {
    limit: limitFor(perMinute, LEAST.siteLimit),
    period: "1m" as const,
    burst: limitFor(atOnce, LEAST.siteBurst),
  };
}

function limitFor(peaks: number[], least: number): number {
  // The busiest ordinary visitor is below the top 1%. In a small log that share is nobody, so up to three are left out.
  const outliers = Math.max(Math.floor(peaks.length / 100), Math.min(3, Math.round(peaks.length / 10)));
  const needed = Math.max(least, HEADROOM * (peaks.toSorted((a, b) => b - a)[outliers] ?? 0));
  // It is rounded up to one significant digit, as a person would choose a limit.
  const unit = 10 ** Math.floor(Math.log10(needed));
  return Math.ceil(needed / unit) * unit;
}
