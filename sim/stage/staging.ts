import type { Random } from "../random.ts";
import { capacityOf, DEFAULT_ORIGIN } from "./origin.ts";

/** The size and the timing of a run: calm, a storm, time to recover, and an aftermath in which all must be served. */
export interface Staging {
  /** The pages that the origin can serve in a second. Every rate is a multiple of this. */
  capacityPerSecond: number;
  calmMs: number;
  stormMs: number;
  /** The beginning of the storm, which the "settled" figures leave out. */
  settlingMs: number;
  recoveryMs: number;
  aftermathMs: number;
  /** The time from one page of a visitor's to the next. */
  readingMs: number;
  /** A page is good if it arrives within this time, and its files arrive too. */
  goodMs: number;
  /** The same, while the origin is slowed. */
  slowedGoodMs: number;
  /** A newcomer should be in within this time. */
  promptMs: number;
  pagePath(random: Random): string;
  filePaths: string[];
}

const TAGS = ["travel", "food", "music", "science", "history", "sport", "film", "books"];

const PAGE_PATHS: ((random: Random) => string)[] = [
  () => "/",
  (random) => `/articles/${random.upTo(5000)}`,
  (random) => `/tags/${random.pick(TAGS)}`,
  (random) => `/notes-on-${random.pick(TAGS)}-${random.upTo(500)}`,
];

export const DEFAULT_STAGING: Staging = {
  capacityPerSecond: capacityOf(DEFAULT_ORIGIN),
  calmMs: 16_000,
  stormMs: 36_000,
  settlingMs: 10_000,
  recoveryMs: 8000,
  aftermathMs: 4000,
  readingMs: 2000,
  goodMs: 1000,
  slowedGoodMs: 2500,
  promptMs: 15_000,
  pagePath: (random) => random.pick(PAGE_PATHS)(random),
  filePaths: ["/static/app.css", "/static/app.js"],
};
