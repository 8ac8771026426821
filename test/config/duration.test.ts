import fc from "fast-check";
import { expect, test } from "vitest";
import { MAX_PERIOD_MS } from "../../src/bounds.ts";
import { duration, formatDuration, lifetime, period } from "../../src/config/duration.ts";
import { parse } from "../../src/config/parse.ts";

const read = (input, schema = duration(0, MAX_PERIOD_MS)) => parse(schema, input, "field");

test.each([
  ["250ms", 250],
  ["250 Milliseconds", 250],
  ["1.5s", 1500],
  [".5 sec", 500],
  ["1.1s", 1100],
  [" 30\u00a0S ", 30_000],
  ["1m", 60_000],
  ["15 MIN", 900_000],
  ["2 hours", 7_200_000],
  ["1Hr", 3_600_000],
  ["1d", 86_400_000],
  ["2 weeks", 1_209_600_000],
  ["1h30m", 5_400_000],
  ["1H 30M", 5_400_000],
  ["1 day, 2 hours and 1.5 s", 93_601_500],
  ["1w1d", 691_200_000],
  ["minute", 60_000],
  [" Day ", 86_400_000],
  ["366d", MAX_PERIOD_MS],
  ["0", 0],
  [0, 0],
])("%j is %i ms", (input, durationMs) => {
  expect(read(input)).toBe(durationMs);
});

test.each([
  [60, 'field: 60 is ambiguous without a unit; write "60s" or "60ms"'],
  ["60", 'field: "60" is ambiguous without a unit'],
  ["1M", "minutes or months"],
  ["3 months", "write days"],
  ["year", "write days"],
  ["1 M", "minutes or months"],
  ["0.5ms", 'expected whole milliseconds, got "0.5ms"'],
  ["367d", 'expected a duration from 0ms to 366d, got "367d"'],
  [`${"9".repeat(400)}s`, "expected a duration from"],
])("%j is refused with its cause", (input, message) => {
  expect(() => read(input)).toThrow(message);
});

test.each([
  "",
  "s",
  "-1s",
  "1,5s",
  "1h30",
  "30m1h",
  "1m1m",
  "1h,",
  "1 1s",
  "1e3s",
  "1 year",
  "01:30",
  "month",
  "forever",
  null,
  true,
  {},
])("%j is no duration", (input) => {
  expect(() => read(input)).toThrow('field: expected a duration such as "250ms"');
});

test.each([
  ["month", [" Month ", "1 month", "1 months", "1mo", "Monthly"]],
  ["3 months", ["3months", "3\u00a0Months", "3mo", "03 month", "quarter", "1 Quarter", "quarterly"]],
  ["6 months", ["2 quarters"]],
  ["12 months", ["year", "1y", "1 yr", "Yearly", "annual", "annually", "4 quarters"]],
  ["1h", ["hourly"]],
  ["1d", ["daily", " DAILY "]],
  ["1w", ["Weekly"]],
])("the period %j is also %j", (clean, spellings) => {
  const wanted = clean.includes("month") ? clean : read(clean);
  for (const input of [clean, ...spellings]) expect(read(input, period), input).toBe(wanted);
});

test.each([
  [0, "from 1ms to 366d"],
  ["0 months", "expected 1 to 12 months"],
  ["2 years", "expected 1 to 12 months"],
  ["1.5 months", "whole months"],
  ["1 year 2 months", "whole months"],
  ["3M", "minutes or months"],
  ["2 daily", "expected a duration"],
  ["biweekly", "expected a duration"],
])("%j is no period", (input, message) => {
  expect(() => read(input, period)).toThrow(message);
});

test("a lifetime may be for ever", () => {
  expect([read("Forever", lifetime), read("400d", lifetime)]).toEqual([null, 400 * 86_400_000]);
});

test("a duration is written in its largest whole unit, and reads back the same", () => {
  expect([1, 1500, 60_000, 5_400_000, 604_800_000].map(formatDuration)).toEqual([
    "1ms",
    "1500ms",
    "1m",
    "90m",
    "7d",
  ]);
  fc.assert(
    fc.property(fc.integer({ min: 0, max: MAX_PERIOD_MS }), (ms) => read(formatDuration(ms)) === ms),
    { seed: 1 },
  );
});
