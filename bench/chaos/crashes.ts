import { type AlgorithmName, TIMED_ALGORITHM_NAMES } from "../../src/algorithms/rate.ts";
import { Caller } from "./caller.ts";
import { crashUnderLoad, MAX_LOSS_PER_CRASH, SPARE_ROUNDS } from "./kill.ts";
import { allowanceOf, CAPACITY, SITE_WITH_CREDIT } from "./quotas.ts";
import type { Scenario } from "./scenario.ts";
import { type Site, withSite } from "./site.ts";

interface Result {
  caller: Caller<AlgorithmName>;
  /** The credit that storage held after the last kill. */
  storedCredit: number;
  /** Requests at the origin beyond the allowance. Below 0, permits were lost. */
  excess: number;
}

export const crashes: Scenario = {
  title: "kill -9 under load admits nothing extra, and loses no more than it may",
  run: (findings, isShort) =>
    withSite(SITE_WITH_CREDIT, async (site) => {
      const wanted = isShort ? 3 : 20;
      const results: Result[] = [];
      let telling = 0;
      for (let round = 1; telling < wanted && round <= wanted + SPARE_ROUNDS; round++) {
        // A second crash finds a bucket that has already been charged for one.
        const kills = round % 3 === 0 ? 2 : 1;
        const latest = await crashAndDrain(site, kills);
        for (const { caller, excess } of latest) {
          const name = `round ${round}, ${caller.policy}`;
          const excused = caller.count("unanswered") + kills * MAX_LOSS_PER_CRASH;
          const surprises = caller.outcomesOtherThan(200, 429, "unanswered");
          findings.require(excess <= 0, `${name}: ${excess} over the limit`);
          findings.require(-excess <= excused, `${name}: lost ${-excess}, and may lose ${excused}`);
          findings.require(
            caller.count(200) <= site.admitted(caller),
            `${name}: a 200 that the origin never gave`,
          );
          findings.require(!surprises, `${name}: ${surprises}`);
        }
        if (latest.every(({ storedCredit }) => storedCredit > 0)) telling++;
        results.push(...latest);
      }
      findings.require(
        telling === wanted,
        `only ${telling} rounds killed with credit open for every algorithm`,
      );

      await site.runtime.restart();
      for (const { caller } of results) {
        const outcome = await caller.visit(site.runtime.url);
        findings.require(outcome === 429, `${caller.policy}: a spent key got ${outcome} after later crashes`);
      }
      for (const algorithm of TIMED_ALGORITHM_NAMES) {
        const own = results.filter(({ caller }) => caller.policy === algorithm);
        const open = own.filter(({ storedCredit }) => storedCredit > 0).length;
        const losses = own.map(({ excess }) => -excess).join(", ");
        findings.note(
          `${algorithm}: credit open in ${open} of ${own.length} rounds; lost ${losses} of ${CAPACITY}`,
        );
      }
    }),
};

export const unchargedCredit: Scenario = {
  title: "the same crashes do admit too much when credit is not charged",
  run: (findings) =>
    withSite({ ...SITE_WITH_CREDIT, entry: "bench/chaos/workers/uncharged.ts" }, async (site) => {
      const uncaught = new Set<string>(TIMED_ALGORITHM_NAMES);
      for (let round = 0; uncaught.size > 0 && round < SPARE_ROUNDS; round++) {
        for (const { caller, excess } of await crashAndDrain(site, 1)) {
          if (excess > 0 && uncaught.delete(caller.policy))
            findings.note(`${caller.policy}: ${excess} over the limit`);
        }
      }
      findings.require(
        uncaught.size === 0,
        `the crashes cannot show the fault for ${[...uncaught].join(", ")}`,
      );
    }),
};

/** Takes a new key for each algorithm through the crashes, then spends all that is left of it. */
async function crashAndDrain(site: Site, kills: number): Promise<Result[]> {
  const callers = TIMED_ALGORITHM_NAMES.map((algorithm) => new Caller(algorithm));
  for (let kill = 0; kill < kills; kill++) await crashUnderLoad(site, callers);
  return Promise.all(
    callers.map(async (caller) => {
      const { storedCredit } = await site.probe(caller);
      await site.drain(caller);
      return { caller, storedCredit, excess: site.admitted(caller) - allowanceOf(caller.policy) };
    }),
  );
}
