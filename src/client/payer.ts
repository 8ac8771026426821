import { longestMs, type Period } from "../algorithms/calendar.ts";
import type { AlgorithmName } from "../algorithms/rate.ts";
import type { Clock } from "../clock.ts";

/** As much of a rate as it takes to size a slice. */
interface Pace {
  algorithm: AlgorithmName;
  limit: number;
  periodMs: Period;
  burst?: number;
}

/** What the bucket said when it granted a slice. */
interface SliceGrant {
  waitMs: number;
  remaining: number;
}

/** Where a stream gets its permits, one for each byte. */
export interface Pacer {
  rate(): Promise<Pace>;
  /** Resolves once the permits are due, or with nothing if the rate now in force never grants so many at once. */
  acquire(bytes: number, signal: AbortSignal): Promise<SliceGrant | undefined>;
}

/** The rate is read again after so many slices. Under a raised rate, the old size would mean a flood of calls. */
const SLICES_PER_READING = 20;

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
/** A newcomer to the key can wait behind two grown slices for its first byte, and some programs give up after 5 s. */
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
 * Pays for one stream, slice by slice. Each costs a call, and Cloudflare allows a request only so many, so they grow.
 *
 * Streams that share a key take turns, which is fair only while their slices are equal. So a stream that finds itself
 * queued behind another starts again from the first size. Here the rate is 1 MB a second, and the burst 2 MB:
 *
 *      0 s   A starts, with 250 kB
 *      8 s   A takes 1 MB, and from 16 s on 2 MB
 *     30 s   B starts. One of A's slices comes 250 ms late, and from then on both take 250 kB
 *     40 s   B ends, and at 48 s A is back at 1 MB
 */
export class Payer {
  readonly #pacer: Pacer;
  readonly #clock: Clock;
  #pace: Pace | undefined;
  #slicesLeft = SLICES_PER_READING;
  #aloneSinceMs: number | undefined;
  #dueAtMs = 0;
  #remaining = 0;

  /** `pace` saves the first reading of the rate, if the caller knows it. */
  constructor(pacer: Pacer, clock: Clock, pace?: Pace) {
    this.#pacer = pacer;
    this.#clock = clock;
    this.#pace = pace;
  }

  /** The most that the next slice may be. */
  async nextBytes(): Promise<number> {
    if (!this.#pace || this.#slicesLeft === 0)
      [this.#pace, this.#slicesLeft] = [await this.#pacer.rate(), SLICES_PER_READING];
    // A small share of what the bucket holds is granted with no wait, so it makes no pause and holds nobody up.
    // But while a stream was stalled, others may have emptied the bucket.
    const isFresh = this.#clock.now() - this.#dueAtMs <= MAX_GROWN_MS;
    const spareBytes = isFresh ? Math.floor(this.#remaining / SLICES_PER_BURST) : 0;
    const grownBytes = Math.min(Math.max(spareBytes, this.#earnedBytes(this.#pace)), MAX_GROWN_BYTES);
    return Math.max(sliceBytesOf(this.#pace), grownBytes);
  }

  /** Resolves once the bytes may pass. If it says no, the rate has shrunk, and the slice must be sized again. */
  async pay(bytes: number, signal: AbortSignal): Promise<boolean> {
    const askedAtMs = this.#clock.now();
    const grant = await this.#pacer.acquire(bytes, signal);
    if (!grant) {
      // The rate has changed, so what the bucket last said is out of date, and the slices go back to the first size.
      [this.#pace, this.#aloneSinceMs, this.#remaining] = [undefined, undefined, 0];
      return false;
    }
    const { periodMs, limit } = this.#pace as Pace;
    // Due times are counted from when each slice was asked for, so that the length of the round trip cancels out.
    const dueAtMs = askedAtMs + grant.waitMs;
    // Alone, a stream waits at most until the bucket has refilled this slice since the last one.
    const latenessMs = dueAtMs - this.#dueAtMs - (bytes * longestMs(periodMs)) / limit;
    if (grant.waitMs > 0 && latenessMs > MAX_LATENESS_MS) this.#aloneSinceMs = dueAtMs;
    this.#aloneSinceMs ??= dueAtMs;
    this.#dueAtMs = dueAtMs;
    this.#remaining = grant.remaining;
    this.#slicesLeft--;
    return true;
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
