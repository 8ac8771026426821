import type { Clock } from "../../src/clock.ts";
import type { Random } from "../random.ts";
import type { Score } from "./score.ts";
import { type Send, Stage } from "./stage.ts";
import { DEFAULT_STAGING, type Staging } from "./staging.ts";
import type { Storm } from "./storms.ts";
import { Visitor } from "./visitor.ts";

const REGULAR_LOAD = 0.2;
const AFTERMATH_NEWCOMER_LOAD = 0.1;

export interface Setting {
  clock: Clock;
  random: Random;
  send: Send;
  /** Only a storm with a slowdown needs this. */
  origin?: { slowDown(factor: number): void };
  staging?: Partial<Staging>;
}

/** Plays a storm from the calm to the aftermath. It ends on time, whatever requests are still unanswered. */
export async function play(
  storm: Storm,
  { clock, random, send, origin, ...setting }: Setting,
): Promise<Score> {
  const { slowdown = 1, newcomerLoad, regularLoad = REGULAR_LOAD } = storm;
  if (slowdown !== 1 && !origin) throw new Error(`"${storm.title}" needs an origin that can be slowed`);
  const staging = { ...DEFAULT_STAGING, ...setting.staging };
  const stage = new Stage(clock, random, staging, send);
  const { timetable } = stage;
  const newVisitor = () => new Visitor(stage, slowdown > 1 ? staging.slowedGoodMs : staging.goodMs);

  const regulars = Math.max(
    Math.sign(regularLoad),
    Math.round((regularLoad * staging.capacityPerSecond * staging.readingMs) / 1000),
  );
  for (let count = 0; count < regulars; count++) void newVisitor().beRegular();
  if (newcomerLoad) stage.arrivals(newcomerLoad, () => newVisitor().beNewcomer());
  stage.arrivals(AFTERMATH_NEWCOMER_LOAD, () => newVisitor().tryFirstPage(), timetable.aftermath);
  storm.cast?.(stage);

  await stage.until(timetable.storm.fromMs);
  origin?.slowDown(slowdown);
  await stage.until(timetable.storm.untilMs);
  origin?.slowDown(1);
  // The last page has its time to arrive, and its files as long again.
  await stage.until(timetable.run.untilMs + 2 * staging.goodMs);
  return stage.scoreboard.score(staging.capacityPerSecond / slowdown);
}
