import { describe, expect, it } from "vitest";
import { SLOW_NOT_FULL, STORMS } from "../../sim/stage/storms.ts";
import { CALM_DAYS } from "../../sim/storms/calm-days.ts";
import { runStorm } from "../../sim/storms/run.ts";
import { VARIANTS } from "../../sim/storms/variants.ts";

describe("on the benchmark's site", () => {
  it.each(Object.values(STORMS))("the regulars are served through $title", async (storm) => {
    const { regulars, servedAfter, turnedAway } = await runStorm(storm);
    expect(turnedAway.calm).toBe(0);
    expect(regulars.settled).toBeGreaterThanOrEqual(0.95);
    expect(regulars.whole).toBeGreaterThanOrEqual(0.8);
    expect(servedAfter).toBe(1);
  });

  it("those who get in during a surge are served, and the origin is put to use", async () => {
    const { laterPages, capacityUsed } = await runStorm(STORMS.surge, {}, 2);
    expect(laterPages.settled).toBeGreaterThanOrEqual(0.9);
    expect(capacityUsed.settled).toBeGreaterThanOrEqual(0.8);
  });

  it("honest newcomers get in past a crawler", async () => {
    expect((await runStorm(STORMS.crawler, {}, 2)).promptNewcomers).toBeGreaterThanOrEqual(0.85);
  });

  it.each([4, 10, 20])(
    "newcomers get in while an origin with no queue is %i times slower",
    async (slowdown) => {
      const { promptNewcomers } = await runStorm({ ...SLOW_NOT_FULL, slowdown });
      expect(promptNewcomers).toBeGreaterThanOrEqual(0.9);
    },
  );
});

it.each([
  ["1 isolate", "broken"],
  ["60 isolates", "shared-cookie"],
  ["10 a second", "broken"],
  ["pages of 3 s", "broken"],
  ["mixed kinds", "crawler"],
  ["one kind, all alike", "crawler"],
  ["a shared processor", "shared-cookie"],
  ["fails fast", "broken"],
  ["a storm at the first request", "crawler"],
  ["a storm at the first request", "slowdown"],
  ["the monitor restarts", "crawler"],
])("with %s, the regulars are served through the storm %s", async (variant, storm) => {
  const { regulars } = await runStorm(STORMS[storm], VARIANTS[variant]);
  expect(regulars.settled).toBeGreaterThanOrEqual(0.95);
});

it.each(CALM_DAYS.map(([storm, variant]) => [storm.title, storm, variant]))(
  "nobody is turned away on a calm day: %s",
  async (_title, storm, variant) => {
    const { busy, monitorCalls } = await runStorm(storm, variant);
    expect(monitorCalls).toBeGreaterThan(0);
    expect(busy).toBe(0);
  },
);
