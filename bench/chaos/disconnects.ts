import { randomInt } from "node:crypto";
import { TIMED_ALGORITHM_NAMES } from "../../src/algorithms/rate.ts";
import { Caller, inParallel, inRotation, type Outcome } from "./caller.ts";
import type { Scenario } from "./scenario.ts";
import { withSite } from "./site.ts";

const SHARE_THAT_LEAVE = 0.05;
const MAX_STAY_MS = 20;
const TIGHT_PER_SECOND = 20;

/** Four keys that always grant, and so share calls, and one that keeps going between grants and cached refusals. */
const POLICIES = {
  ...Object.fromEntries(
    TIMED_ALGORITHM_NAMES.map((algorithm) => [algorithm, { algorithm, limit: 100_000, period: "1s" }]),
  ),
  tight: { limit: TIGHT_PER_SECOND, period: "1s" },
};

export const disconnects: Scenario = {
  title: "hot keys whose clients disconnect at random see no 5xx, no hang and no degraded decision",
  run: (findings, isShort) =>
    withSite({ policies: POLICIES }, async (site) => {
      const requests = isShort ? 10_000 : 1_000_000;
      const tight = new Caller("tight");
      const callers = [...TIMED_ALGORITHM_NAMES.map((algorithm) => new Caller<string>(algorithm)), tight];
      const startedAtMs = Date.now();
      await inParallel(64, requests, async (turn) => {
        const leaveAfterMs = Math.random() < SHARE_THAT_LEAVE ? randomInt(MAX_STAY_MS) : undefined;
        // A wedged Worker would otherwise take days to fail.
        return (await inRotation(callers, turn).visit(site.runtime.url, leaveAfterMs)) !== "hung";
      });
      const seconds = (Date.now() - startedAtMs) / 1000;

      for (const caller of callers) {
        const surprises = caller.outcomesOtherThan(200, "left", ...(caller === tight ? [429] : []));
        const unexplained = site.admitted(caller) - caller.count(200);
        findings.require(!surprises, `${caller.policy}: ${surprises}`);
        findings.require(
          unexplained >= 0 && unexplained <= caller.count("left"),
          `${caller.policy}: ${site.admitted(caller)} at the origin, but ${caller.count(200)} at the caller`,
        );
      }
      const total = (outcome: Outcome) => callers.reduce((sum, caller) => sum + caller.count(outcome), 0);
      const allowance = Math.floor(TIGHT_PER_SECOND * (1 + seconds));
      const tightCount = `the tight key: ${site.admitted(tight)} at the origin, of at most ${allowance}`;
      // What befalls a client that has left shows only in the log, which always has the first event of each kind.
      const firstLogged = (event: string) =>
        site.runtime.logs.find((line) => line.includes(`"event":"${event}"`));
      const [outage, failure] = [firstLogged("degraded"), firstLogged("internal-error")];
      findings.require(site.admitted(tight) <= allowance, tightCount);
      findings.require(outage === undefined, `a decision was degraded: ${outage}`);
      findings.require(failure === undefined, `the Worker failed: ${failure}`);
      findings.require(total("left") > 0, "no client left before its answer");
      findings.note(
        `${requests} requests: ${total(200)} granted, ${total(429)} refused, ${total("left")} left early`,
      );
      findings.note(tightCount);
    }),
};
