import { windowAt } from "./calendar.ts";
import { Doubt, type Rate, sum } from "./terms.ts";

/** One algorithm of docs/algorithms.md at one instant. It is immutable, and knows nothing of reservations. */
export interface Meter {
  /** Whole permits that are there. It is negative under debt. */
  readonly available: number;
  /** The time until it is full. */
  readonly resetMs: number;
  readonly atMs: number;
  waitMs(cost: number): number;
  /** The meter at a later time. */
  at(atMs: number): Meter;
  take(permits: number): Meter;
  refund(permits: number, takenAtMs: number): Meter;
  /** Carries usage over to another rate of the same algorithm. */
  under(rate: Rate): Meter;
}

export function fullMeter(rate: Rate, atMs: number): Meter {
  if (rate.algorithm === "token-bucket") return new TokenBucket(rate, atMs, 0, []);
  if (rate.algorithm === "fixed-window") return new FixedWindow(rate, atMs, 0, windowAt(rate, atMs)[0]);
  if (rate.algorithm === "smooth") return new Smooth(rate, atMs, 0, mostStored(rate));
  return new SlidingWindow(rate, atMs, []);
}

export function capacityOf(rate: Rate): number {
  if (rate.algorithm !== "smooth") return rate.burst ?? rate.limit;
  return rate.warmupMs ? 0 : Math.floor(mostStored(rate));
}

export function periodMsAt(rate: Rate, atMs: number): number {
  if (rate.algorithm !== "fixed-window") return periodOf(rate);
  const [startMs, endMs] = windowAt(rate, atMs);
  return endMs - startMs;
}

const periodOf = ({ periodMs }: Rate) => periodMs as number;

abstract class Base {
  readonly rate: Rate;
  readonly atMs: number;

  constructor(rate: Rate, atMs: number) {
    this.rate = rate;
    this.atMs = atMs;
  }
}

type Dated = readonly [atMs: number, amount: number];

/** It counts in parts, `periodMs` to a permit, so that each millisecond refills `limit` of them. */
class TokenBucket extends Base implements Meter {
  readonly #missing: number;
  /** What was missing just before each grant since the bucket was last full. */
  readonly #levels: Dated[];

  constructor(rate: Rate, atMs: number, missing: number, levels: Dated[]) {
    super(rate, atMs);
    if (!Number.isSafeInteger(missing)) throw new Doubt("too large to count exactly");
    this.#missing = missing;
    this.#levels = levels;
  }

  get available(): number {
    return capacityOf(this.rate) - Math.ceil(this.#missing / periodOf(this.rate));
  }

  get resetMs(): number {
    return Math.ceil(this.#missing / this.rate.limit);
  }

  waitMs(cost: number): number {
    const spare = (capacityOf(this.rate) - cost) * periodOf(this.rate);
    return spare < 0 ? Infinity : Math.ceil(Math.max(0, this.#missing - spare) / this.rate.limit);
  }

  at(atMs: number): Meter {
    const missing = Math.max(0, this.#missing - (atMs - this.atMs) * this.rate.limit);
    return new TokenBucket(this.rate, atMs, missing, missing === 0 ? [] : this.#levels);
  }

  take(permits: number): Meter {
    const isNoted = this.#levels.at(-1)?.[0] === this.atMs;
    const levels = isNoted ? this.#levels : [...this.#levels, [this.atMs, this.#missing] as const];
    return new TokenBucket(this.rate, this.atMs, this.#missing + permits * periodOf(this.rate), levels);
  }

  /** What comes back is the lowest usage since the grant, up to its cost. */
  refund(permits: number, takenAtMs: number): Meter {
    const parts = permits * periodOf(this.rate);
    const since = this.#levels.filter(([atMs]) => atMs > takenAtMs).map(([, level]) => level);
    const lowest = Math.min(this.#missing, ...since);
    // Beyond 32 low points the closest are merged, which can cost a refund a small part of the highest.
    const errorParts = Math.max(0, ...this.#levels.map(([, level]) => level)) / 4;
    if (this.#levels.length > 32 && since.length > 0 && lowest > 0 && lowest < parts + errorParts)
      throw new Doubt("a refund may fall short");
    const back = Math.min(parts, lowest);
    const levels = this.#levels.map(
      ([atMs, level]): Dated => [atMs, atMs > takenAtMs ? level - back : level],
    );
    return new TokenBucket(this.rate, this.atMs, this.#missing - back, levels);
  }

  under(rate: Rate): Meter {
    const [from, to] = [BigInt(periodOf(this.rate)), BigInt(periodOf(rate))];
    const scaled = (parts: number, rounding: bigint) => Number((BigInt(parts) * to + rounding) / from);
    const levels = this.#levels.map(([atMs, level]): Dated => [atMs, scaled(level, 0n)]);
    return new TokenBucket(rate, this.atMs, scaled(this.#missing, from - 1n), levels);
  }
}

/** Slots count like this too, with `maxHold` for a period. */
export class SlidingWindow extends Base implements Meter {
  readonly grants: Dated[];
  readonly available: number;

  constructor(rate: Rate, atMs: number, grants: Dated[]) {
    super(rate, atMs);
    const counts = ([grantedMs]: Dated) => grantedMs + periodOf(rate) > atMs;
    this.grants = grants[0] && !counts(grants[0]) ? grants.filter(counts) : grants;
    this.available = rate.limit - sum(this.grants, ([, permits]) => permits);
  }

  get resetMs(): number {
    const last = this.grants.at(-1);
    return last ? last[0] + periodOf(this.rate) - this.atMs : 0;
  }

  waitMs(cost: number): number {
    let free = this.available;
    if (free >= cost) return 0;
    for (const [grantedMs, permits] of this.grants) {
      free += permits;
      if (free >= cost) return grantedMs + periodOf(this.rate) - this.atMs;
    }
    return Infinity;
  }

  at(atMs: number): Meter {
    return new SlidingWindow(this.rate, atMs, this.grants);
  }

  take(permits: number): Meter {
    return new SlidingWindow(this.rate, this.atMs, plus(this.grants, this.atMs, permits));
  }

  refund(permits: number, takenAtMs: number): Meter {
    return new SlidingWindow(this.rate, this.atMs, plus(this.grants, takenAtMs, -permits));
  }

  under(rate: Rate): Meter {
    return new SlidingWindow(rate, this.atMs, this.grants);
  }
}

/** A list in time order, with `amount` more at `atMs`. An entry that falls to nothing goes. */
export function plus(list: readonly Dated[], atMs: number, amount: number): Dated[] {
  const index = list.findLastIndex(([otherMs]) => otherMs < atMs) + 1;
  const before = list[index]?.[0] === atMs ? (list[index] as Dated)[1] : 0;
  const entries: Dated[] = before + amount > 0 ? [[atMs, before + amount]] : [];
  return list.toSpliced(index, before > 0 ? 1 : 0, ...entries);
}

export const amountAt = (list: readonly Dated[], atMs: number) =>
  list.find(([otherMs]) => otherMs === atMs)?.[1] ?? 0;

export class FixedWindow extends Base implements Meter {
  readonly #used: number;
  /** The grants from this time on are in the count. */
  readonly sinceMs: number;

  constructor(rate: Rate, atMs: number, used: number, sinceMs: number) {
    super(rate, atMs);
    this.#used = used;
    this.sinceMs = sinceMs;
  }

  get endMs(): number {
    return windowAt(this.rate, this.atMs)[1];
  }

  get #leftMs(): number {
    return this.endMs - this.atMs;
  }

  get available(): number {
    return this.rate.limit - this.#used;
  }

  get resetMs(): number {
    return this.#used > 0 ? this.#leftMs : 0;
  }

  waitMs(cost: number): number {
    if (cost > this.rate.limit) return Infinity;
    return cost <= this.available ? 0 : this.#leftMs;
  }

  at(atMs: number): Meter {
    if (atMs - this.atMs >= this.#leftMs) return fullMeter(this.rate, atMs);
    return new FixedWindow(this.rate, atMs, this.#used, this.sinceMs);
  }

  take(permits: number): Meter {
    return new FixedWindow(this.rate, this.atMs, Math.max(0, this.#used + permits), this.sinceMs);
  }

  refund(permits: number, takenAtMs: number): Meter {
    return takenAtMs >= this.sinceMs ? this.take(-permits) : this;
  }

  under(rate: Rate): Meter {
    return new FixedWindow(rate, this.atMs, this.#used, this.sinceMs);
  }
}

const intervalMsOf = (rate: Rate) => periodOf(rate) / rate.limit;
/** Under warm-up, stored permits beyond these are dearer than fresh ones. */
const thresholdOf = (rate: Rate) => (rate.warmupMs ?? 0) / 2 / intervalMsOf(rate);

function mostStored(rate: Rate): number {
  const { maxBurstMs = 0, warmupMs = 0, coldFactor = 3 } = rate;
  if (warmupMs === 0) return maxBurstMs / intervalMsOf(rate);
  return thresholdOf(rate) + (2 * warmupMs) / (intervalMsOf(rate) * (1 + coldFactor));
}

/** Floats differ by less than this where the true values are equal. */
const TIE_MS = 1e-6;
const wholeMs = (durationMs: number) => Math.max(0, Math.ceil(durationMs - TIE_MS));

/** Guava's limiter: a debt in time, and permits that rest has stored. */
export class Smooth extends Base implements Meter {
  readonly #debtMs: number;
  readonly #stored: number;
  /** The meter before the grants of the last millisecond that had any, and their permits. */
  readonly #last: [Smooth, number] | undefined;

  constructor(rate: Rate, atMs: number, debtMs: number, stored: number, last?: [Smooth, number]) {
    super(rate, atMs);
    // At such sizes a float's error passes `TIE_MS`.
    if (debtMs > 2 ** 27) throw new Doubt("too long a debt to count exactly");
    this.#debtMs = debtMs;
    this.#stored = stored;
    this.#last = last;
  }

  get #restPerPermitMs(): number {
    return this.rate.warmupMs ? this.rate.warmupMs / mostStored(this.rate) : intervalMsOf(this.rate);
  }

  get available(): number {
    const free = this.rate.warmupMs || this.#debtMs > TIE_MS ? 0 : this.#stored;
    return Math.floor(free + (TIE_MS - this.#debtMs) / intervalMsOf(this.rate)) + 1;
  }

  get resetMs(): number {
    return wholeMs(this.#debtMs + (mostStored(this.rate) - this.#stored) * this.#restPerPermitMs);
  }

  waitMs(): number {
    return wholeMs(this.#debtMs);
  }

  at(atMs: number): Smooth {
    return this.#rested(atMs - this.atMs, atMs, this.#last);
  }

  take(permits: number): Smooth {
    const { warmupMs, coldFactor = 3 } = this.rate;
    const intervalMs = intervalMsOf(this.rate);
    const left = Math.max(0, this.#stored - permits);
    // The surcharge of warm-up is the area under a line that rises from the threshold to the top of the store.
    const threshold = thresholdOf(this.rate);
    const surchargeMs = (stored: number) =>
      ((coldFactor - 1) * intervalMs * Math.max(0, stored - threshold) ** 2) /
      (2 * (mostStored(this.rate) - threshold));
    const priceMs = warmupMs
      ? permits * intervalMs + surchargeMs(this.#stored) - surchargeMs(left)
      : Math.max(0, permits - this.#stored) * intervalMs;
    const [before, earlier] =
      this.#last?.[0].atMs === this.atMs
        ? this.#last
        : [new Smooth(this.rate, this.atMs, this.#debtMs, this.#stored), 0];
    return new Smooth(this.rate, this.atMs, this.#debtMs + priceMs, left, [before, earlier + permits]);
  }

  /** What comes back is what time has not paid for. */
  refund(permits: number, takenAtMs: number): Meter {
    const [before, taken = 0] = this.#last ?? [];
    if (before?.atMs === takenAtMs) return before.take(Math.max(0, taken - permits)).at(this.atMs);
    const unpaidMs = permits * intervalMsOf(this.rate) - (this.atMs - takenAtMs);
    return this.rate.warmupMs || unpaidMs <= 0 ? this : this.#rested(unpaidMs, this.atMs);
  }

  /** Debt stays as time, and the store stays as full as it was. */
  under(rate: Rate): Smooth {
    const most = mostStored(this.rate);
    const fullness = most > 0 ? this.#stored / most : Number(this.waitMs() === 0);
    return new Smooth(rate, this.atMs, this.#debtMs, fullness * mostStored(rate));
  }

  /** The meter as of an earlier time, with the time between as debt. */
  owedFrom(atMs: number): Meter {
    return new Smooth(this.rate, atMs, this.#debtMs + (this.atMs - atMs), this.#stored);
  }

  #rested(forMs: number, atMs: number, last?: [Smooth, number]): Smooth {
    const spareMs = Math.max(0, forMs - this.#debtMs);
    const stored = Math.min(mostStored(this.rate), this.#stored + spareMs / this.#restPerPermitMs);
    return new Smooth(this.rate, atMs, Math.max(0, this.#debtMs - forMs), stored, last);
  }
}
