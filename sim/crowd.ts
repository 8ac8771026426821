import { sleep } from "../src/clock.ts";
import { Policies } from "../src/config/policy.ts";
import { connect } from "../src/limiter/connect.ts";
import { embeddedLimiter } from "../src/limiter/embedded.ts";
import { plainHost } from "../src/limiter/host.ts";
import type { Namespace } from "../src/limiter/namespace.ts";
import { Random } from "./random.ts";
import { TIMEOUT_MS } from "./scenario.ts";
import { KeyHome } from "./world/key-home.ts";
import { Time } from "./world/time.ts";
import { START_MS } from "./world/world.ts";

/* One key that is asked far more often than its object could answer, which is about 1,000 calls a second. */

export const CROWD = { isolates: 200, checksPerSecond: 51_000, roundTripMs: 200, seconds: 20 };
export const CROWD_TARGETS = { grantsPerSecond: 50_000, callsPerSecond: 1000 };
const POLICY = { limit: 60_000, period: "1s", lease: "10s" };
/** The first seconds are counted apart, as no isolate holds a lease when they begin. */
const START_UP_MS = 2000;
/** Each isolate gets its checks in small bursts, this far apart on average. */
const GAP_MS = 40;

export interface CrowdResult {
  grantsPerSecond: number;
  callsPerSecond: number;
  /** The calls in the busiest second, after start-up and during it. */
  mostCalls: number;
  mostCallsAtStart: number;
  shareThatWaited: number;
  isMet: boolean;
}

export async function simulateCrowd(seed: number): Promise<CrowdResult> {
  const [random, time] = [new Random(seed), new Time(START_MS)];
  const home = new KeyHome(time, random, 0);
  const policies = new Policies({ site: POLICY }, "policies");
  const elapsedMs = () => time.now() - START_MS;
  const callsBySecond = Array.from({ length: CROWD.seconds }, () => 0);
  const counts = { checks: 0, grants: 0, waits: 0 };

  async function run(commands: string): Promise<string> {
    await sleep(time, CROWD.roundTripMs / 2);
    const second = Math.floor(elapsedMs() / 1000);
    if (second < CROWD.seconds) callsBySecond[second] = (callsBySecond[second] ?? 0) + 1;
    const replies = await home.run(commands);
    await sleep(time, CROWD.roundTripMs / 2);
    return replies;
  }

  async function serve(): Promise<void> {
    const host = plainHost(time, random.next);
    const namespace: Namespace = { getByName: () => ({ run }), jurisdiction: () => namespace };
    const limiter = embeddedLimiter(
      { host, backend: connect(namespace, { timeoutMs: TIMEOUT_MS }, host) },
      policies,
    );
    async function check(): Promise<void> {
      const askedAtMs = elapsedMs();
      const { allowed, degraded } = await limiter.check({ policy: "site", key: "global" });
      if (askedAtMs < START_UP_MS) return;
      counts.checks++;
      if (allowed && !degraded) counts.grants++;
      if (elapsedMs() > askedAtMs) counts.waits++;
    }
    for (let sent = 0; elapsedMs() < CROWD.seconds * 1000; await sleep(time, random.upTo(2 * GAP_MS))) {
      const due = (elapsedMs() * CROWD.checksPerSecond) / CROWD.isolates / 1000;
      for (; sent < due; sent++) check();
    }
  }

  for (let count = 0; count < CROWD.isolates; count++) serve();
  await time.run();

  const steady = callsBySecond.slice(START_UP_MS / 1000);
  const [grantsPerSecond, mostCalls] = [counts.grants / steady.length, Math.max(...steady)];
  return {
    grantsPerSecond,
    callsPerSecond: steady.reduce((sum, calls) => sum + calls) / steady.length,
    mostCalls,
    mostCallsAtStart: Math.max(...callsBySecond.slice(0, START_UP_MS / 1000)),
    shareThatWaited: counts.waits / counts.checks,
    isMet: grantsPerSecond >= CROWD_TARGETS.grantsPerSecond && mostCalls < CROWD_TARGETS.callsPerSecond,
  };
}
