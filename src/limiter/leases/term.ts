import { isSameRate, type Rate } from "../../algorithms/rate.ts";
import type { LeaseState, Renewal } from "../../engine/protocol.ts";

/** Fewer checks than this within a term would not repay the call that hands the permits in. */
const MIN_CHECKS = 3;
/** A visitor who reads a page for up to this long is still expected to ask for another. */
const MEMORY_MS = 60_000;
/** A burst's first few checks understate it. So while they are under a second old, there is room for ten more. */
const BURST_MS = 1000;
const SPARE_CHECKS = 10;

/** The checks of one term, from the first to the last. */
const NO_CHECKS = { startMs: -Infinity, lastMs: 0, checks: 0, permits: 0 };

/** The permits that an object lends this isolate for a term, and how many to ask for. Each renewal replaces the last. */
export class Term {
  /** The latest renewal, for as long as the object may have permits set aside that are to be handed in. */
  renewal: Renewal | undefined;
  endsAtMs = 0;
  readonly #termMs: number;
  /** What was asked of the bucket in the present term, and in the last that had any checks. */
  #present = NO_CHECKS;
  #last = NO_CHECKS;
  #serial = 0;
  #startsAtMs = 0;
  #renewsAtMs = Infinity;
  #rate: Rate | undefined;
  #used = 0;
  /** `#used` may rise to this. */
  #maxUsed = 0;
  /** If the object lent less than was wanted, asking again is no use until only this much is left. */
  #reserve = Infinity;
  #isVoid = false;

  constructor(termMs: number) {
    this.#termMs = termMs;
  }

  noteCheck(cost: number, nowMs: number): void {
    const ageMs = nowMs - this.#present.startMs;
    if (ageMs >= this.#termMs) {
      this.#last = ageMs < this.#termMs + MEMORY_MS ? this.#present : NO_CHECKS;
      this.#present = { ...NO_CHECKS, startMs: nowMs };
    }
    this.#present.lastMs = nowMs;
    this.#present.checks++;
    this.#present.permits += cost;
  }

  /** The permits that are worth asking for: twice what a term takes, so that half are left at the renewal. */
  get wanted(): number {
    const { startMs, lastMs, checks, permits } = this.#busier;
    const spare = lastMs - startMs < BURST_MS ? Math.ceil((SPARE_CHECKS * permits) / checks) : 0;
    return checks < MIN_CHECKS ? 0 : 2 * permits + spare;
  }

  held(nowMs: number): number {
    return nowMs < this.endsAtMs && nowMs >= this.#startsAtMs ? Math.max(0, this.#maxUsed - this.#used) : 0;
  }

  use(permits: number): void {
    this.#used += permits;
  }

  /**
   * It is renewed while enough permits and time are left to last until the answer. If the overdraft can bridge half a
   * term, it is left to run out, as the need may never come.
   */
  isDueForRenewal(overdraft: number, nowMs: number): boolean {
    const [held, wanted] = [this.held(nowMs), this.wanted];
    const isRunningOut = held < Math.min(wanted / 2, this.#reserve) || nowMs >= this.#renewsAtMs;
    return held > 0 && isRunningOut && wanted / 4 > overdraft;
  }

  /** Asks for `wanted` permits, or hands all in if that is 0. From here on no more are granted than it says it keeps. */
  renew(nowMs: number, wanted = this.wanted): Renewal {
    const { startMs, lastMs, checks, permits } = this.#busier;
    const keep = Math.min(wanted, this.held(nowMs));
    // Permits for fewer than three checks would save too little for what they keep from others.
    const least = Math.ceil((MIN_CHECKS * permits) / checks);
    const spanMs = 2 * Math.max(BURST_MS, lastMs - startMs);
    this.#maxUsed = this.#used + keep;
    this.#isVoid = false;
    this.renewal = {
      serial: ++this.#serial,
      used: this.#used,
      keep,
      wanted,
      least,
      spanMs,
      termMs: this.#termMs,
    };
    return this.renewal;
  }

  /** Takes the answer to a renewal. The term counts from before it was sent, so it ends here before it does there. */
  receive(renewal: Renewal, { lent, rate }: LeaseState, sentAtMs: number): void {
    if (renewal !== this.renewal) return;
    if (!lent && renewal.keep === 0) this.renewal = undefined;
    this.#renewsAtMs = Infinity;
    this.#reserve = 0;
    if (!lent || this.#isVoid) return;
    const usedMeanwhile = this.#used - renewal.used;
    const reserve = Math.min(lent.permits / 2, lent.permits / 4 + usedMeanwhile);
    this.#reserve = lent.permits < renewal.wanted ? reserve : Infinity;
    this.#maxUsed = renewal.used + lent.permits;
    this.#rate = rate;
    this.#startsAtMs = sentAtMs;
    this.endsAtMs = sentAtMs + lent.termMs;
    // A shorter term ends with its fixed window, and renewing would not lengthen it.
    if (lent.termMs === renewal.termMs) this.#renewsAtMs = sentAtMs + lent.termMs / 2;
  }

  isUnder(rate: Rate): boolean {
    return !this.#rate || isSameRate(this.#rate, rate);
  }

  /** Grants no more of these permits, nor of any that are on their way. */
  end(): void {
    this.endsAtMs = 0;
    this.#rate = undefined;
    this.#isVoid = true;
  }

  get #busier() {
    return this.#last.permits > this.#present.permits ? this.#last : this.#present;
  }
}
