import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { workersHost } from "../../src/limiter/workers-host.ts";
import { connectMonitor } from "../../src/monitor/call.ts";
import { Reporter } from "../../src/monitor/reporter.ts";
import { parseAddress } from "../../src/rules/address.ts";
import { START_MS } from "../support/clock.ts";
import { decision } from "./support.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["Date", "setTimeout", "clearTimeout"], now: START_MS }));
afterEach(async () => {
  await vi.runAllTimersAsync();
  vi.useRealTimers();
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
  const reporter = new Reporter(
    workersHost,
    connectMonitor({ getByName: () => monitor }, undefined),
    undefined,
  );
  const visit = () => {
    const isBanned = reporter.controls().bans.has(parseAddress(ADDRESS), Date.now());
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
  return { reporter, monitor, reports, visit, visitEachSecond };
}

test("a new isolate reports at once, then every 2 s, once more after traffic stops, and then not at all", async () => {
  const { reports, visit, visitEachSecond } = setUp();
  visit();
  await visitEachSecond(5);
  await vi.advanceTimersByTimeAsync(600_000);
  expect(reports).toEqual([
    [0, 1],
    [2000, 2],
    [4000, 2],
    [6000, 1],
  ]);
});

test("a lone request to an idle isolate costs one report", async () => {
  const { reporter, reports, visit } = setUp();
  visit();
  await vi.advanceTimersByTimeAsync(60_000);
  reporter.controls();
  await vi.advanceTimersByTimeAsync(40);
  reporter.record([decision()]);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(reports).toEqual([
    [0, 1],
    [60_250, 1],
  ]);
});

test("a longer interval is obeyed, and loses no count", async () => {
  const { reports, visit, visitEachSecond } = setUp(async () => ({ intervalMs: 50_000 }));
  visit();
  await visitEachSecond(100);
  expect(reports).toEqual([
    [0, 1],
    [50_000, 50],
    [100_000, 50],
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
  await vi.advanceTimersByTimeAsync(0);

  monitor.reply = brokenReply;
  expect(new Set(await visitEachSecond(120))).toEqual(new Set([true]));
  expect(reports.at(-1)[0] - reports.at(-2)[0]).toBe(20_000);

  monitor.reply = async () => ({ intervalMs: 2000, controls: { revision: 2, bans: [], brake: null } });
  expect((await visitEachSecond(30)).at(-1)).toBe(false);
  expect(reports.at(-1)[0] - reports.at(-2)[0]).toBe(2000);
});

test("a late reply cannot undo a newer change", () => {
  const { reporter, visit } = setUp();
  reporter.adopt(banning(2));
  reporter.adopt({ revision: 1, bans: [], brake: null });
  expect(visit()).toBe(true);
});
