import { describe, expect, test } from "vitest";
import { FAULTS, simulatorWith } from "../simulation/faults.ts";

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
