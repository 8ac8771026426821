import { expect, test } from "vitest";
import { toBars } from "../../src/dashboard/page/chart/bars.ts";
import { formatSpan } from "../../src/dashboard/page/format.ts";
import { noOriginCounts } from "../../src/monitor/tally.ts";
import { formatShare } from "../../src/wording.ts";

test("bars sum the points that they cover, for all traffic or one policy", () => {
  const counts = (allowed) => ({ allowed, refused: 1, wouldRefuse: 0, degraded: 0 });
  const series = [
    { atMs: 20, ...counts(5), policies: [{ policy: "api", ...counts(2) }] },
    { atMs: 30, ...counts(7), policies: [] },
    { atMs: 40, ...counts(9), policies: [{ policy: "api", ...counts(4) }] },
  ].map((point) => ({ ...point, origin: noOriginCounts() }));
  expect(toBars(series, 30, {})).toMatchObject([
    { atMs: 0, allowed: 5, refused: 1 },
    { atMs: 30, allowed: 16, refused: 2 },
  ]);
  expect(toBars(series, 30, { policy: "api" })).toMatchObject([{ allowed: 2 }, { allowed: 4, refused: 1 }]);
});

test("a span is given in its two largest units", () => {
  expect([-5, 1, 59_001, 3_599_000, 3_660_000, 90_000_000].map(formatSpan)).toEqual([
    "0 s",
    "1 s",
    "1 min 0 s",
    "59 min 59 s",
    "1 h 1 min",
    "1 d 1 h",
  ]);
});

test("a share is never rounded to all or nothing", () => {
  expect([0, 1, 500, 999, 1000].map((part) => formatShare(part, 1000))).toEqual([
    "0%",
    "<1%",
    "50%",
    ">99%",
    "100%",
  ]);
  expect(formatShare(0, 0)).toBe("0%");
});
