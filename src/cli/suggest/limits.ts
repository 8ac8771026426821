import { hammeringFrom, isRead, QUARTER_MINUTES, type Survey, type Visitor } from "./survey.ts";

/** A limit is this many times what the busiest ordinary visitor needs. */
const HEADROOM = 2;
/** A quiet day says little about a busy one, so no limit is tighter than these. */
const LEAST = { siteLimit: 60, siteBurst: 100, reads: 60, writes: 10 };
const MAX_ROUTE_LIMITS = 10;

export interface RouteLimit {
  route: string;
  /** For each address, in a quarter of an hour. */
  limit: number;
  hammerers: Set<string>;
}

/** Returns the routes that a few addresses hammer, and those that so many do that it may be how the site works. */
export function routeLimitsOf({ visitors, routePeaks }: Survey): {
  hammered: RouteLimit[];
  popular: RouteLimit[];
} {
  const few = Math.max(3, Math.min(20, visitors.size / 5), visitors.size / 100);
  const limits = Array.from(routePeaks, ([route, peaks]) => routeLimitOf(route, peaks)).filter(
    ({ hammerers }) => hammerers.size > 0,
  );
  return {
    hammered: limits.filter(({ hammerers }) => hammerers.size <= few).slice(0, MAX_ROUTE_LIMITS),
    popular: limits.filter(({ hammerers }) => hammerers.size > few),
  };
}

function routeLimitOf(route: string, peaks: Map<string, number>): RouteLimit {
  const ordinary = [...peaks.values()].filter((peak) => peak < hammeringFrom(route));
  const limit = roundUp(
    Math.max(isRead(route) ? LEAST.reads : LEAST.writes, HEADROOM * busiestOrdinary(ordinary)),
  );
  const hammerers = [...peaks].filter(([, peak]) => peak >= hammeringFrom(route) && peak > limit);
  return { route, limit, hammerers: new Set(hammerers.map(([address]) => address)) };
}

/** A token bucket that holds an ordinary visitor's busiest minute, and refills at the pace of their busiest quarter. */
export function siteLimitOf(visitors: Visitor[]): { limit: number; burst: number } {
  const perMinute = busiestOrdinary(visitors.map(({ quarterPeak }) => quarterPeak)) / QUARTER_MINUTES;
  const atOnce = busiestOrdinary(visitors.map(({ minutePeak }) => minutePeak));
  return {
    limit: roundUp(Math.max(LEAST.siteLimit, HEADROOM * perMinute)),
    burst: roundUp(Math.max(LEAST.siteBurst, HEADROOM * atOnce)),
  };
}

/** The highest peak below the top 1%. In a small log that share is nobody, so there up to three are left out. */
function busiestOrdinary(peaks: number[]): number {
  const outliers = Math.max(Math.floor(peaks.length / 100), Math.min(3, Math.round(peaks.length / 10)));
  return peaks.toSorted((a, b) => b - a)[outliers] ?? 0;
}

/** Rounds up to one significant digit, as a person would choose a limit. */
function roundUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value));
  return Math.ceil(value / unit) * unit;
}
