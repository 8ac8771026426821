import { expect, test } from "vitest";
import { BusyCounts, NameSet, Peaks } from "../../../src/cli/suggest/tallies.ts";
import { addressOf } from "./sites.ts";

test("a busy address is counted exactly among a crowd that is too large to keep", () => {
  const [counts, peaks, seen] = [new BusyCounts(900_000, 60_000), new Peaks(1000), new NameSet()];
  for (let at = 0; at < 200_000; at++) {
    const address = at % 1000 === 0 ? "busy" : addressOf(11, at);
    peaks.reach(address, counts.add(address, at));
    seen.add(address);
  }
  expect(peaks.get("busy")).toBe(200);
  expect(peaks.size).toBeLessThanOrEqual(1000);
  expect(counts.add(addressOf(11, 1), 200_000)).toBe(1);
  expect(seen.size / 199_801).toBeCloseTo(1, 2);
});

test("a count covers only its span", () => {
  const counts = new BusyCounts(60_000, 5000);
  const each = [0, 30_000, 59_000, 60_000, 200_000].map((atMs) => counts.add("a", atMs));
  expect(each).toEqual([1, 2, 3, 3, 1]);
});
