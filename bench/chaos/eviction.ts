import { setTimeout as sleep } from "node:timers/promises";
import { TIMED_ALGORITHM_NAMES } from "../../src/algorithms/rate.ts";
import { Caller, inParallel, inRotation } from "./caller.ts";
import { allowanceOf, CAPACITY, SITE_WITH_CREDIT } from "./quotas.ts";
import type { Scenario } from "./scenario.ts";
import { withSite } from "./site.ts";

/** workerd evicts after ten idle seconds. A look wakes the object, so a wait that was too short starts over. */
const IDLE_WAITS_MS = [12_500, 25_000];

export const eviction: Scenario = {
  title: "a busy key that idles until it is evicted loses nothing",
  run: (findings) =>
    withSite(SITE_WITH_CREDIT, async (site) => {
      const callers = TIMED_ALGORITHM_NAMES.map((algorithm) => new Caller(algorithm));
      const probeAll = () => Promise.all(callers.map(site.probe));
      // This ends about halfway through a credit, so that there is something to lose.
      const turns = (CAPACITY / 5) * callers.length;
      await inParallel(16, turns, (turn) => inRotation(callers, turn).visit(site.runtime.url));
      const busy = await probeAll();
      findings.require(
        busy.some(({ storedCredit }) => storedCredit > 0),
        "no key had credit open when it fell idle",
      );

      let isEvicted = false;
      for (const waitMs of IDLE_WAITS_MS) {
        await sleep(waitMs);
        isEvicted = (await probeAll()).every(({ instance }, index) => instance !== busy[index]?.instance);
        if (isEvicted) break;
      }
      findings.require(isEvicted, "an idle object was never evicted");

      for (const [index, caller] of callers.entries()) {
        await site.drain(caller);
        const [admitted, allowance] = [site.admitted(caller), allowanceOf(caller.policy)];
        const count = `${caller.policy}: ${admitted} of ${allowance} at the origin, ${caller.count(200)} at the caller`;
        findings.require(admitted === allowance && caller.count(200) === allowance, count);
        findings.note(`${count}; fell idle with a credit of ${busy[index]?.storedCredit}`);
      }
    }),
};
