import { amountAt, fullMeter, type Meter, plus, Smooth } from "./meters.ts";
import { type Rate, sum } from "./terms.ts";

const MAX_TAKEOVERS = 8;

type Places = readonly (readonly [dueAtMs: number, permits: number])[];

/** Permits that were booked, and when they count. */
export interface Booking {
  permits: number;
  dueAtMs: number;
  takenAtMs: number;
  rateChanges: number;
  /** The stretch of a count's life in which they were booked. */
  origin: symbol;
}

/** A meter with its reservations, by the Waiting section of docs/algorithms.md. It is immutable. */
export class Count {
  readonly rate: Rate;
  readonly meter: Meter;
  readonly queue: Places;
  /** Places that waiters have left, which every plan takes to be filled. */
  readonly vacancies: Places;
  /** Nobody may overtake those who are due by this time. What is due later is only set aside. */
  readonly awaitedUntilMs: number;
  readonly rateChanges: number;
  /** The stretches whose grants it has just as they were made. A new one begins when it changes rate or is copied. */
  readonly origins: readonly symbol[];
  /** The permits that it took over from other counts in one piece, newest first. */
  readonly takeovers: readonly Booking[];

  constructor(parts: Pick<Count, "rate" | "meter"> & Partial<Count>) {
    this.rate = parts.rate;
    this.meter = parts.meter;
    this.queue = parts.queue ?? [];
    this.vacancies = parts.vacancies ?? [];
    this.awaitedUntilMs = parts.awaitedUntilMs ?? 0;
    this.rateChanges = parts.rateChanges ?? 0;
    this.origins = parts.origins ?? [Symbol()];
    this.takeovers = parts.takeovers ?? [];
  }

  static full(rate: Rate, atMs: number): Count {
    return new Count({ rate, meter: fullMeter(rate, atMs) });
  }

  get atMs(): number {
    return this.meter.atMs;
  }

  get remaining(): number {
    return this.#awaitedMs > this.atMs ? 0 : Math.max(0, this.meter.available - total(this.queue));
  }

  get used(): number {
    return Math.max(0, fullMeter(this.rate, this.atMs).available - this.meter.available) + total(this.queue);
  }

  get resetMs(): number {
    const last = this.#playedThrough(Infinity);
    return Math.max(this.#lastDueMs, last.atMs + last.resetMs) - this.atMs;
  }

  at(atMs: number): Count {
    if (atMs <= this.atMs) return this;
    const isLater = ([dueAtMs]: Places[number]) => dueAtMs > atMs;
    return this.#with({
      meter: later(this.#playedThrough(atMs, this.queue), atMs),
      queue: this.queue.filter(isLater),
      vacancies: this.vacancies.filter(isLater),
    });
  }

  waitMs(cost: number): number {
    const last = this.#playedThrough(Infinity);
    const behindAllMs = Math.max(this.#lastDueMs, last.atMs + last.waitMs(cost));
    if (behindAllMs > this.#lastDueMs || this.#awaitedMs === this.#lastDueMs) return behindAllMs - this.atMs;
    // What is spare beside the permits that are set aside only grows with time, so a search by halves finds the first.
    let [earliestMs, latestMs] = [Math.max(this.atMs, this.#awaitedMs), behindAllMs];
    if (this.spareAt(earliestMs) >= cost) return earliestMs - this.atMs;
    while (latestMs - earliestMs > 1) {
      const middleMs = Math.floor((earliestMs + latestMs) / 2);
      if (this.spareAt(middleMs) >= cost) latestMs = middleMs;
      else earliestMs = middleMs;
    }
    return latestMs - this.atMs;
  }

  /** The time until the first vacancy that is at least `leastMs` away and holds `cost`. */
  vacancyInMs(cost: number, leastMs = 0): number {
    const fits = ([dueAtMs, permits]: Places[number]) => dueAtMs - this.atMs >= leastMs && permits >= cost;
    return ((cost > 0 ? this.vacancies.find(fits)?.[0] : undefined) ?? Infinity) - this.atMs;
  }

  spareAt(atMs: number): number {
    const setAside = total(this.queue.filter(([dueAtMs]) => dueAtMs > atMs));
    return later(this.#playedThrough(atMs), atMs).available - setAside;
  }

  /** Whether `cost` can be used at exactly `atMs`, and still leave every later place its permits. */
  fitsAt(cost: number, atMs: number): boolean {
    const before = this.#playedThrough(atMs);
    if (later(before, atMs).waitMs(cost) > 0) return false;
    let meter = this.#takeDue(before, atMs, cost);
    return this.#places.every(([dueAtMs, permits]) => {
      if (dueAtMs <= atMs) return true;
      const isThere = later(meter, dueAtMs).available >= permits;
      meter = this.#takeDue(meter, dueAtMs, permits);
      return isThere;
    });
  }

  /** Takes permits now, even into debt. The vacancies may have counted on them. */
  take(permits: number): Count {
    return permits === 0 ? this : this.#with({ meter: this.meter.take(permits), vacancies: [] });
  }

  /** `readyAtMs` is when this count has the permits, which is before they are due if the caller waits for another. */
  book(permits: number, readyAtMs: number, dueAtMs: number): [Count, Booking] {
    const { atMs, rateChanges } = this;
    const origin = this.origins.at(-1) as symbol;
    if (dueAtMs <= atMs || permits === 0)
      return [this.take(permits), { permits, dueAtMs: atMs, takenAtMs: atMs, rateChanges, origin }];
    const queue = plus(this.queue, dueAtMs, permits);
    const vacant = amountAt(this.vacancies, dueAtMs);
    const change =
      vacant >= permits
        ? { vacancies: plus(this.vacancies, dueAtMs, this.#isSmooth ? -vacant : -permits) }
        : { awaitedUntilMs: Math.max(this.#awaitedMs, readyAtMs) };
    return [
      this.#with({ queue, ...change }),
      { permits, dueAtMs, takenAtMs: this.#takenAtMs(dueAtMs), rateChanges, origin },
    ];
  }

  refund({ permits, dueAtMs, takenAtMs, rateChanges }: Booking): Count {
    const isSameRate = rateChanges === this.rateChanges;
    if (this.#isSmooth && !isSameRate) return this;
    if (dueAtMs <= this.atMs) return this.#with({ meter: this.meter.refund(permits, takenAtMs) });

    const left = this.#with({ queue: plus(this.queue, dueAtMs, -permits) });
    const freed = total(this.queue) - total(left.queue);
    const isShared = this.#isSmooth && amountAt(left.queue, dueAtMs) > 0;
    const isVacancy = isSameRate && !isShared && dueAtMs <= this.awaitedUntilMs && dueAtMs < left.#lastDueMs;
    return freed > 0 && isVacancy
      ? left.#with({ vacancies: plus(this.vacancies, dueAtMs, freed) })
      : left.#trimmed;
  }

  holds({ origin }: Booking): boolean {
    return this.origins.includes(origin);
  }

  takeOver(permits: number): Count {
    if (permits === 0) return this;
    const [count, booking] = this.book(permits, this.atMs, this.atMs);
    return count.#with({ takeovers: [booking, ...this.takeovers].slice(0, MAX_TAKEOVERS) });
  }

  /** Refunds a grant of its own, or else as much of what it has taken over. */
  refundAny(grant: Booking): Count {
    if (this.holds(grant)) return this.refund(grant);
    let [count, owed] = [this as Count, grant.permits];
    const takeovers = this.takeovers.map((takeover) => {
      const permits = Math.min(owed, takeover.permits);
      if (permits > 0) count = count.refund({ ...takeover, permits });
      owed -= permits;
      return { ...takeover, permits: takeover.permits - permits };
    });
    return count.#with({ takeovers });
  }

  get copy(): Count {
    return this.#with({ origins: [...this.origins, Symbol()] });
  }

  get withoutQueue(): Count {
    return this.#with({ queue: [], vacancies: [] });
  }

  get withoutSetAside(): Count {
    return this.#with({ queue: this.queue.filter(([dueAtMs]) => dueAtMs <= this.awaitedUntilMs) }).#trimmed;
  }

  /** Reservations keep their times. Under smooth they have their price too, so they become debt. */
  under(rate: Rate): Count {
    const changed = {
      rate,
      vacancies: [],
      rateChanges: this.rateChanges + 1,
      origins: [...this.origins, Symbol()],
    };
    const last = this.#playedThrough(Infinity, this.queue);
    if (!(last instanceof Smooth) || this.queue.length === 0)
      return this.#with({ ...changed, meter: this.meter.under(rate) });
    const settled = last.waitMs() > 0 ? last : last.at(this.#lastDueMs);
    return this.#with({ ...changed, meter: settled.under(rate).owedFrom(this.atMs), queue: [] });
  }

  #with(changes: Partial<Count>): Count {
    return new Count({ ...this, ...changes });
  }

  /** A place behind the last reservation needs no vacancy. */
  get #trimmed(): Count {
    return this.#with({ vacancies: this.vacancies.filter(([dueAtMs]) => dueAtMs < this.#lastDueMs) });
  }

  get #isSmooth(): boolean {
    return this.rate.algorithm === "smooth";
  }

  get #lastDueMs(): number {
    return this.queue.at(-1)?.[0] ?? -Infinity;
  }

  get #awaitedMs(): number {
    return Math.min(this.awaitedUntilMs, this.#lastDueMs);
  }

  get #places(): Places {
    if (this.vacancies.length === 0 || this.queue.length === 0) return this.queue;
    return [...this.queue, ...this.vacancies].sort(([a], [b]) => a - b);
  }

  /** Waits are rounded up, so where permits come back all the time they were there within the millisecond before. */
  #takenAtMs(dueAtMs: number): number {
    return this.#isSmooth || this.rate.algorithm === "token-bucket" ? dueAtMs - 1 : dueAtMs;
  }

  #takeDue(meter: Meter, dueAtMs: number, permits: number): Meter {
    return later(meter, this.#takenAtMs(dueAtMs)).take(permits);
  }

  #playedThrough(throughMs: number, places = this.#places): Meter {
    return places.reduce(
      (meter, [dueAtMs, permits]) => (dueAtMs > throughMs ? meter : this.#takeDue(meter, dueAtMs, permits)),
      this.meter,
    );
  }
}

const total = (places: Places) => sum(places, ([, permits]) => permits);
const later = (meter: Meter, atMs: number) => (atMs > meter.atMs ? meter.at(atMs) : meter);
