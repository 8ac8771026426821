import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { LiveControls } from "../../src/controls/live-controls.ts";
import { workersHost } from "../../src/limiter/workers-host.ts";
import { askForNews, connectMonitor, Reporter } from "../../src/monitor/reporter.ts";
import { START_MS } from "../support/clock.ts";
import { decision } from "./support.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["Date", "setTimeout", "clearTimeout"], now: START_MS }));
afterEach(async () => {
  await vi.runAllTimersAsync();
  vi.useRealTimers();
  vi.restoreAllMocks();
});

const ADDRESS = "192.0.2.7";
const banning = (revision) => ({ revision, bans: [{ address: ADDRESS, endsAtMs: null }], brake: null });

/** A reporter whose monitor answers with `monitor.reply()`. Reports are noted as their time and their count. */
function setUp(reply = async () => ({ intervalMs: 2000 })) {
  const reports = [];
  const monitor = {
    reply,
    report({ summary }) {
      reports.push([Date.now() - START_MS, summary.totals.allowed]);
      return monitor.reply();
    },
  };
  const call = connectMonitor({ getByName: () => monitor }, undefined);
  const controls = new LiveControls(workersHost, parseConfig({}), askForNews(call));
  const reporter = new Reporter(workersHost, call, controls);
  const visit = () => {
    const isBanned = controls.inForce.banRule?.when[0].ip.has(ADDRESS) ?? false;
    reporter.record([decision()]);
    return isBanned;
  };
  const visitEachSecond = async (seconds) => {
    const answers = [];
    await vi.advanceTimersByTimeAsync(500);
    while (answers.length < seconds) {
      answers.push(visit());
      await vi.advanceTimersByTimeAsync(1000);
    }
    return answers;
  };
  return { controls, monitor, reports, visit, visitEachSecond };
}

test("a new isolate reports almost at once, then every 2 s, once more after traffic stops, and then not at all", async () => {
  const { reports, visit, visitEachSecond } = setUp();
  visit();
  await visitEachSecond(5);
  await vi.advanceTimersByTimeAsync(600_000);
  expect(reports).toEqual([
    [250, 1],
    [2250, 2],
    [4250, 2],
    [6250, 1],
  ]);
});

test("a lone request to an idle isolate costs one report", async () => {
  const { reports, visit } = setUp();
  visit();
  await vi.advanceTimersByTimeAsync(60_000);
  visit();
  await vi.advanceTimersByTimeAsync(60_000);
  expect(reports).toEqual([
    [250, 1],
    [60_250, 1],
  ]);
});

test("a longer interval is obeyed, and loses no count", async () => {
  const { reports, visit, visitEachSecond } = setUp(async () => ({ intervalMs: 50_000 }));
  visit();
  await visitEachSecond(100);
  expect(reports).toEqual([
    [250, 1],
    [50_250, 50],
    [100_250, 50],
  ]);
});

test.each([
  ["fails", () => Promise.reject(new Error("down"))],
  ["stalls", () => new Promise(() => {})],
])("while the monitor %s, bans hold and reports thin out, until it is back", async (_how, brokenReply) => {
  const { monitor, reports, visit, visitEachSecond } = setUp(async () => ({
    intervalMs: 2000,
    controls: banning(1),
  }));
  visit();
  await vi.advanceTimersByTimeAsync(250);

  monitor.reply = brokenReply;
  expect(new Set(await visitEachSecond(120))).toEqual(new Set([true]));
  expect(reports.at(-1)[0] - reports.at(-2)[0]).toBe(20_000);

  monitor.reply = async () => ({ intervalMs: 2000, controls: { revision: 2, bans: [], brake: null } });
  expect((await visitEachSecond(30)).at(-1)).toBe(false);
  expect(reports.at(-1)[0] - reports.at(-2)[0]).toBe(2000);
});

test("a late reply cannot undo a newer change", () => {
  const { controls, visit } = setUp();
  controls.adopt(banning(2));
  controls.adopt({ revision: 1, bans: [], brake: null });
  expect(visit()).toBe(true);
});

test.each([
  ["answers", 300, () => new Promise((resolve) => setTimeout(resolve, 300, { intervalMs: 2000 }))],
  ["fails", 0, () => Promise.reject(new Error("down"))],
  ["stalls", 750, () => new Promise(() => {})],
])(
  "if the monitor %s, first requests share one call and wait %i ms, and later ones do not",
  async (_how, waitMs, reply) => {
    const { controls, reports } = setUp(reply);
    // A polled handoff needs real time, which this test does not have.
    vi.spyOn(workersHost, "handoff").mockImplementation(() => Promise.withResolvers());
    const waited = async (fromMs = Date.now()) => controls.catchUp(2000).then(() => Date.now() - fromMs);
    const first = Promise.all([waited(), waited()]);
    await vi.advanceTimersByTimeAsync(1000);
    expect([...(await first), await waited(), reports.length]).toEqual([waitMs, waitMs, 0, 1]);
  },
);
