import { RANKS, type Rank } from "../ranks.ts";

/*
 * Every request has a place in one line, and the lower goes first. Each rank has a stretch of that line. Within it,
 * those with a pass stand in the order of its date, and the others by a hash of their address.
 */

/** This is more than any date in milliseconds, and any hash. */
const RANK_LENGTH = 2 ** 44;
/** Addresses take turns at the front, and each turn is long enough to get something done. */
const TURN_MS = 60_000;

export const placeOf = (rank: Rank, order: number) => RANKS.indexOf(rank) * RANK_LENGTH + order;

export const rankAt = (place: number): Rank | undefined => RANKS[Math.floor(place / RANK_LENGTH)];

/** Every isolate must give a text the same number, quickly. This is FNV-1a. */
export function hashOf(text: string): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash >>> 0;
}

/** An address's order among those with no pass. Each is shuffled at its own time, so that few change at once. */
export function orderOf(visitor: number, nowMs: number): number {
  const turn = Math.floor((nowMs + visitor) / TURN_MS);
  const mixed = Math.imul(visitor ^ Math.imul(turn, 0x9e3779b9), 0x21f0aaad);
  return Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97) >>> 0;
}
