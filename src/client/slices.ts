import { longestMs, type Period } from "../algorithms/calendar.ts";
import type { AlgorithmName } from "../algorithms/rate.ts";

/** As much of a rate as it takes to size a slice. */
export interface Pace {
  algorithm: AlgorithmName;
  limit: number;
  periodMs: Period;
  burst?: number;
}

/** What the bucket said when it granted a slice. */
export interface SliceGrant {
  waitMs: number;
  remaining: number;
}

/** Bytes are paid for in slices of this much of the rate, which bounds the calls that a fast source causes. */
const SLICE_MS = 250;
/**
 * A full bucket with a long period would grant thousands of such slices at once, so its slices are larger, up to these
 * bounds.
 */
const SLICES_PER_BURST = 64;
const MAX_SLICE_MS = 10_000;
const MAX_SLICE_BYTES = 8 * 1024 * 1024;

/** A stream may pause for this share of the time that it has run, so its first two seconds are at their smoothest. */
const PAUSE_PER_AGE = 1 / 8;
/** A newcomer to the key can wait behind two grown slices for its first byte, and some clients give up after 5 s. */
const MAX_GROWN_MS = 2000;
/** A slice is held in memory, and all of an isolate's requests share 128 MB. */
const MAX_GROWN_BYTES = 2 * 1024 * 1024;
/** A slice that is later than this was queued behind another stream's. Any less may be the network's jitter. */
const MAX_LATENESS_MS = SLICE_MS / 2;

/** The size of a stream's first slice, and the least that a full one ever is. */
export function sliceBytesOf(pace: Pace): number {
  const { limit, burst = limit } = pace;
  // Smooth grants any cost, so no capacity bounds its slices.
  if (pace.algorithm === "smooth") return Math.min(bytesIn(SLICE_MS, pace), MAX_SLICE_BYTES);
  const shareOfBurst = Math.min(Math.floor(burst / SLICES_PER_BURST), bytesIn(MAX_SLICE_MS, pace));
  return Math.min(Math.max(bytesIn(SLICE_MS, pace), shareOfBurst), burst, MAX_SLICE_BYTES);
}

/**
 * Sizes the slices of one stream. Each costs a call, and Cloudflare allows a request only so many, so they grow.
 *
 * Streams that share a key take turns, which is fair only while their slices are equal. So a stream that finds itself
 * queued behind another starts again from the first size. Here the rate is 1 MB a second, and the burst 2 MB:
 *
 *      0 s   A starts, with 250 kB
 *      8 s   A takes 1 MB, and from 16 s on 2 MB
 *     30 s   B starts. One of A's slices comes 250 ms late, and from then on both take 250 kB
 *     40 s   B ends, and at 48 s A is back at 1 MB
 */
export class Slices {
  #aloneSinceMs: number | undefined;
  #dueAtMs = 0;
  #remaining = 0;

  nextBytes(pace: Pace, nowMs: number): number {
    // A small share of what the bucket holds is granted with no wait, so it makes no pause and holds nobody up.
    // But while a stream was stalled, others may have emptied the bucket.
    const isFresh = nowMs - this.#dueAtMs <= MAX_GROWN_MS;
    const spareBytes = isFresh ? Math.floor(this.#remaining / SLICES_PER_BURST) : 0;
    const grownBytes = Math.min(Math.max(spareBytes, this.#earnedBytes(pace)), MAX_GROWN_BYTES);
    return Math.max(sliceBytesOf(pace), grownBytes);
  }

  /** Due times are counted from when each slice was asked for, so that the length of the round trip cancels out. */
  noteGrant(pace: Pace, bytes: number, askedAtMs: number, { waitMs, remaining }: SliceGrant): void {
    const dueAtMs = askedAtMs + waitMs;
    // Alone, a stream waits at most until the bucket has refilled this slice since the last one.
    const latenessMs = dueAtMs - this.#dueAtMs - (bytes * longestMs(pace.periodMs)) / pace.limit;
    if (waitMs > 0 && latenessMs > MAX_LATENESS_MS) this.#aloneSinceMs = dueAtMs;
    this.#aloneSinceMs ??= dueAtMs;
    this.#dueAtMs = dueAtMs;
    this.#remaining = remaining;
  }

  /** Goes back to the first size, for when the rate has changed and what the bucket last said is out of date. */
  startOver(): void {
    this.#aloneSinceMs = undefined;
    this.#remaining = 0;
  }

  /**
   * Only a token bucket's slices grow with time. Under a window a wait does not show whether the key is shared, and
   * smooth grants on credit, so that a longer slice would run further ahead of the rate.
   */
  #earnedBytes(pace: Pace): number {
    const { algorithm, limit, burst = limit } = pace;
    if (algorithm !== "token-bucket" || this.#aloneSinceMs === undefined) return 0;
    const pauseMs = Math.min((this.#dueAtMs - this.#aloneSinceMs) * PAUSE_PER_AGE, MAX_GROWN_MS);
    return Math.min(bytesIn(pauseMs, pace), burst);
  }
}

const bytesIn = (durationMs: number, pace: Pace) =>
  Math.ceil((pace.limit * durationMs) / longestMs(pace.periodMs));
