import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { workersHost } from "../../src/limiter/workers-host.ts";
import { START_MS } from "../support/clock.ts";
import { newMonitor, newSite } from "./support.ts";

let messages: [atS: number, text: string][];
const nowS = () => (Date.now() - START_MS) / 1000;

beforeEach(() => {
  vi.useFakeTimers({ toFake: ["Date", "setTimeout", "clearTimeout"], now: START_MS });
  // A polled handoff needs real time, which these tests do not have.
  vi.spyOn(workersHost, "handoff").mockImplementation(() => Promise.withResolvers());
  messages = [];
  for (const level of ["info", "error"])
    vi.spyOn(console, level).mockImplementation((line) => {
      const { event, text } = JSON.parse(line);
      if (event.startsWith("alert")) messages.push([nowS(), text]);
    });
});
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

/** The origin does with each call what its query says: it answers `afterS` later, or never. */
const origin = {
  fetch(url) {
    const { afterS, status = 200, cache = "DYNAMIC" } = Object.fromEntries(new URL(url).searchParams);
    const answer = () =>
      new Response(null, { status: Number(status), headers: { "CF-Cache-Status": cache } });
    return new Promise((resolve) => afterS && setTimeout(() => resolve(answer()), 1000 * Number(afterS)));
  },
};
const [GOOD, HUNG, FAILED] = ["afterS=0.05", "", "afterS=0.05&status=503"];

/**
 * Makes the visits that `visitsAt` gives for each second, through the isolates in turn, and gives `stats` at the end.
 * It runs inside a real monitor, so that virtual time covers both sides.
 */
const run = (untilS, visitsAt, { isolates = 1, originTimeout = "100s", table = undefined } = {}) =>
  newMonitor().inside(async (monitor) => {
    const site = newSite(
      { origin: table ?? origin, settings: { originTimeout } },
      { MONITOR: { getByName: () => monitor } },
    );
    const fronts = Array.from({ length: isolates }, () => site.front());
    const headers = { "CF-Connecting-IP": "192.0.2.7" };
    for (let second = 0, turn = 0; second < untilS; second++) {
      for (const visit of visitsAt(second)) {
        const [query, host = "example.com"] = [visit].flat();
        fronts[turn++ % isolates].send(`https://${host}/?${query}`, { headers });
      }
      await vi.advanceTimersByTimeAsync(1000);
    }
    const stats = await fronts[0].call("stats");
    const told = messages;
    // What still waits is let run out, and what that leads to is no part of the story.
    messages = [];
    await vi.runAllTimersAsync();
    messages = told;
    return stats;
  });

/** When the last message says that the trouble began and ended, in seconds. */
function toldSpan() {
  const [, time, count, unit] = /began at (.*) UTC, and lasted (\d+)(s|m)/.exec(messages.at(-1)[1]);
  const beganS = (Date.parse(`${time}Z`) - START_MS) / 1000;
  return [beganS, beganS + count * (unit === "m" ? 60 : 1)];
}
const near = (atS) => expect.toSatisfy((toldS) => Math.abs(toldS - atS) <= 3);

test.each([
  ["in one isolate", {}],
  ["if each isolate gets only one of its calls", { isolates: 90 }],
  ["if no call ever ends, as when its visitor has left", { originTimeout: "1h" }],
])("an origin that never answers is told of within 30 s, with true times, %s", async (_how, options) => {
  const stats = await run(210, (second) => [second >= 10 && second < 100 ? HUNG : GOOD], options);
  expect(messages).toEqual([
    [
      expect.toSatisfy((atS) => atS < 40),
      expect.stringMatching(/is failing: 100% .* since 2100-01-01 00:00:10 UTC/),
    ],
    [expect.toSatisfy((atS) => atS < 170), expect.stringContaining("is back")],
  ]);
  expect(toldSpan()).toEqual([10, near(100)]);
  expect(stats.origin.late).toBe(90);
  expect(stats.series.find(({ atMs }) => atMs === START_MS + 50_000).origin.requests).toBe(10);
});

test("answers from Cloudflare's cache do not hide it", async () => {
  const { alerts } = await run(30, () => [HUNG, `${GOOD}&cache=HIT`]);
  expect(alerts).toMatchObject([{ condition: "originErrors", sinceMs: START_MS }]);
});

test("when only some calls time out, the trouble is dated by when they began", async () => {
  await run(290, (second) => [GOOD, second >= 10 && second < 100 ? HUNG : GOOD]);
  expect(toldSpan()).toEqual([near(10), near(100)]);
});

test.each([
  [
    "long polls that far outnumber the pages",
    (second) => [...Array(3).fill("afterS=55"), ...(second % 12 ? [] : [GOOD])],
  ],
  [
    "long polls alone, which are renewed together",
    (second) => (second % 50 ? [] : Array(40).fill("afterS=50")),
  ],
  ["long polls that are never answered, beside pages", () => [HUNG, GOOD]],
  ["a few slow exports at night", (second) => (second % 15 ? [] : ["afterS=80"])],
])("a healthy site with %s raises no alert", async (_what, visitsAt) => {
  const stats = await run(100, visitsAt, { originTimeout: "1h" });
  expect([stats.origin.late > 0, messages]).toEqual([true, []]);
});

test("errors that come at once must still last for a minute", async () => {
  await run(70, () => [FAILED]);
  expect(messages).toEqual([[expect.toSatisfy((atS) => atS >= 60), expect.stringContaining("is failing")]]);
});

test.each([
  [[FAILED, GOOD, GOOD, GOOD], true],
  [[GOOD, GOOD, GOOD, FAILED], false],
])("on a quiet site the latest evidence stands: after %j, recovering is %s", async (latest, isRecovering) => {
  const visitsAt = (second) =>
    second < 70 ? [FAILED] : second % 5 ? [] : latest.slice(second / 5 - 14).slice(0, 1);
  expect((await run(1200, visitsAt)).alerts).toMatchObject([{ condition: "originErrors", isRecovering }]);
});

test.each([
  ["fails", FAILED, "a.example", "a.example"],
  ["hangs", HUNG, "a.example", "a.example"],
  ["fails", FAILED, "any.example", "other hosts"],
])(
  "a quiet origin that %s has its own alert, however well a busy one answers (%#)",
  async (_, query, host, words) => {
    const table = { "a.example": origin, "b.example": origin, "*": origin };
    const visitsAt = (second) => [[second < 100 ? query : GOOD, host], ...Array(5).fill([GOOD, "b.example"])];
    await run(200, visitsAt, { table, isolates: 2 });
    expect(messages.map(([, text]) => /^Weir: (.*?)(:|\. )/.exec(text)[1])).toEqual([
      `The origin of ${words} is failing`,
      `The origin of ${words} is back`,
    ]);
    expect(toldSpan()).toEqual([near(0), near(100)]);
  },
);
