import { describe, expect, test } from "vitest";
import { FAULTS, simulatorWith } from "./faults.ts";

const SEEDS = Array.from({ length: 20 }, (_, index) => index + 1);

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

describe("the simulator finds that", () => {
  test.each(Object.entries(FAULTS))("%s", async (_name, fault) => {
    const { simulate } = await simulatorWith(fault);
    // A change to the simulator gives each seed another run. The search then takes longer, until `seed` is updated.
    for (let seed = fault.seed; seed < fault.seed + 300; seed++) {
      const { failures } = await simulate(seed, [fault.trial ?? "traffic"]);
      const report = failures.find((failure) => fault.message.test(failure));
      if (report) return expect(report).toMatch(new RegExp(`^Seed ${seed}, key `));
    }
    expect.unreachable("no seed showed the fault");
  });
});
