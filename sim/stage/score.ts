import { isWithin, type Span, type Timetable } from "./timetable.ts";

/** A figure for the storm once it has settled, and for the whole of it. */
export interface StormShares {
  settled: number;
  whole: number;
}

/** Shares are from 0 to 1, or `NaN` if there was nothing to count. */
export interface Score {
  /** The share of the regulars' pages that were good. */
  regulars: StormShares;
  /** The same for the pages that newcomers went on to read once they were in. */
  laterPages: StormShares;
  /** The good pages of regulars and newcomers, as a share of what the origin could have served. */
  capacityUsed: StormShares;
  /** The share of newcomers who were in within `promptMs`, of those who arrived that long before the storm's end. */
  promptNewcomers: number;
  /** The share of good pages in the aftermath, among the regulars' and fresh newcomers' first. */
  servedAfter: number;
  /** The requests, anybody's, that were answered 503 or 429. */
  turnedAway: { calm: number; storm: number };
}

/** Counts events by the part of the run in which they fall. */
export class Counter {
  readonly counts = { calm: 0, storm: 0, settled: 0, aftermath: 0, run: 0 };
  readonly #spans: [keyof Timetable, Span][];

  constructor(timetable: Timetable) {
    this.#spans = Object.entries(timetable) as [keyof Timetable, Span][];
  }

  add(atMs: number): void {
    for (const [part, span] of this.#spans) if (isWithin(span, atMs)) this.counts[part]++;
  }
}

/** What is wanted is counted beforehand, so a page that is never answered, or never asked for, counts against. */
export class Tally {
  readonly wanted: Counter;
  readonly good: Counter;

  constructor(timetable: Timetable) {
    this.wanted = new Counter(timetable);
    this.good = new Counter(timetable);
  }

  shareIn(part: keyof Timetable): number {
    return this.good.counts[part] / this.wanted.counts[part];
  }
}

export class Scoreboard {
  readonly regulars: Tally;
  readonly firstPages: Tally;
  readonly laterPages: Tally;
  readonly promptNewcomers: Tally;
  readonly turnedAway: Counter;
  readonly #timetable: Timetable;

  constructor(timetable: Timetable) {
    this.#timetable = timetable;
    this.regulars = new Tally(timetable);
    this.firstPages = new Tally(timetable);
    this.laterPages = new Tally(timetable);
    this.promptNewcomers = new Tally(timetable);
    this.turnedAway = new Counter(timetable);
  }

  /** `capacityPerSecond` is the origin's during the storm. */
  score(capacityPerSecond: number): Score {
    const { regulars, firstPages, laterPages } = this;
    const capacityUsedIn = (part: keyof Timetable) => {
      const { fromMs, untilMs } = this.#timetable[part];
      const good = sum(part, regulars.good, firstPages.good, laterPages.good);
      return (good * 1000) / (untilMs - fromMs) / capacityPerSecond;
    };
    const { calm, storm } = this.turnedAway.counts;
    return {
      regulars: stormShares((part) => regulars.shareIn(part)),
      laterPages: stormShares((part) => laterPages.shareIn(part)),
      capacityUsed: stormShares(capacityUsedIn),
      promptNewcomers: this.promptNewcomers.shareIn("storm"),
      servedAfter:
        sum("aftermath", regulars.good, firstPages.good) /
        sum("aftermath", regulars.wanted, firstPages.wanted),
      turnedAway: { calm, storm },
    };
  }
}

const sum = (part: keyof Timetable, ...counters: Counter[]) =>
  counters.reduce((total, { counts }) => total + counts[part], 0);

const stormShares = (shareIn: (part: keyof Timetable) => number): StormShares => ({
  settled: shareIn("settled"),
  whole: shareIn("storm"),
});
