import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Caller, inParallel } from "./caller.ts";
import { PATIENT } from "./quotas.ts";
import type { Scenario } from "./scenario.ts";
import { withSite } from "./site.ts";

const VISITORS = { limit: 600, period: "1m", burst: 300, overdraft: 50 };
const REFILL_PER_MS = VISITORS.limit / 60_000;
/** An object does not store what refills within ten seconds. */
const UNSTORED = 10_000 * REFILL_PER_MS;
const MAX_CREDIT = VISITORS.burst / 10;
/** By then an isolate has told the object of all that it has overdrawn. */
const TOLD_MS = 1000;

export const overdrafts: Scenario = {
  title: "kill -9 under an overdraft forgets at most ten seconds of refill, and what was still untold",
  run: (findings, isShort) =>
    withSite({ policies: { visitors: VISITORS }, vars: { SETTINGS: PATIENT } }, async (site) => {
      const excesses: number[] = [];
      for (let round = 0; round < (isShort ? 2 : 20); round++) {
        // The first caller has spent too little to be stored, and the second so much that forgetting it would show.
        const spent = [randomInt(UNSTORED / 2, UNSTORED), randomInt(2.5 * UNSTORED, VISITORS.burst)];
        const callers = spent.map(() => new Caller("visitors"));
        const isTold = round % 2 === 0;
        const startedAtMs = Date.now();
        for (const [at, caller] of callers.entries())
          await inParallel(8, spent[at] ?? 0, () => caller.visit(site.runtime.url));
        if (isTold) await sleep(TOLD_MS);
        await site.runtime.restart();

        for (const caller of callers) {
          await site.drain(caller);
          const allowance = VISITORS.burst + Math.ceil((Date.now() - startedAtMs) * REFILL_PER_MS);
          const excess = site.admitted(caller) - allowance;
          const bound = UNSTORED + (isTold ? 0 : VISITORS.overdraft);
          findings.require(excess <= bound, `round ${round}: ${excess} over the limit, and may be ${bound}`);
          const lost = VISITORS.burst - site.admitted(caller);
          findings.require(lost <= MAX_CREDIT, `round ${round}: lost ${lost}, and may lose ${MAX_CREDIT}`);
          excesses.push(excess);
        }
      }
      findings.require(Math.max(...excesses) > 0, "no crash forgot anything, so the bound was not tried");
      findings.note(
        `at most ${Math.max(...excesses)} over the limit, in ${excesses.length} crashes of a key`,
      );
    }),
};
