import { describe, expect, test } from "vitest";
import { FAULTS, simulatorWith } from "../simulation/faults.ts";

/** A default run has this many. */
const SEEDS = 70;

describe("the simulator finds that", () => {
  test.each(Object.entries(FAULTS))("%s", async (_name, fault) => {
    const { simulate } = await simulatorWith(fault);
    for (let seed = 1; seed <= SEEDS; seed++) {
      const { failures } = await simulate(seed, [fault.trial]);
      const report = failures.find((failure) => fault.message.test(failure));
      if (report) return expect(report).toMatch(new RegExp(`^Seed ${seed}, ${fault.trial}, `));
    }
    expect.unreachable("no seed showed the fault");
  });
});
