import { EDITORS_PATH } from "./editors.ts";
import { hammeringFrom, isRead, QUARTER_MINUTES, readEndpoint, type Survey } from "./survey.ts";
import type { NameSet, Peaks } from "./tallies.ts";

/** A limit is this many times what the busiest ordinary visitor needs, or the busiest editor. */
const HEADROOM = 2;
/** A quiet day says little about a busy one, so no limit is tighter than these. */
const LEAST = { limit: 60, burst: 100, reads: 60, writes: 10 };
/** One page of an editor's can be hundreds of requests. These are the figures of the shipped file. */
const LEAST_IF_EDITED = { limit: 600, burst: 300 };

export type EndpointLimit = ReturnType<typeof endpointLimitOf>;

/** What each address may ask of an endpoint in a quarter of an hour, and the addresses that hammer it. */
export function endpointLimitOf(endpoint: string, peaks: Peaks, editors: NameSet) {
  const ordinary = peaks.of(() => true).filter((peak) => peak < hammeringFrom(endpoint));
  const [ofEditor = 0] = peaks.of((address) => editors.has(address));
  const least = isRead(endpoint) ? LEAST.reads : LEAST.writes;
  const limit = limitFor(Math.max(usualPeakOf(ordinary, ordinary.length), ofEditor), least);
  const hammerers = [...peaks].filter(([, peak]) => peak >= hammeringFrom(endpoint) && peak > limit);
  const scope = readEndpoint(endpoint);
  const isEditors = !scope.parameter && EDITORS_PATH.test(scope.path);
  return { ...scope, limit, isEditors, hammerers: new Set(hammerers.map(([address]) => address)) };
}

/** A token bucket that holds an ordinary visitor's busiest minute, and refills at the pace of their busiest quarter. */
export function siteLimitOf({ people, peaks }: Survey, isOrdinary: (address: string) => boolean) {
  const { addresses, readers, editors } = people;
  function neededOf(ofSpan: Peaks): number {
    const ofAll = usualPeakOf(ofSpan.of(isOrdinary), addresses.size);
    // Among a crawler's addresses, all the site's readers together may be less than the top 1%.
    const ofReaders = ofSpan.of((address) => isOrdinary(address) && readers.has(address));
    const [ofEditor = 0] = ofSpan.of((address) => editors.has(address));
    return Math.max(ofAll, usualPeakOf(ofReaders, readers.size), ofEditor);
  }
  const least = people.isEdited ? LEAST_IF_EDITED : LEAST;
  return {
    limit: limitFor(neededOf(peaks.quarter) / QUARTER_MINUTES, least.limit),
    period: "1m" as const,
    burst: limitFor(neededOf(peaks.minute), least.burst),
  };
}

/** The highest peak below the top 1% of so many addresses, whose highest `peaks` are given in order. */
function usualPeakOf(peaks: number[], addresses: number): number {
  // In a small log that share is nobody, so up to three are left out.
  const outliers = Math.max(Math.floor(addresses / 100), Math.min(3, Math.round(addresses / 10)));
  return peaks[Math.min(outliers, peaks.length - 1)] ?? 0;
}

function limitFor(peak: number, least: number): number {
  const needed = Math.max(least, HEADROOM * peak);
  // It is rounded up to one significant digit, as a person would choose a limit.
  const unit = 10 ** Math.floor(Math.log10(needed));
  return Math.ceil(needed / unit) * unit;
}
