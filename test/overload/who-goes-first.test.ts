import { beforeAll, describe, expect, it } from "vitest";
import type { Stage } from "../../sim/stage/stage.ts";
import { STORMS } from "../../sim/stage/storms.ts";
import { costing, habit, joinedBy, strangers } from "../../sim/storms/mishaps.ts";
import { type Exchange, type Outcome, runStorm } from "../../sim/storms/run.ts";
import { groupBy } from "../../src/group-by.ts";
import { quantileOf } from "../../src/overload/controller/recent.ts";
import { between, busyShareOf, LIGHT_CRAWLER, latencyOf, SHORT, servedOf } from "./storm-helpers.ts";

const settledOf = ({ exchanges }: Outcome) => between(exchanges, 10_000, SHORT.staging.stormMs);
const withSettings = (overload: object) => ({ ...SHORT, settings: { overload } });

describe("under a crawler", () => {
  const [OFFICE, BUSY_PAGE] = ["192.0.2.1", "192.0.2.2"];
  let run: Outcome;
  const toPath = (path: string) => settledOf(run).filter((exchange) => exchange.path === path);
  const from = (address: string) => settledOf(run).filter((exchange) => exchange.address === address);

  function cast(stage: Stage) {
    for (const path of ["/checkout", "/history", "/hook", "/cached"]) strangers(0.05, { path })(stage);
    for (let desk = 0; desk < 12; desk++) void habit(OFFICE, 2000, (_, client) => stage.ask(client))(stage);
    void habit(BUSY_PAGE, 8000, async (_, client) => {
      await stage.ask(client);
      const calls = Array.from({ length: 20 }, (_, part) => ({ path: `/api/parts/${part}`, isPage: false }));
      await Promise.all(calls.map((call) => stage.ask(client, call)));
      await stage.until(stage.clock.now() + 1000);
      await stage.ask(client);
    })(stage);
  }

  beforeAll(async () => {
    run = await runStorm(joinedBy(LIGHT_CRAWLER, cast), {
      ...SHORT,
      ...costing("/api", { workMs: 5 }),
      isCached: (path) => path === "/cached",
      rules: [
        { path: "/checkout", priority: "first" },
        { path: "/history", priority: "last" },
        { path: "/hook", action: "allow" },
      ],
    });
  });

  it.each(["/checkout", "/hook", "/cached"])("a stranger gets %s", (path) => {
    expect(busyShareOf(toPath(path))).toBe(0);
  });

  it('a path that is "last" is turned away before any newcomer', () => {
    expect(busyShareOf(toPath("/history"))).toBe(1);
  });

  it("the regulars who share an office's address are served", () => {
    expect(busyShareOf(from(OFFICE))).toBe(0);
  });

  it("a regular whose page makes 20 calls at once is served, also a second later", () => {
    expect(busyShareOf(from(BUSY_PAGE))).toBe(0);
  });

  it("the status says that the origin is full during the storm, and only then", () => {
    const statusAt = (atMs: number) => run.moments.find((moment) => moment.atMs === atMs)?.status;
    const calm = { fullSinceMs: null, turningAway: null, delayMs: 0, shadow: false };
    expect(statusAt(-1000)).toMatchObject(calm);
    expect(statusAt(20_000)).toMatchObject({ fullSinceMs: expect.any(Number), turningAway: "newcomer" });
    expect(statusAt(20_000)?.fullSinceMs).toBe(statusAt(5000)?.fullSinceMs);
    expect(statusAt(20_000)?.inFlight).toBeGreaterThan(0);
    expect(statusAt(32_000)).toMatchObject(calm);
  });
});

describe("in a surge", () => {
  let run: Outcome;

  function cast(stage: Stage) {
    stage.arrivals(0.1, async () => {
      const client = stage.newClient();
      await stage.ask(client, { path: "/cached" });
      await stage.ask(client, { path: "/after-cached" });
    });
    stage.arrivals(0.1, async () => {
      const client = stage.newClient();
      if ((await stage.ask(client)).status === 200)
        await stage.ask(client, { path: "/form", method: "POST" });
    });
  }

  beforeAll(async () => {
    run = await runStorm(joinedBy(STORMS.surge, cast), { isCached: (path) => path === "/cached" });
  });

  it("whoever has got a page gets its files, and can send its form", () => {
    const isRegular = ({ cookie }: Exchange) => cookie?.includes("=regular.");
    expect(busyShareOf(run.exchanges.filter(isRegular))).toBeGreaterThan(0);
    expect(busyShareOf(run.exchanges.filter(({ isPage }) => !isPage))).toBe(0);
    expect(busyShareOf(run.exchanges.filter(({ method }) => method === "POST"))).toBe(0);
  });

  it("those who have waited longest get in first", () => {
    const tries = between(run.exchanges, 15_000, 36_000).filter(({ cookie }) =>
      cookie?.includes("=waiting."),
    );
    const sinceMsOf = ({ cookie }: Exchange) => Number(cookie?.split(".")[1]);
    const seconds = [...groupBy(tries, ({ atMs }) => Math.floor(atMs / 1000)).values()];
    const medianOf = (some: Exchange[]) => quantileOf(some.map(sinceMsOf), 0.5) as number;
    const mixed = seconds.filter((second) => busyShareOf(second) % 1 > 0);
    expect(mixed.length).toBeGreaterThan(10);
    for (const second of mixed)
      expect(medianOf(servedOf(second))).toBeLessThan(medianOf(second.filter(({ isBusy }) => isBusy)));
  });

  it("a page from the cache is no way in", () => {
    const next = between(run.exchanges, 10_000, 36_000).filter(({ path }) => path === "/after-cached");
    expect(busyShareOf(next)).toBe(1);
  });
});

describe("the settings", () => {
  it("shadow turns nobody away, and counts about what is beyond the capacity", async () => {
    const { busy, shadowed } = await runStorm(LIGHT_CRAWLER, withSettings({ shadow: true }));
    // Each second 80 crawl and 8 read, and the origin serves 40.
    const excess = (80 + 8 - 40) * 24;
    expect(busy).toBe(0);
    expect(shadowed).toBeGreaterThan(0.75 * excess);
    expect(shadowed).toBeLessThan(1.25 * excess);
  });

  it.each([
    { workers: 4, pageMs: 100, maxInFlight: 4 },
    { workers: 20, pageMs: 500, maxInFlight: 20 },
  ])(
    "maxInFlight holds an origin that is never late to about $maxInFlight",
    async ({ maxInFlight, ...origin }) => {
      const variant = {
        ...withSettings({ maxInFlight }),
        origin: { ...origin, discipline: "unqueued" as const },
      };
      const served = servedOf(settledOf(await runStorm(LIGHT_CRAWLER, variant)));
      const inFlight = served.reduce((sum, { tookMs }) => sum + tookMs, 0) / 14_000;
      expect(inFlight).toBeGreaterThan(0.75 * maxInFlight);
      expect(inFlight).toBeLessThan(1.15 * maxInFlight);
    },
  );

  it("a maxDelay of 50 ms turns nobody away in the calm, and meets a storm within 1.5 s", async () => {
    const run = await runStorm(LIGHT_CRAWLER, withSettings({ maxDelay: "50ms" }));
    expect(run.turnedAway.calm).toBe(0);
    expect(run.regulars.settled).toBeGreaterThanOrEqual(0.95);
    expect(busyShareOf(between(run.exchanges, 0, 1500))).toBeGreaterThan(0);
    expect(latencyOf(servedOf(settledOf(run)), 0.5)).toBeLessThan(200);
  });

  it("a maxDelay of 5 s bears that much before it turns anybody away, and then drains the queue", async () => {
    const { exchanges } = await runStorm(LIGHT_CRAWLER, { settings: { overload: { maxDelay: "5s" } } });
    expect(busyShareOf(between(exchanges, 0, 6000))).toBe(0);
    expect(latencyOf(servedOf(between(exchanges, 25_000, 36_000)), 0.95)).toBeLessThan(5000);
  });
});
