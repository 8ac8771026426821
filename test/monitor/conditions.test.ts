import { expect, test } from "vitest";
import { judge } from "../../src/monitor/conditions.ts";
import { messageOf } from "../../src/monitor/webhook.ts";

const TERMS = { threshold: 0.25, forMs: 60_000, minRequests: 10 };

/** A report every `everyS` seconds from `fromS` until before `toS`, each with `bad` of `total` requests. */
const span = (fromS, toS, bad, total, everyS = 2) =>
  Array.from({ length: Math.ceil((toS - fromS) / everyS) }, (_, index) => ({
    atS: fromS + index * everyS,
    bad,
    total,
  }));

/** The seconds at which the condition begins and ends. */
function changesOf(...spans) {
  const changes = [];
  let state = {};
  for (const { atS, ...evidence } of spans.flat()) {
    const next = judge(state, evidence, TERMS, atS * 1000);
    if (Boolean(next.alert) !== Boolean(state.alert))
      changes.push(`${next.alert ? "begins" : "ends"} ${atS}`);
    state = next;
  }
  return changes;
}

test.each([
  [
    "an outage begins and ends a minute late",
    [span(0, 100, 5, 5, 1), span(100, 600, 0, 5, 1)],
    ["begins 60", "ends 160"],
  ],
  ["a shorter one is no alert", [span(0, 40, 5, 5), span(40, 600, 0, 5)], []],
  ["a share under the threshold is none", [span(0, 600, 24, 100)], []],
  ["a few errors in thin traffic are none", [span(0, 900, 1, 1, 100)], []],
  ["a burst, and one more error an hour later, are none", [span(0, 4, 50, 50), span(3600, 3601, 1, 1)], []],
  [
    "a share that hovers at the threshold is one alert",
    [span(0, 100, 30, 100), span(100, 200, 20, 100), span(200, 300, 30, 100)],
    ["begins 64"],
  ],
  [
    "a short recovery does not end it",
    [span(0, 100, 5, 5), span(100, 130, 0, 5), span(130, 600, 5, 5)],
    ["begins 64"],
  ],
  [
    "silence does not end it, and the traffic that returns does",
    [span(0, 100, 5, 5), span(100, 9000, 0, 0), span(9000, 9600, 0, 5)],
    ["begins 64", "ends 9064"],
  ],
  [
    "with a request a minute, each change takes twenty of them",
    [span(0, 1800, 1, 1, 60), span(1800, 9000, 0, 1, 60)],
    ["begins 1140", "ends 2940"],
  ],
  [
    "old errors raise no alert once the origin answers again",
    [span(0, 1140, 1, 1, 60), span(9000, 20_000, 0, 1, 60)],
    [],
  ],
])("%s", (_title, spans, changes) => {
  expect(changesOf(...spans)).toEqual(changes);
});

test("a message says what, how much and since when", () => {
  const alert = { condition: "originErrors", sinceMs: Date.UTC(2100, 0, 1, 3, 4, 5), share: 2 / 3 };
  expect([messageOf(alert), messageOf({ ...alert, endedAtMs: alert.sinceMs + 431_234 }, "shop")]).toEqual([
    "Weir: The origin is failing: 66.7% of the requests to it got a 5xx or no answer, since 2100-01-01 03:04:05 UTC.",
    "Weir (shop): The origin is back. The trouble began at 2100-01-01 03:04:05 UTC, and lasted 7m.",
  ]);
});
