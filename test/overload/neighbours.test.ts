import { expect, test } from "vitest";
import { Random } from "../../sim/random.ts";
import { capacityOf, DEFAULT_ORIGIN, ModelOrigin } from "../../sim/stage/origin.ts";
import { Stage } from "../../sim/stage/stage.ts";
import { DEFAULT_STAGING } from "../../sim/stage/staging.ts";
import { runStorm, stagingFor } from "../../sim/storms/run.ts";
import { NEIGHBOUR } from "../../sim/storms/site.ts";
import { between, busyShareOf, LIGHT_CRAWLER, SHORT } from "./storm-helpers.ts";

/** Plays a crawl on one origin, while strangers ask a second one for this many times its capacity. */
async function crawlBeside(load, seed) {
  const [options, random, answers] = [{ ...DEFAULT_ORIGIN }, new Random(seed), []];
  let neighbour: ModelOrigin;
  const variant = {
    ...SHORT,
    neighbour: (path) => neighbour.serve(path),
    befall(site, time) {
      neighbour = new ModelOrigin(time, random, options);
      const staging = { ...DEFAULT_STAGING, ...stagingFor(options), ...SHORT.staging };
      const stage = new Stage(time, random, staging, (request) => site.sendTo(NEIGHBOUR, request));
      const arrive = async () => answers.push(await stage.ask(stage.newClient()));
      stage.arrivals(0.5, arrive, stage.timetable.run);
      if (load > 0.5) stage.arrivals(load - 0.5, arrive);
    },
  };
  const { exchanges } = await runStorm(LIGHT_CRAWLER, variant, seed);
  expect(answers.length).toBeGreaterThan(20 * capacityOf(options));
  return { busyShare: busyShareOf(between(exchanges, 8000, 24_000)), answers };
}

test.each([1, 2, 3])(
  "a crawl that fills one origin turns nobody away from its neighbour (seed %i)",
  async (seed) => {
    const { busyShare, answers } = await crawlBeside(0.5, seed);
    expect(busyShare).toBeGreaterThan(0.3);
    expect(answers.filter(({ status }) => status !== 200)).toEqual([]);
  },
);

test("two origins that are full at once each turn their own crawl away", async () => {
  const { busyShare, answers } = await crawlBeside(3, 1);
  expect(busyShare).toBeGreaterThan(0.3);
  expect(
    answers.filter(({ retryAfterSeconds }) => retryAfterSeconds).length / answers.length,
  ).toBeGreaterThan(0.3);
});
