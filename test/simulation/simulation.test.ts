import { expect, test } from "vitest";
import { simulatorWith } from "./faults.ts";

const SEEDS = Array.from({ length: 8 }, (_, index) => index + 1);

test("every guarantee holds for the fixed seeds, which meet every kind of trouble", async () => {
  const { simulate, tally } = await simulatorWith();
  const tallies = [];
  for (const seed of SEEDS) {
    const result = await simulate(seed);
    expect(result.failures.join("\n\n")).toBe("");
    tallies.push(tally(result));
  }
  for (const name of Object.keys(tallies[0]))
    expect(
      tallies.some((counts) => counts[name] > 0),
      name,
    ).toBe(true);
});

test("a seed repeats its run exactly", async () => {
  const { simulate } = await simulatorWith();
  const historyOf = async (seed) => JSON.stringify((await simulate(seed)).outcomes);
  const [first, other, again] = [await historyOf(7), await historyOf(8), await historyOf(7)];
  expect([again === first, other === first]).toEqual([true, false]);
});
