import { expect, test } from "vitest";
import { formatDate, formatStart, toWindowBars } from "../../src/dashboard/page/usage/windows.ts";

const HOUR_MS = 60 * 60 * 1000;
const window = (startsAtMs, endsAtMs, used = 1) => ({
  startsAtMs,
  endsAtMs,
  used,
  fromTopUps: 0,
  overage: 0,
});

test("bars run from the oldest window, with one empty bar for each idle stretch", () => {
  expect(toWindowBars([window(50, 60, 7), window(10, 20, 5), window(0, 10, 3)])).toEqual([
    window(0, 10, 3),
    window(10, 20, 5),
    window(20, 50, 0),
    window(50, 60, 7),
  ]);
});

test("only the latest 24 bars are charted", () => {
  const bars = toWindowBars(Array.from({ length: 1000 }, (_, at) => window(999 - at, 1000 - at)));
  expect([bars.length, bars[0], bars.at(-1)]).toEqual([24, window(976, 977), window(999, 1000)]);
});

test("a date is in the policy's zone, and has a time unless that is midnight there", () => {
  const atMs = Date.UTC(2026, 1, 1);
  expect(formatDate(atMs, "UTC")).toBe("Feb 1, 2026");
  expect(formatDate(atMs, "America/New_York")).toBe("Jan 31, 2026 19:00");
});

test("an axis names hours, days or years, by the length of the windows", () => {
  const labels = [1, 23, 31 * 24, 365 * 24].map((hours) =>
    formatStart(Date.UTC(2026, 1, 1, 9), window(0, hours * HOUR_MS), "UTC"),
  );
  expect(labels).toEqual(["09:00", "Feb 1", "Feb 1", "2026"]);
});
