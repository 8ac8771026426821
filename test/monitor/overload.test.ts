import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { writeDataPoints } from "../../src/monitor/analytics.ts";
import { Tally } from "../../src/monitor/tally.ts";
import { START_MS, useControlledClock } from "../support/clock.ts";
import { decision, newMonitor, newSite } from "./support.ts";

const clock = useControlledClock();

let told: object[];
beforeEach(() => {
  told = [];
  for (const level of ["info", "error"])
    vi.spyOn(console, level).mockImplementation((line) => told.push(JSON.parse(line)));
});
afterEach(() => vi.restoreAllMocks());

const NOBODY = { first: 0, regular: 0, waiting: 0, newcomer: 0, last: 0 };
const CALM = { fullSinceMs: null, inFlight: 0, delayMs: 0, turningAway: null, shadow: false };

/** A real monitor that has heard what the test reports, and a Worker that reads it. `status` is the origin's load. */
function watch(settings, status?) {
  const monitor = newMonitor();
  const history = async (...args) => ({ ...(await monitor.stub().history(...args)), overload: status });
  const front = newSite({ settings }, { MONITOR: { getByName: () => ({ history }) } }).front();
  const { alerts, overload } = parseConfig({ SETTINGS: settings }).settings;

  async function report({ served = 0, limited = 0, ...byRank }) {
    const tally = new Tally(8);
    const times = (count, decisions, source) => {
      for (let done = 0; done < count; done++) tally.count(decisions, source);
    };
    times(served, [], {});
    times(limited, [decision({ allowed: false })], {});
    for (const [rank, count] of Object.entries(byRank))
      times(count, [], { busy: { rank, isShadow: overload.shadow } });
    await monitor.stub().report({ summary: tally.summary(), revision: 0, alerts });
  }

  return {
    monitor,
    report,
    stats: () => front.call("stats"),
    metrics: async () => (await front.metrics()).split("\n").filter((line) => !line.startsWith("#")),
    async reportFor(fromS, untilS, counts) {
      for (let atS = fromS; atS < untilS; atS += 5) {
        clock.set(atS * 1000);
        await report(counts);
      }
    },
  };
}

test("stats and the metrics tell how full the origin is, and who is and was turned away", async () => {
  const status = { ...CALM, fullSinceMs: START_MS, inFlight: 12, delayMs: 850, turningAway: "waiting" };
  const site = watch({ overload: true }, status);
  await site.report({ served: 5, limited: 2, newcomer: 30, last: 1 });
  await site.monitor.crash();
  // By then the first minute has closed, and its counts come from the stored sum.
  clock.set(300_000);
  await site.report({ newcomer: 10, waiting: 4 });

  const stats = await site.stats();
  expect(stats).toMatchObject({
    overload: status,
    totals: { allowed: 5, refused: 47 },
    turnedAway: { ...NOBODY, waiting: 4, newcomer: 40, last: 1 },
    wouldTurnAway: NOBODY,
    causes: [
      { reason: "origin-busy", count: 45 },
      { reason: "limited", count: 2 },
    ],
    topRefused: [{ key: "ada", count: 2 }],
  });
  expect(stats.series.at(-1).turnedAway).toEqual({ ...NOBODY, waiting: 4, newcomer: 10 });
  expect(await site.metrics()).toEqual(
    expect.arrayContaining([
      'weir_requests_total{outcome="refused"} 47',
      'weir_turned_away_total{rank="newcomer",outcome="refused"} 40',
      'weir_turned_away_total{rank="regular",outcome="refused"} 0',
      'weir_turning_away{rank="regular"} 0',
      'weir_turning_away{rank="waiting"} 1',
      'weir_turning_away{rank="last"} 1',
      "weir_origin_full 1",
      `weir_origin_full_since_seconds ${START_MS / 1000}`,
      "weir_origin_in_flight 12",
      "weir_origin_delay_seconds 0.85",
    ]),
  );
});

test("an origin of which the monitor has no word is not full", async () => {
  const site = watch({ overload: true });
  expect((await site.stats()).overload).toEqual(CALM);
  const metrics = await site.metrics();
  expect(metrics).toContain("weir_origin_full 0");
  expect(metrics.filter((line) => /full_since|turning_away.* 1$/.test(line))).toEqual([]);
});

test("with overload control off, there is no status and no metric of it", async () => {
  const site = watch({}, CALM);
  expect((await site.stats()).overload).toBeNull();
  expect((await site.metrics()).filter((line) => /overload|_away|full|flight|delay/.test(line))).toEqual([]);
});

test("a storm is one alert, which begins and ends", async () => {
  const site = watch({ overload: true });
  await site.reportFor(0, 90, { served: 10, newcomer: 90 });
  expect((await site.stats()).alerts).toMatchObject([{ condition: "overloaded", sinceMs: START_MS }]);
  expect(await site.metrics()).toContain('weir_alert_holding{condition="overloaded"} 1');
  await site.reportFor(90, 160, { served: 10 });
  expect(await site.metrics()).toContain('weir_alert_holding{condition="overloaded"} 0');
  expect(told.map(({ event, condition, text }) => `${event} ${condition} ${text}`)).toEqual([
    "alert-began overloaded Weir: The origin is full: 90% of the requests were turned away, since 2100-01-01 00:00:00 UTC.",
    "alert-ended overloaded Weir: The origin has room again. The trouble began at 2100-01-01 00:00:00 UTC, and lasted 90s.",
  ]);
});

test.each([
  ["too few are turned away", {}, { served: 96, newcomer: 4 }, []],
  ["its alert is off", { overloaded: false }, { served: 10, newcomer: 90 }, []],
  ["limits refuse most of the rest", {}, { limited: 60, newcomer: 40 }, ["refused", "overloaded"]],
])(
  "when %s, with the settings %j and the traffic %j, the alerts are %j",
  async (_, alerts, counts, raised) => {
    await watch({ overload: true, alerts }).reportFor(0, 70, counts);
    expect(told.map(({ condition }) => condition)).toEqual(raised);
  },
);

test("shadow mode counts who would be turned away, and has no alert", async () => {
  const site = watch({ overload: { shadow: true } });
  await site.reportFor(0, 70, { served: 1, newcomer: 10 });
  expect(await site.stats()).toMatchObject({
    overload: { shadow: true },
    totals: { allowed: 154, refused: 0, wouldRefuse: 140 },
    turnedAway: NOBODY,
    wouldTurnAway: { ...NOBODY, newcomer: 140 },
    causes: [],
  });
  const metrics = await site.metrics();
  expect(metrics).toContain('weir_turned_away_total{rank="newcomer",outcome="would-refuse"} 140');
  expect(metrics).toContain("weir_overload_shadow 1");
  expect([told, metrics.filter((line) => line.includes("overloaded"))]).toEqual([[], []]);
});

test("a request that is turned away, or would be, is a data point", () => {
  const blobs = [];
  const dataset = { writeDataPoint: (point) => blobs.push(point.blobs.join()) };
  const address = "192.0.2.7";
  writeDataPoints(dataset, [], { address, busy: { rank: "newcomer", isShadow: false } });
  writeDataPoints(dataset, [decision()], { address, busy: { rank: "last", isShadow: true } });
  expect(blobs).toEqual([
    "weir:overload,newcomer,refused,origin-busy,192.0.2.7",
    "weir:overload,last,would-refuse,origin-busy,192.0.2.7",
    "site,ada,allowed,,192.0.2.7",
  ]);
});
