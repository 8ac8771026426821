import type { GrantLog } from "./grant-log.ts";
import type { Misfit, PartialRate, Rate } from "./rate.ts";

/** What an algorithm remembers, as of one instant. Meters are immutable, and are stored with their own field names. */
export interface Meter {
  readonly atMs: number;
  /** This is the only part that may be large, so storage keeps it in pages. */
  readonly log?: GrantLog;
}

/**
 * One way of counting permits. Every method is pure, and speaks of the meter's own instant.
 *
 * An algorithm knows nothing of reservations, or of clocks that step back: count.ts adds both, for all of them.
 */
export interface Algorithm<R extends Rate = Rate, M extends Meter = Meter> {
  /**
   * Whether permits come back between one millisecond and the next. Waits are rounded up, so such an
   * algorithm takes a reservation in the millisecond before it is due, or rounding would slow a long queue.
   */
  readonly continuous: boolean;
  /** Whether a check of any size is granted. Otherwise one above the capacity never is. */
  readonly grantsAnyCost: boolean;
  /** The fields of a partial rate that only this algorithm has, each with the name that users know it by. */
  readonly ownFields: Partial<Record<keyof PartialRate, string>>;

  /** Fills in its own fields. `replaced` is the rate that `partial` takes the place of, if it has this algorithm. */
  complete(partial: PartialRate & Pick<R, "periodMs" | "scope">, replaced: R | undefined): R | Misfit;
  /** The length of the period at a given time. An algorithm has this if its periods differ, as months do. */
  periodMsAt?(rate: R, atMs: number): number;
  /**
   * A lease may hold no more than an isolate would use in this time. A window has this, as it cannot make up later
   * for permits that lay unused.
   */
  leaseSpanMs?(rate: R, atMs: number): number;
  /** Whether a meter under either rate remembers all that the other needs. Without this, equal periods do. */
  countsAlike?(a: R, b: R): boolean;
  /** One shard's part of a rate. Without this, `split` is applied to the limit. */
  share?(rate: R, shards: number, split: (permits: number) => number): R;

  /** The permits that a long rest saves up. */
  capacity(rate: R): number;
  /** The meter of a key that has long been idle. */
  fresh(rate: R, atMs: number): M;
  /** Refills up to `atMs`, which is later than the meter's own time. */
  advance(meter: M, rate: R, atMs: number): M;

  /** Whole milliseconds until `cost` can be taken: 0 for now, `Infinity` for never. */
  waitMs(meter: M, rate: R, cost: number): number;
  /** Whole permits that could be taken one by one now. It is negative under debt. */
  available(meter: M, rate: R): number;
  /** Whole milliseconds until the meter is as good as fresh. */
  resetMs(meter: M, rate: R): number;

  /** A cheap guess at `resetMs` from the permits in use alone. An algorithm has this if it can lend permits. */
  guessResetMs?(inUse: number, rate: R, atMs: number): number;

  /** Takes permits whether or not they are there. */
  take(meter: M, rate: R, permits: number): M;
  /** Gives back permits taken at `takenAtMs`, and never leaves more than had they not been taken at all. */
  refund(meter: M, rate: R, permits: number, takenAtMs: number, hasRateChanged: boolean): M;
  /** Carries what is in use over to another rate. */
  convert(meter: M, from: R, to: R): M;
  /**
   * Restates a future meter as of the earlier `atMs`. An algorithm has this if a grant is priced by the rate
   * that it was made under: a change of rate then makes every grant final.
   */
  bringForward?(meter: M, atMs: number): M;
}
