import { runDurableObjectAlarm } from "cloudflare:test";
import { expect, test } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { metricsText } from "../../src/monitor/metrics.ts";
import { stateHistory } from "../../src/monitor/stats.ts";
import { Tally } from "../../src/monitor/tally.ts";
import { START_MS, useControlledClock } from "../support/clock.ts";
import { decision, newMonitor, summaryOf, until } from "./support.ts";

const clock = useControlledClock();
const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
const ADDRESS = "192.0.2.7";

const allowedIn = async (monitor, durationMs) =>
  (await monitor.stub().history(durationMs)).summary.totals.allowed;
const alarmOf = (monitor) => monitor.inside((_object, { storage }) => storage.getAlarm());

/** Calls the object from within, which is quicker for thousands of reports. */
const reportEach = (monitor, count, everyMs, addressesOf) =>
  monitor.inside(async (object) => {
    for (let index = 0; index < count; index++) {
      clock.set(index * everyMs);
      await object.report({ summary: summaryOf(addressesOf(index)), revision: 0 });
    }
  });

test("the series has no gaps, in steps of 10 s or, for a long span, of a minute", async () => {
  const monitor = newMonitor();
  for (const atMs of [0, 9000, 25_000, 61_000]) {
    clock.set(atMs);
    await monitor.report([ADDRESS]);
  }
  const fine = await monitor.stub().history(MINUTE_MS);
  expect([fine.stepMs, fine.series[0].atMs]).toEqual([10_000, START_MS]);
  expect(fine.series.map(({ totals }) => totals.allowed)).toEqual([2, 0, 1, 0, 0, 0, 1]);
  const coarse = await monitor.stub().history(HOUR_MS);
  expect(coarse.series.map(({ totals }) => totals.allowed)).toEqual([...Array(59).fill(0), 3, 1]);
});

test("a crowd of reports is one more write, and counts go on adding up after a crash", async () => {
  const monitor = newMonitor();
  const stored = async () => Object.values(await monitor.rows()).map(({ summary }) => summary.totals.allowed);
  const storedAtOnce = await monitor.inside(async (object, { storage }) => {
    for (let count = 0; count < 50; count++)
      await object.report({ summary: summaryOf([ADDRESS]), revision: 0 });
    return Array.from(storage.kv.list(), ([, { summary }]) => summary.totals.allowed);
  });
  expect(storedAtOnce).toEqual([1]);
  expect(await allowedIn(monitor, MINUTE_MS)).toBe(50);

  await until(async () => (await stored())[0] === 50);
  await monitor.crash();
  await monitor.report([ADDRESS]);
  const { summary, series } = await monitor.stub().history(MINUTE_MS);
  expect([summary.addresses, series.at(-1).totals.allowed]).toEqual([[[ADDRESS, 51]], 51]);
});

test("a report that has no causes and no calls begun adds up with one that has", async () => {
  const monitor = newMonitor();
  const responses = { "1xx": 0, "2xx": 2, "3xx": 0, "4xx": 0, "5xx": 1, unreachable: 0, timeout: 0 };
  const origin = { responses, latency: { counts: [3], sumMs: 3 } };
  const totals = { allowed: 3, refused: 2, wouldRefuse: 0, degraded: 0 };
  const plain = {
    totals,
    policies: [],
    origin,
    refusedKeys: [["ada", 2]],
    wouldRefuseKeys: [],
    addresses: [],
  };
  const cause = { reason: "limited", policy: "site" };
  const full = { ...plain, origin: { ...origin, requests: 5, late: 2 }, refusedKeys: [["ada", 2, cause]] };
  const { alerts } = parseConfig({}).settings;
  for (const summary of [plain, full]) await monitor.stub().report({ summary, revision: 0, alerts });
  expect(stateHistory(await monitor.stub().history(MINUTE_MS), parseConfig({}))).toMatchObject({
    origin: { requests: 8, late: 2, errors: 2 },
    topRefused: [{ key: "ada", count: 4, causes: [{ ...cause, count: 2 }] }],
  });
});

test("a report with no traffic stores nothing", async () => {
  const monitor = newMonitor();
  await monitor.report([]);
  expect([await monitor.rows(), await alarmOf(monitor)]).toEqual([{}, null]);
});

test("a day of counts outlives a crash, and the alarm clears it away and then stops", async () => {
  const monitor = newMonitor();
  await reportEach(monitor, 30 * 60, MINUTE_MS, () => [ADDRESS]);
  await monitor.crash();
  expect(await allowedIn(monitor, 24 * HOUR_MS)).toBe(1441);

  await runDurableObjectAlarm(monitor.stub());
  expect(Object.keys(await monitor.rows()).filter((name) => name !== "counters")).toHaveLength(1442);
  expect(await allowedIn(monitor, 24 * HOUR_MS)).toBe(1441);

  clock.set(55 * HOUR_MS);
  expect(await runDurableObjectAlarm(monitor.stub())).toBe(true);
  expect([Object.keys(await monitor.rows()), await alarmOf(monitor)]).toEqual([["counters"], null]);
  const { counters } = await monitor.stub().history(0, { withCounters: true });
  expect(counters.totals.allowed).toBe(30 * 60);
});

test("a visitor who is last in every isolate's report, but first in their sum, leads the list", async () => {
  const monitor = newMonitor();
  const others = (index) => Array.from({ length: 100 }, (_, other) => `10.0.${index}.${other}`);
  await reportEach(monitor, 100, 500, (index) => [...others(index), ...others(index), ADDRESS]);
  const { addresses } = (await monitor.stub().history(MINUTE_MS)).summary;
  expect(addresses).toHaveLength(25);
  expect(addresses[0]).toEqual([ADDRESS, 100]);
});

test("a visitor who is 81st in every minute, but first over two hours, leads the list", async () => {
  const monitor = newMonitor();
  const others = (index) => Array.from({ length: 80 }, (_, other) => `10.0.${index}.${other}`);
  await reportEach(monitor, 120, MINUTE_MS, (index) => [...others(index), ...others(index), ADDRESS]);
  expect((await monitor.stub().history(2 * HOUR_MS)).summary.addresses[0]).toEqual([ADDRESS, 120]);
});

test("a minute in an unknown format is passed over", async () => {
  const monitor = newMonitor();
  await reportEach(monitor, 2, MINUTE_MS, () => [ADDRESS]);
  const name = Object.keys(await monitor.rows())[1];
  await monitor.inside((_object, { storage }) => storage.kv.put(name, { version: 2 }));
  await monitor.crash();
  expect(await allowedIn(monitor, HOUR_MS)).toBe(1);
  await monitor.report([ADDRESS]);
  expect(await allowedIn(monitor, HOUR_MS)).toBe(2);
});

const withCounters = (monitor) => monitor.stub().history(0, { withCounters: true });
function reportPolicies(monitor, names) {
  const tally = new Tally(8);
  for (const policy of names) tally.count([decision({ policy })], {});
  return monitor.stub().report({ summary: tally.summary(), revision: 0 });
}

test("each report is in the counters once, and a crash takes back nothing that was read", async () => {
  const monitor = newMonitor();
  const read = [];
  for (const atMs of [0, 1, 59_999, 60_000, 125_000, 179_999, 180_000, HOUR_MS, 30 * HOUR_MS]) {
    clock.set(atMs);
    await monitor.report([ADDRESS]);
    read.push((await withCounters(monitor)).counters.totals.allowed);
    if (atMs === 1) await monitor.crash();
  }
  expect(read).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9]);
});

test("in the counters, policies that have gone out of use make room for new ones", async () => {
  const monitor = newMonitor();
  const allowedBy = async () =>
    Object.fromEntries(
      (await withCounters(monitor)).counters.policies.map(([name, { allowed }]) => [name, allowed]),
    );
  await reportPolicies(monitor, ["kept", ...Array.from({ length: 120 }, (_, index) => `once-${index}`)]);
  clock.set(HOUR_MS);
  expect(await allowedBy()).toMatchObject({ kept: 1, "once-0": 1, "weir:other": 21 });

  clock.set(25 * HOUR_MS);
  await reportPolicies(monitor, ["kept"]);
  clock.set(26 * HOUR_MS);
  await reportPolicies(monitor, ["new"]);
  expect(await allowedBy()).toEqual({ kept: 2, new: 1 });
});

test("a policy's name stays text in the metrics", async () => {
  const monitor = newMonitor();
  await reportPolicies(monitor, ['a"} 1\n\\']);
  expect(metricsText(await withCounters(monitor), parseConfig({}))).toContain(
    String.raw`weir_decisions_total{policy="a\"} 1\n\\",outcome="allowed"} 1`,
  );
});
