import { expect, test } from "vitest";
import { Random } from "../../sim/random.ts";
import { DEFAULT_ORIGIN, ModelOrigin } from "../../sim/stage/origin.ts";
import { Stage } from "../../sim/stage/stage.ts";
import { DEFAULT_STAGING } from "../../sim/stage/staging.ts";
import { runStorm, stagingFor } from "../../sim/storms/run.ts";
import { NEIGHBOUR } from "../../sim/storms/site.ts";
import { between, busyShareOf, LIGHT_CRAWLER, SHORT } from "./storm-helpers.ts";

/** Plays a storm on one origin. Strangers ask a second one for pages, whenever `cast` has them arrive. */
async function playBeside(storm, cast, staging = SHORT.staging) {
  const [random, asked] = [new Random(1), []];
  let neighbour: ModelOrigin;
  const { exchanges } = await runStorm(storm, {
    staging,
    neighbour: (path) => neighbour.serve(path),
    befall(site, time) {
      neighbour = new ModelOrigin(time, random, DEFAULT_ORIGIN);
      const whole = { ...DEFAULT_STAGING, ...stagingFor(DEFAULT_ORIGIN), ...staging };
      const stage = new Stage(time, random, whole, (request) => site.sendTo(NEIGHBOUR, request));
      cast(stage, async () => {
        const atMs = time.now() - stage.timetable.storm.fromMs;
        asked.push({ atMs, isBusy: Boolean((await stage.ask(stage.newClient())).retryAfterSeconds) });
      });
    },
  });
  return { exchanges, asked };
}

const steadily = (load) => (stage, arrive) => stage.arrivals(load, arrive, stage.timetable.run);

test.each([0.02, 0.5, 0.8])(
  "a crawl that fills one origin turns nobody away from one at a load of %d",
  async (load) => {
    const { exchanges, asked } = await playBeside(LIGHT_CRAWLER, steadily(load));
    expect(busyShareOf(between(exchanges, 8000, 24_000))).toBeGreaterThan(0.3);
    expect(busyShareOf(asked)).toBe(0);
  },
);

test("two origins that are full at once each turn their own crawl away", async () => {
  const { exchanges, asked } = await playBeside(LIGHT_CRAWLER, (stage, arrive) => {
    steadily(0.5)(stage, arrive);
    stage.arrivals(2, arrive);
  });
  for (const requests of [exchanges, asked])
    expect(busyShareOf(between(requests, 8000, 24_000))).toBeGreaterThan(0.3);
});

test("an origin whose crawl was its last traffic is open again, although reports never ceased", async () => {
  const calm = { title: "a calm day", cast() {} };
  function cast(stage, arrive) {
    const { fromMs, untilMs } = stage.timetable.storm;
    stage.arrivals(0.5, arrive, { fromMs: stage.timetable.run.fromMs, untilMs: fromMs });
    stage.arrivals(3, arrive, { fromMs, untilMs: fromMs + 15_000 });
    stage.arrivals(0.5, arrive, { fromMs: fromMs + 50_000, untilMs });
  }
  const { exchanges, asked } = await playBeside(calm, cast, { ...SHORT.staging, stormMs: 60_000 });
  expect(busyShareOf(between(asked, 8000, 15_000))).toBeGreaterThan(0.3);
  expect([busyShareOf(between(asked, 50_000)), busyShareOf(exchanges)]).toEqual([0, 0]);
});
