/** Fewer checks than this within a term would not repay the call that hands a lease in. */
const MIN_CHECKS = 3;
/** A visitor who reads a page for up to this long is still expected to ask for another. */
const MEMORY_MS = 60_000;
/** The first few checks of a burst understate it, so a lease has room for this many more. */
const SPARE_CHECKS = 10;

interface Span {
  startMs: number;
  checks: number;
  permits: number;
}

const NOTHING: Span = { startMs: -Infinity, checks: 0, permits: 0 };

/** How much one isolate has lately asked of one bucket: in the present term, and in the last that had any checks. */
export class Demand {
  readonly #termMs: number;
  #present = NOTHING;
  #last = NOTHING;

  /** With a term of 0 no two checks fall in one term, so no lease is ever wanted. */
  constructor(termMs: number) {
    this.#termMs = termMs;
  }

  note(cost: number, nowMs: number): void {
    const ageMs = nowMs - this.#present.startMs;
    if (ageMs >= this.#termMs) {
      this.#last = ageMs < this.#termMs + MEMORY_MS ? this.#present : NOTHING;
      this.#present = { startMs: nowMs, checks: 0, permits: 0 };
    }
    this.#present.checks++;
    this.#present.permits += cost;
  }

  /** The size of lease that is worth asking for: twice a term's demand, so that half is left when it is renewed. */
  get wanted(): number {
    const { checks, permits } = this.#busier;
    return checks < MIN_CHECKS ? 0 : Math.ceil(2 * permits + (SPARE_CHECKS * permits) / checks);
  }

  /** A lease that covers fewer than two checks saves no call. */
  get least(): number {
    const { checks, permits } = this.#busier;
    return Math.ceil((2 * permits) / Math.max(1, checks));
  }

  get #busier(): Span {
    return this.#last.permits > this.#present.permits ? this.#last : this.#present;
  }
}
