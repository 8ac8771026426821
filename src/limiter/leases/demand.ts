/** Fewer checks than this within a term would not repay the call that hands a lease in. */
const MIN_CHECKS = 3;
/** A visitor who reads a page for up to this long is still expected to ask for another. */
const MEMORY_MS = 60_000;
/** A burst's first few checks understate it. So while they are under a second old, a lease has room for ten more. */
const BURST_MS = 1000;
const SPARE_CHECKS = 10;

interface Span {
  startMs: number;
  lastMs: number;
  checks: number;
  permits: number;
}

const NOTHING: Span = { startMs: -Infinity, lastMs: 0, checks: 0, permits: 0 };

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
      this.#present = { startMs: nowMs, lastMs: nowMs, checks: 0, permits: 0 };
    }
    this.#present.lastMs = nowMs;
    this.#present.checks++;
    this.#present.permits += cost;
  }

  /** The size of lease that is worth asking for: twice a term's demand, so that half is left when it is renewed. */
  get wanted(): number {
    const { startMs, lastMs, checks, permits } = this.#busier;
    const spare = lastMs - startMs < BURST_MS ? Math.ceil((SPARE_CHECKS * permits) / checks) : 0;
    return checks < MIN_CHECKS ? 0 : 2 * permits + spare;
  }

  /** How long `wanted` would last at the pace of those checks. */
  get spanMs(): number {
    const { startMs, lastMs } = this.#busier;
    return 2 * Math.max(BURST_MS, lastMs - startMs);
  }

  /** A lease that covers fewer than three checks saves too little for what it keeps from others. */
  get least(): number {
    const { checks, permits } = this.#busier;
    return Math.ceil((MIN_CHECKS * permits) / Math.max(1, checks));
  }

  get #busier(): Span {
    return this.#last.permits > this.#present.permits ? this.#last : this.#present;
  }
}
