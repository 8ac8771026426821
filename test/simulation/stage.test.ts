import { describe, expect, it } from "vitest";
import { Random } from "../../sim/random.ts";
import { DEFAULT_ORIGIN, ModelOrigin, type OriginOptions } from "../../sim/stage/origin.ts";
import { play } from "../../sim/stage/play.ts";
import type { StageAnswer, StageRequest } from "../../sim/stage/stage.ts";
import { SLOW_NOT_FULL, STORMS, type Storm } from "../../sim/stage/storms.ts";
import { Time } from "../../sim/world/time.ts";

/** The status of each of four pages of 100 ms that reach two workers at once, and when it comes. */
async function answersOf(options: Partial<OriginOptions>, slowdown = 1) {
  const time = new Time(0);
  const costOf = () => ({ workMs: 100 });
  const origin = new ModelOrigin(time, new Random(1), { ...DEFAULT_ORIGIN, workers: 2, costOf, ...options });
  origin.slowDown(slowdown);
  const answers = Array.from({ length: 4 }, async () => `${await origin.serve("/")} at ${time.now()}`);
  await time.run();
  return (await Promise.all(answers)).join(", ");
}

/** Plays a storm with nothing before the origin but `intercept`, which may answer in its place. */
async function scoreOf(
  storm: Storm,
  intercept?: (request: StageRequest, atMs: number) => Promise<StageAnswer> | undefined,
) {
  const clock = new Time(0);
  const origin = new ModelOrigin(clock, new Random(1), { ...DEFAULT_ORIGIN, ...storm.origin });
  const send = async (request: StageRequest) =>
    intercept?.(request, clock.now()) ?? { status: await origin.serve(request.path) };
  const score = play(storm, { clock, random: new Random(2), send, origin });
  await clock.run();
  return score;
}

describe("the model origin", () => {
  it.each<[Partial<OriginOptions>, number, string]>([
    [{ discipline: "fifo" }, 1, "200 at 100, 200 at 100, 200 at 200, 200 at 200"],
    [{ discipline: "shared" }, 1, "200 at 200, 200 at 200, 200 at 200, 200 at 200"],
    [{ discipline: "unqueued" }, 4, "200 at 400, 200 at 400, 200 at 400, 200 at 400"],
    [{ backlog: 1 }, 1, "200 at 100, 200 at 100, 200 at 200, 503 at 0"],
    [{ costOf: () => ({ waitMs: 5, status: 500 }) }, 1, "500 at 5, 500 at 5, 500 at 5, 500 at 5"],
  ])("with %o and a slowdown of %i answers %s", async (options, slowdown, answers) => {
    expect(await answersOf(options, slowdown)).toBe(answers);
  });
});

describe("the score", () => {
  const CALM: Storm = { title: "calm" };

  it.each(Object.values(STORMS))("is nothing for an unguarded origin under $title", async (storm) => {
    const { regulars, turnedAway } = await scoreOf(storm);
    expect(regulars.settled).toBeLessThan(0.05);
    expect(turnedAway.calm).toBe(0);
  });

  it("is perfect for an origin that is slow but not full", async () => {
    expect(await scoreOf(SLOW_NOT_FULL)).toMatchObject({
      regulars: { settled: 1, whole: 1 },
      laterPages: { settled: 1, whole: 1 },
      promptNewcomers: 1,
      servedAfter: 1,
    });
  });

  it("counts the turns that a regular spends obeying Retry-After", async () => {
    const refusal = Promise.resolve({ status: 503, retryAfterSeconds: 18 });
    const score = await scoreOf(CALM, (_, atMs) => (atMs >= 16_000 && atMs < 18_000 ? refusal : undefined));
    expect(score.regulars.whole).toBeCloseTo(0.5, 1);
    expect(score.capacityUsed.whole).toBeCloseTo(0.1, 1);
  });

  it("counts the turns of a regular whose file never comes", async () => {
    const hang = new Promise<never>(() => {});
    const score = await scoreOf(CALM, ({ isPage }, atMs) => (!isPage && atMs >= 16_000 ? hang : undefined));
    expect(score).toMatchObject({ regulars: { whole: 0 }, servedAfter: 0 });
  });
});
