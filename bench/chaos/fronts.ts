import { TIMED_ALGORITHM_NAMES } from "../../src/algorithms/rate.ts";
import { Caller, inParallel, inRotation } from "./caller.ts";
import { allowanceOf, CAPACITY, PATIENT, QUOTAS } from "./quotas.ts";
import type { Scenario } from "./scenario.ts";
import { withSite } from "./site.ts";

const FRONTS = 3;

export const fronts: Scenario = {
  title: `${FRONTS} Workers that share a namespace admit exactly the limit between them`,
  run: (findings) =>
    withSite({ policies: QUOTAS, vars: { SETTINGS: PATIENT }, fronts: FRONTS }, async (site) => {
      const urls = site.urls();
      for (const algorithm of TIMED_ALGORITHM_NAMES) {
        const caller = new Caller(algorithm);
        await inParallel(64, 2 * CAPACITY, (turn) => caller.visit(inRotation(urls, turn)));
        const [admitted, allowance] = [site.admitted(caller), allowanceOf(algorithm)];
        const count = `${algorithm}: ${admitted} of ${allowance} at the origin, ${caller.count(200)} at the caller`;
        const surprises = caller.outcomesOtherThan(200, 429);
        findings.require(admitted === allowance && caller.count(200) === allowance, count);
        findings.require(!surprises, `${algorithm}: ${surprises}`);
        findings.note(count);
      }
    }),
};
