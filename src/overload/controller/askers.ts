import { groupBy } from "../../group-by.ts";
import { placeOf, rankAt } from "../places.ts";
import type { Demand } from "../protocol.ts";
import { quantileOf, Recent, sumOf } from "./recent.ts";

const RATES_WINDOW = { minMs: 1500, minSize: 40, maxMs: 20_000, maxSize: 5000 };
const VISITORS_WINDOW = { minMs: 5000, minSize: 200, maxMs: 120_000, maxSize: 5000 };
/** A heavy visitor asks this many times as much as an ordinary one, and is in this many samples, so it is no chance. */
const [HEAVY_FACTOR, HEAVY_SAMPLES] = [6, 6];
/** An office is many regulars at one address. Each further pass adds this much to the factor, up to so many passes. */
const [FACTOR_OF_PASS, MAX_PASSES] = [2, 30];
/** A page may make many calls at once. So much work, heard of within so long, is not held against its visitor. */
const BURST = { work: 25, withinMs: 600 };
const MAX_HEAVY = 500;
/** A storm has begun about this long before it shows. */
const LEAD_MS = 3000;

interface Asked {
  place: number;
  visitor: number;
  work: number;
  atMs: number;
}

/** Who is asking, as the isolates have sampled it. */
export class Askers {
  readonly #forRates: Recent<Asked>;
  readonly #forVisitors: Recent<Asked>;

  constructor(nowMs: number) {
    this.#forRates = new Recent(RATES_WINDOW, nowMs);
    this.#forVisitors = new Recent(VISITORS_WINDOW, nowMs);
  }

  hear(demand: Demand[], nowMs: number): void {
    const asked = demand.flatMap(({ work, samples }) =>
      samples.map(([place, visitor]) => ({ place, visitor, atMs: nowMs, work: work / samples.length })),
    );
    this.#forRates.add(asked, nowMs);
    this.#forVisitors.add(asked, nowMs);
  }

  /** The visitors who have asked far more than the others since about `sinceMs`. */
  heavy(before: number[], sinceMs: number, nowMs: number): number[] {
    const lately = this.#forVisitors.read(nowMs).items.filter(({ atMs }) => atMs >= sinceMs - LEAD_MS);
    // A regular's place is the date of their pass, so it tells them apart. Only passes from before the storm count.
    const isPass = (place: number) =>
      place > placeOf("regular", 2 ** 32) && place < placeOf("regular", sinceMs - 2 * LEAD_MS);
    const visitors = Array.from(
      groupBy(lately, ({ visitor }) => visitor),
      ([visitor, asked]) => ({
        visitor,
        asked,
        work: sumOf(asked, ({ work }) => work),
        passes: new Set(asked.map(({ place }) => place).filter(isPass)).size,
        isRegular: asked.some(({ place }) => rankAt(place) === "regular"),
      }),
    );
    // Regulars set the measure. Beside a crawler's addresses, which ask once each, every reader would be heavy.
    const wasHeavy = new Set(before);
    const regulars = visitors.filter(({ visitor, isRegular }) => isRegular && !wasHeavy.has(visitor));
    const ordinary =
      quantileOf(
        (regulars.length > 0 ? regulars : visitors).map(({ work }) => work),
        1 / 3,
      ) ?? 0;
    const stillAsking = new Set(this.#forRates.read(nowMs).items.map(({ visitor }) => visitor));
    return visitors
      .filter(({ visitor, asked, work, passes }) => {
        const factor = HEAVY_FACTOR + FACTOR_OF_PASS * Math.max(0, Math.min(MAX_PASSES, passes) - 1);
        return (
          stillAsking.has(visitor) &&
          asked.length >= HEAVY_SAMPLES &&
          work - burstIn(asked) >= factor * ordinary
        );
      })
      .sort((a, b) => b.work - a.work)
      .slice(0, MAX_HEAVY)
      .map(({ visitor }) => visitor);
  }

  /** A visitor who has just been found heavy was sampled at its earlier place, and is moved to the back. */
  line(heavy: number[], nowMs: number): Line {
    const { items, spanS } = this.#forRates.read(nowMs);
    const isHeavy = new Set(heavy);
    const asked = items.map(({ place, visitor, work }, at) => {
      const isMoved = isHeavy.has(visitor) && rankAt(place) !== "first";
      return { place: isMoved ? placeOf("last", (at / items.length) * 2 ** 32) : place, rate: work / spanS };
    });
    return new Line(asked.sort((a, b) => a.place - b.place));
  }
}

/** If most of what a visitor asked came in one burst, the sample in the middle is part of it. */
function burstIn(asked: Asked[]): number {
  const middleMs = asked[asked.length >> 1]?.atMs ?? 0;
  const near = asked.filter(({ atMs }) => Math.abs(atMs - middleMs) <= BURST.withinMs);
  return Math.min(
    BURST.work,
    sumOf(near, ({ work }) => work),
  );
}

/** The work that is asked for each second, in the order of its places. */
export class Line {
  readonly #asked: { place: number; rate: number }[];

  constructor(asked: { place: number; rate: number }[]) {
    this.#asked = asked;
  }

  rateBefore(cutoff: number): number {
    return sumOf(this.#asked, ({ place, rate }) => (place < cutoff ? rate : 0));
  }

  /** The cutoff that lets about this rate through. */
  cutoffFor(allowedRate: number): number {
    let sum = 0;
    const crossing = this.#asked.find(({ rate }) => {
      sum += rate;
      return sum - rate / 2 > allowedRate;
    });
    return crossing?.place ?? Infinity;
  }
}
