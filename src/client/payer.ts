import type { Clock } from "../clock.ts";
import { type Pace, type SliceGrant, Slices } from "./slices.ts";

/** Where a stream gets its permits, one for each byte. */
export interface Pacer {
  rate(): Promise<Pace>;
  /** Resolves once the permits are due, or with nothing if the rate now in force never grants so many at once. */
  acquire(bytes: number, signal: AbortSignal): Promise<SliceGrant | undefined>;
}

/** The rate is read again after so many slices. Under a raised rate, the old size would mean a flood of calls. */
const SLICES_PER_READING = 20;

/** Pays for one stream, slice by slice. */
export class Payer {
  readonly #pacer: Pacer;
  readonly #clock: Clock;
  readonly #slices = new Slices();
  #pace: Pace | undefined;
  #slicesLeft = SLICES_PER_READING;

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
    return this.#slices.nextBytes(this.#pace, this.#clock.now());
  }

  /** Resolves once the bytes may pass. If it says no, the rate has shrunk, and the slice must be sized again. */
  async pay(bytes: number, signal: AbortSignal): Promise<boolean> {
    const askedAtMs = this.#clock.now();
    const grant = await this.#pacer.acquire(bytes, signal);
    if (grant) this.#slices.noteGrant(this.#pace as Pace, bytes, askedAtMs, grant);
    else this.#slices.startOver();
    this.#slicesLeft = grant ? this.#slicesLeft - 1 : 0;
    return grant !== undefined;
  }
}
