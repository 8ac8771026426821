import { setTimeout as sleep } from "node:timers/promises";
import { Caller, inParallel } from "./caller.ts";
import type { Scenario } from "./scenario.ts";
import { type Site, withSite } from "./site.ts";

const LIMIT = 50;
const CONNECTIONS = 200;
const BYSTANDER_GAP_MS = 50;

const POLICIES = {
  scarce: { limit: LIMIT, period: "366d" },
  ample: { limit: 1e9, period: "1d" },
  // With no fallback, a 200 means that the key's own object answered in time.
  bystander: { limit: 1, period: "1d", onError: "deny" },
};

interface Flood {
  name: string;
  policy: keyof typeof POLICIES;
  fault?: "stall" | "overload";
  requests: number;
  admits: number;
}

const floodsOf = (scale: number): Flood[] => [
  { name: "a key that runs out", policy: "scarce", requests: 2000 * scale, admits: LIMIT },
  { name: "a key that keeps granting", policy: "ample", requests: 2000 * scale, admits: 2000 * scale },
  // Each of these waits out the deadline. The one isolate then counts by itself, up to the limit.
  { name: "an object that stalls", policy: "scarce", fault: "stall", requests: 400 * scale, admits: LIMIT },
  { name: "an overloaded object", policy: "scarce", fault: "overload", requests: 1000 * scale, admits: 0 },
];

export const floods: Scenario = {
  title: "a flood leaves other keys answered, and does not pass when its object fails",
  run(findings, isShort) {
    const plans = floodsOf(isShort ? 1 : 10).map((flood) => ({ ...flood, caller: new Caller(flood.policy) }));
    const faults = Object.fromEntries(
      plans.flatMap(({ caller, fault }) => (fault ? [[caller.key, fault]] : [])),
    );
    return withSite({ policies: POLICIES, vars: { FAULTS: faults } }, async (site) => {
      for (const { name, caller, fault, requests, admits } of plans) {
        const flood = inParallel(
          CONNECTIONS,
          requests,
          async () => (await caller.visit(site.runtime.url)) !== "hung",
        );
        const { asked, answered, slowestMs } = await visitOtherKeysDuring(flood, site);
        const { degraded } = caller;
        const surprises = caller.outcomesOtherThan(200, 429);

        const count = `${name}: ${site.admitted(caller)} of ${requests} at the origin, ${degraded} degraded`;
        const others = `${answered} of ${asked} other keys answered, the slowest in ${slowestMs} ms`;
        findings.require(
          site.admitted(caller) === admits && caller.count(200) === admits,
          `${count}; expected ${admits}`,
        );
        findings.require(fault ? degraded > 0 : degraded === 0, count);
        findings.require(!surprises, `${name}: ${surprises}`);
        findings.require(answered === asked, `${name}: ${others}`);
        findings.note(`${count}; ${others}`);
      }
    });
  },
};

async function visitOtherKeysDuring(flood: Promise<void>, site: Site) {
  const tally = { asked: 0, answered: 0, slowestMs: 0 };
  const ended = flood.then(() => true);
  do {
    const bystander = new Caller("bystander");
    const startedAtMs = Date.now();
    tally.asked++;
    if ((await bystander.visit(site.runtime.url)) === 200 && site.admitted(bystander) === 1) tally.answered++;
    tally.slowestMs = Math.max(tally.slowestMs, Date.now() - startedAtMs);
  } while (!(await Promise.race([ended, sleep(BYSTANDER_GAP_MS, false)])));
  return tally;
}
