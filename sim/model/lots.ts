import { sum } from "./terms.ts";

/** The permits of top-ups that end together. */
export interface Lot {
  permits: number;
  endsAtMs: number;
}

export const permitsIn = (lots: Lot[]) => sum(lots, ({ permits }) => permits);

/** One lot for each end, the soonest first. */
export function merged(lots: Lot[]): Lot[] {
  return [...new Set(lots.map(({ endsAtMs }) => endsAtMs))]
    .sort((a, b) => a - b)
    .map((endsAtMs) => ({ endsAtMs, permits: permitsIn(lots.filter((lot) => lot.endsAtMs === endsAtMs)) }))
    .filter(({ permits }) => permits > 0);
}

/** The first `permits` of the lots. */
export function firstOf(lots: Lot[], permits: number): Lot[] {
  return lots
    .map((lot, index) => ({
      ...lot,
      permits: Math.min(lot.permits, permits - permitsIn(lots.slice(0, index))),
    }))
    .filter((lot) => lot.permits > 0);
}

export const without = (lots: Lot[], taken: Lot[]) =>
  merged([...lots, ...taken.map((lot) => ({ ...lot, permits: -lot.permits }))]);
