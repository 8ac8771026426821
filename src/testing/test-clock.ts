import type { Clock } from "../clock.ts";
import { duration } from "../config/duration.ts";
import { parse } from "../config/parse.ts";
import { wholeNumber } from "../config/values.ts";
import { Timers } from "./timers.ts";

/** A clock that stands still until a test moves it. */
export interface TestClock extends Clock {
  /**
   * Moves the time on by a duration such as `"1h"`, or by a number of milliseconds. Whoever is waiting for permits
   * is woken at their own due time, in order, and runs until they wait again.
   *
   * @example
   * ```ts
   * const { retryAfterMs } = await limiter.check({ policy: "api", key: "ada" });
   * await limiter.clock.advance(retryAfterMs ?? "1h");
   * ```
   */
  advance(duration: string | number): Promise<void>;
}

const LONGEST_STEP_MS = 100 * 366 * 86_400_000;
const stepAsText = duration(0, LONGEST_STEP_MS);
const stepAsNumber = wholeNumber(0, LONGEST_STEP_MS);

/** This is taken on import, so that the clock goes on working in a test that later fakes its timers. */
const setRealTimeout = setTimeout;
/** A real timer fires only after every promise that can be settled has been. */
const letOthersRun = () => new Promise((resolve) => setRealTimeout(resolve, 0));

export function createTestClock(startMs: number): TestClock {
  const timers = new Timers(startMs);
  let advancing = Promise.resolve();

  async function run(stepMs: number): Promise<void> {
    const untilMs = timers.nowMs + stepMs;
    await letOthersRun();
    while (timers.nextAtMs <= untilMs) {
      timers.fireNext();
      await letOthersRun();
    }
    timers.nowMs = untilMs;
  }

  return {
    now: () => timers.nowMs,
    after: (durationMs, action) => timers.set(durationMs, action),
    async advance(step) {
      const stepMs = parse(typeof step === "number" ? stepAsNumber : stepAsText, step, "advance");
      // Steps that overlap take turns, so that the time never goes back.
      advancing = advancing.then(() => run(stepMs));
      return advancing;
    },
  };
}
