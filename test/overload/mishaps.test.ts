import { describe, expect, it } from "vitest";
import {
  api,
  brokenClients,
  costing,
  habit,
  joinedBy,
  outage,
  pollCostOf,
  polls,
  strangers,
  twoStorms,
} from "../../sim/storms/mishaps.ts";
import { runStorm } from "../../sim/storms/run.ts";
import { VARIANTS } from "../../sim/storms/variants.ts";
import { groupBy } from "../../src/group-by.ts";
import { between, busyShareOf, LIGHT_CRAWLER, latencyOf, SHORT, servedOf } from "./storm-helpers.ts";

describe.each(["hangs", "refuses connections", "answers 503"] as const)("an origin that %s", (kind) => {
  it("for 2 s has no regular turned away, and 4 s later nobody", async () => {
    const { exchanges } = await runStorm(...outage(kind, 2000));
    expect(exchanges.some(({ status, tookMs }) => status !== 200 || tookMs > 1500)).toBe(true);
    expect(busyShareOf(exchanges.filter(({ cookie }) => cookie))).toBe(0);
    expect(busyShareOf(between(exchanges, 6000))).toBe(0);
  });

  it.each([20_000, 180_000])("for %i ms serves everybody 8 s later", async (durationMs) => {
    const { exchanges, busy, servedAfter } = await runStorm(...outage(kind, durationMs));
    expect(busy).toBeGreaterThan(0);
    expect(busyShareOf(between(exchanges, durationMs + 8000))).toBe(0);
    expect(servedAfter).toBe(1);
  });
});

describe("an API whose clients keep no cookie", () => {
  const oneWorker = { origin: { workers: 1 } };
  const timing = { stormMs: 36_000, recoveryMs: 8000 };

  it.each([
    { load: 1.2, calmMs: 16_000, capacity: 40 },
    { load: 1.2, calmMs: 0, capacity: 40 },
    { load: 3, calmMs: 16_000, capacity: 40 },
    { load: 3, calmMs: 0, capacity: 40 },
    { load: 3.3, calmMs: 16_000, capacity: 10 },
    { load: 3.3, calmMs: 0, capacity: 10 },
  ])("is kept quick and in use at $load times $capacity a second, after $calmMs ms of calm", async (site) => {
    const variant = { origin: { workers: site.capacity / 10 }, staging: { ...timing, calmMs: site.calmMs } };
    const { exchanges } = await runStorm(...api(site.load, variant));
    const served = servedOf(between(exchanges, 16_000, 36_000));
    expect(latencyOf(served, 0.5)).toBeLessThan(1000);
    expect(latencyOf(served, 0.95)).toBeLessThan(2000);
    // One worker is put to less use, as each address is a large part of its load and is let in wholly or not at all.
    expect(served.length / 20 / site.capacity).toBeGreaterThan(site.capacity > 10 ? 0.6 : 0.5);
    expect(busyShareOf(between(exchanges, 44_000))).toBe(0);
    expect(latencyOf(between(exchanges, 44_000), 0.95)).toBeLessThan(1000);
  });

  it("serves some addresses wholly, and they take turns", async () => {
    const { exchanges } = await runStorm(...api(3.3, { ...oneWorker, staging: { stormMs: 240_000 } }));
    const whollyServedFrom = (fromMs: number) =>
      [...groupBy(between(exchanges, fromMs, fromMs + 15_000), ({ address }) => address)]
        .filter(([, calls]) => busyShareOf(calls) === 0)
        .map(([address]) => address);
    const turns = [30_000, 90_000, 150_000, 210_000].map(whollyServedFrom);
    for (const addresses of turns) expect(addresses.length).toBeGreaterThanOrEqual(3);
    expect(new Set(turns.flat()).size).toBeGreaterThanOrEqual(turns.flat().length * 0.6);
  });
});

it.each(["error", "silence"] as const)(
  "the cutoff lapses when the monitor fails with %s, and control resumes when it is back",
  async (monitorOutage) => {
    const { exchanges, regulars } = await runStorm(LIGHT_CRAWLER, {
      staging: { ...SHORT.staging, stormMs: 55_000, settlingMs: 45_000 },
      befall(site, time) {
        time.after(26_000, () => Object.assign(site, { monitorOutage }));
        time.after(36_000, () => Object.assign(site, { monitorOutage: undefined }));
      },
    });
    expect(busyShareOf(between(exchanges, 7000, 10_000))).toBeGreaterThan(0.2);
    expect(busyShareOf(between(exchanges, 14_000, 20_000))).toBe(0);
    expect(regulars.settled).toBeGreaterThanOrEqual(0.95);
  },
);

describe("the regulars are served", () => {
  const probe = habit("192.0.2.1", 200, (stage, client) =>
    stage.ask(client, { path: "/health", isPage: false }),
  );
  const health = costing("/health", { waitMs: 1, status: 200 });
  const oneKind = { ...health, staging: { ...SHORT.staging, ...VARIANTS["one kind, all alike"].staging } };
  const hang = costing("/search", { waitMs: Infinity, status: 200 });
  const flood = (stage: Parameters<typeof probe>[0]) =>
    stage.arrivals(8, () => stage.ask(stage.newClient(), { path: "/images/a.png", isPage: false }));

  it.each([
    ["in a second storm, 5 s after the first", ...twoStorms(5000)],
    ["in a second storm, 2 min after the first", ...twoStorms(120_000)],
    [
      "while one path hangs",
      joinedBy(LIGHT_CRAWLER, strangers(0.1, { path: "/search" })),
      { ...SHORT, ...hang },
    ],
    [
      "with 200 long polls open",
      joinedBy(LIGHT_CRAWLER, polls(200)),
      { origin: { costOf: pollCostOf }, staging: { calmMs: 40_000 } },
    ],
    ["though a health check is answered at once", joinedBy(LIGHT_CRAWLER, probe), oneKind],
    [
      "though an allowed health check is answered at once",
      joinedBy(LIGHT_CRAWLER, probe),
      { ...oneKind, rules: [{ path: "/health", action: "allow" }] },
    ],
    [
      "in a flood of files",
      { title: "files", cast: flood },
      { ...SHORT, ...costing("/images", { workMs: 20 }) },
    ],
    [
      "soon after the origin has been down for 10 s in mid-storm",
      LIGHT_CRAWLER,
      {
        staging: { ...SHORT.staging, stormMs: 45_000, settlingMs: 30_000 },
        befall: (site, time) => time.after(26_000, () => site.failOrigin("hangs", 10_000)),
      },
    ],
    ["though visitors leave after a second", LIGHT_CRAWLER, { ...SHORT, patienceMs: 1000 }],
    [
      "past a crawler of 100 times the capacity",
      { title: "crawler", cast: (stage) => stage.arrivals(100, () => stage.ask(stage.newClient())) },
      {
        origin: { workers: 1, pageMs: 200, backlog: 20 },
        staging: { stormMs: 30_000, settlingMs: 15_000, goodMs: 3000 },
      },
    ],
  ] as [string, ...Parameters<typeof runStorm>][])("%s", async (_title, storm, variant) => {
    const { regulars, busy, servedAfter } = await runStorm(storm, variant);
    expect(busy).toBeGreaterThan(0);
    expect(regulars.settled).toBeGreaterThanOrEqual(0.95);
    expect(servedAfter).toBe(1);
  });
});

it("sixty clients that ask too little each to stand out still make no long queue", async () => {
  const { exchanges, servedAfter } = await runStorm(brokenClients(60, 0.05));
  expect(latencyOf(servedOf(between(exchanges, 15_000, 36_000)), 0.95)).toBeLessThan(2000);
  expect(servedAfter).toBe(1);
});

it("one visit to another kind of page just before a storm does not delay the cutoff", async () => {
  const visit = (stage) =>
    stage.until(stage.timetable.storm.fromMs - 3000).then(() => stage.ask(stage.newClient(), { path: "/" }));
  const { exchanges } = await runStorm(joinedBy(LIGHT_CRAWLER, visit), VARIANTS["one kind, all alike"]);
  expect(busyShareOf(between(exchanges, 3000, 6000))).toBeGreaterThan(0.3);
});

it("the calls at the origin are shown throughout a storm that nothing holds back", async () => {
  const { moments } = await runStorm(LIGHT_CRAWLER, {
    ...SHORT,
    isolates: 1,
    settings: { overload: { shadow: true, maxDelay: "1m" } },
  });
  const during = moments.filter(({ atMs }) => atMs >= 10_000 && atMs < 24_000);
  for (const { status, pagesAtOrigin } of during) expect(status.inFlight / pagesAtOrigin).toBeCloseTo(0.9, 0);
  expect(during).toHaveLength(14);
});
