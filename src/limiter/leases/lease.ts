import { isSameRate, type Rate } from "../../algorithms/rate.ts";
import type { LeaseState, Renewal } from "../../engine/protocol.ts";

/** The permits of one bucket that this isolate holds. Each renewal replaces the lease before it. */
export class Lease {
  /** The latest renewal's. */
  serial = 0;
  /** Whether the object may have permits set aside, which are to be handed in. */
  isOut = false;
  endsAtMs = 0;
  #startsAtMs = 0;
  #rate: Rate | undefined;
  #used = 0;
  /** `#used` may rise to this. */
  #maxUsed = 0;
  #renewsAtMs = Infinity;
  /** If the object lent less than was wanted, asking again is no use until only this much is left. */
  #reserve = Infinity;
  #voidThroughSerial = 0;

  held(nowMs: number): number {
    return nowMs < this.endsAtMs && nowMs >= this.#startsAtMs ? Math.max(0, this.#maxUsed - this.#used) : 0;
  }

  isUnder(rate: Rate): boolean {
    return !this.#rate || isSameRate(this.#rate, rate);
  }

  use(permits: number): void {
    this.#used += permits;
  }

  /** It is renewed while enough of its permits and of its term are left to last until the answer. */
  isDueForRenewal(wanted: number, nowMs: number): boolean {
    const held = this.held(nowMs);
    return held > 0 && (held < Math.min(wanted / 2, this.#reserve) || nowMs >= this.#renewsAtMs);
  }

  /** From here on the isolate grants no more than it says that it keeps. */
  renew(request: Omit<Renewal, "serial" | "used">): Renewal {
    this.#maxUsed = this.#used + request.keep;
    this.isOut ||= request.wanted > 0;
    return { ...request, serial: ++this.serial, used: this.#used };
  }

  /** Takes the answer to a renewal. The term counts from before it was sent, so it ends here before it does there. */
  receive(renewal: Renewal, { lent, rate }: LeaseState, sentAtMs: number): void {
    if (renewal.serial !== this.serial || renewal.serial <= this.#voidThroughSerial) return;
    this.isOut = lent !== undefined || renewal.keep > 0;
    this.#renewsAtMs = Infinity;
    this.#reserve = 0;
    if (!lent) return;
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

  /** Grants no more from this lease, nor from one that is on its way. */
  end(): void {
    this.endsAtMs = 0;
    this.#rate = undefined;
    this.#voidThroughSerial = this.serial;
  }
}
