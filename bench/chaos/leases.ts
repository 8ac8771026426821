import { setTimeout as sleep } from "node:timers/promises";
import { Caller } from "./caller.ts";
import { crashUnderLoad, SPARE_ROUNDS } from "./kill.ts";
import { CAPACITY, PATIENT, QUOTAS } from "./quotas.ts";
import type { Scenario } from "./scenario.ts";
import { type Site, withSite } from "./site.ts";

const ALGORITHMS = ["token-bucket", "sliding-window", "fixed-window"] as const;
const FRONTS = 3;
const TERM_MS = 2000;
/** A Worker may repeat a refusal for this long after it has stopped being true. */
const CACHED_REFUSAL_MS = 1000;

const SITE = {
  policies: Object.fromEntries(ALGORITHMS.map((name) => [name, { ...QUOTAS[name], lease: `${TERM_MS}ms` }])),
  vars: { SETTINGS: PATIENT },
  fronts: FRONTS,
};

interface Result {
  caller: Caller<(typeof ALGORITHMS)[number]>;
  /** The permits of all the leases that storage held after the kill. */
  leased: number;
  /** How many of those leases had some of their term left at the kill. */
  holders: number;
}

/** One lease alone would not show that the object keeps several apart. */
const isTelling = ({ holders }: Result) => holders > 1;

export const leases: Scenario = {
  title: `kill -9 while ${FRONTS} Workers hold leases admits nothing extra, and loses no more than they held`,
  run: (findings, isShort) =>
    withSite(SITE, async (site) => {
      const wanted = isShort ? 1 : 20;
      const results: Result[] = [];
      let telling = 0;
      for (let round = 0; telling < wanted && round < wanted + SPARE_ROUNDS; round++) {
        const latest = await crashAndDrain(site);
        if (latest.every(isTelling)) telling++;
        results.push(...latest);
      }
      findings.require(
        telling === wanted,
        `only ${telling} rounds killed with leases out for every algorithm`,
      );

      // A lease that nobody hands in must be charged when its term ends, and not set free.
      await sleep(TERM_MS + CACHED_REFUSAL_MS);
      for (const { caller, leased } of results) {
        await site.drain(caller);
        const excess = site.admitted(caller) - CAPACITY;
        const excused = leased + caller.count("unanswered");
        const surprises = caller.outcomesOtherThan(200, 429, "unanswered");
        findings.require(excess <= 0, `${caller.policy}: ${excess} over the limit`);
        findings.require(-excess <= excused, `${caller.policy}: lost ${-excess}, and may lose ${excused}`);
        findings.require(caller.degraded === 0, `${caller.policy}: ${caller.degraded} degraded decisions`);
        findings.require(!surprises, `${caller.policy}: ${surprises}`);
      }
      for (const algorithm of ALGORITHMS) {
        const own = results.filter(({ caller }) => caller.policy === algorithm);
        const losses = own.map(({ caller, leased }) => `${CAPACITY - site.admitted(caller)} of ${leased}`);
        findings.note(
          `${algorithm}: leases out in ${own.filter(isTelling).length} of ${own.length} rounds; ` +
            `lost ${losses.join(", ")} leased`,
        );
      }
    }),
};

export const forgottenLeases: Scenario = {
  title: "the same crashes do admit too much when leases are forgotten",
  run: (findings) =>
    withSite({ ...SITE, entry: "bench/chaos/workers/forgetful.ts" }, async (site) => {
      const uncaught = new Set(ALGORITHMS);
      for (let round = 0; uncaught.size > 0 && round < SPARE_ROUNDS; round++) {
        for (const { caller } of await crashAndDrain(site)) {
          const excess = site.admitted(caller) - CAPACITY;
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

/** Takes a new key for each algorithm through a crash, then spends all that is left of it. */
async function crashAndDrain(site: Site): Promise<Result[]> {
  const callers = ALGORITHMS.map((algorithm) => new Caller(algorithm));
  const killedAtMs = await crashUnderLoad(site, callers);
  return Promise.all(
    callers.map(async (caller) => {
      const { storedLeases } = await site.probe(caller);
      await site.drain(caller);
      return {
        caller,
        leased: storedLeases.reduce((sum, { permits }) => sum + permits, 0),
        holders: storedLeases.filter(({ dueAtMs }) => dueAtMs > killedAtMs).length,
      };
    }),
  );
}
