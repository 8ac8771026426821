import { type Config, parseConfig } from "../src/config/config.ts";
import type { Policy, Rate } from "./history.ts";
import type { Random } from "./random.ts";

/** The first three guard the site, and services ask the others through the API. */
const POLICY_NAMES = ["address", "site", "logins", "api", "tenant", "jobs"] as const;
export type PolicyName = (typeof POLICY_NAMES)[number];

const PERIODS_MS = [500, 1000, 2000, 10_000, 60_000, 3_600_000];
/** A queue forms only where permits come back within `maxWait`. */
const SITE_PERIODS_MS = [500, 1000, 1000, 2000, 2000, 10_000, 3_600_000];

export const TIMEOUT_MS = 2000;

/** The conditions of one run. Each kind of trouble is absent from many runs, so that it cannot hide the others. */
export interface Scenario {
  durationMs: number;
  isolates: number;
  /** Each way. */
  maxLatencyMs: number;
  skewMs: number;
  /** The chances for each call. */
  chances: { lost: number; late: number; repeated: number; crash: number };
  isolateDeaths: number;
  /** How many spells there are in which no object can be reached. */
  outages: number;
  policies: Record<string, Policy>;
  /** The configurations in the order of their deploys. */
  versions: Config[];
  /** The rates that an admin may store. */
  storedRates: Partial<Record<PolicyName, Rate>>;
}

export function drawScenario(random: Random): Scenario {
  const sometimes = (share: number, value: number) => (random.chance(share) ? value : 0);
  const versionCount = random.pick([1, 1, 2, 3]);
  const policies: Scenario["policies"] = {};
  const storedRates: Scenario["storedRates"] = {};
  const stated = Array.from(
    { length: versionCount },
    () => ({}) as Record<string, ReturnType<typeof statePolicy>>,
  );

  for (const name of POLICY_NAMES) {
    const blockForMs =
      name === "site" ? 0 : sometimes(name === "logins" ? 0.6 : 0.15, random.pick([3000, 20_000]));
    const policy: Policy = {
      rates: [],
      blockForMs,
      leaseMs: sometimes(0.5, random.pick([1000, 3000, 10_000, 20_000])),
      overdraft: blockForMs ? 0 : sometimes(0.25, random.upTo(30)),
      onError: random.pick(["allow", "deny", "local"]),
    };
    policies[name] = policy;
    let rate: Rate | undefined;
    for (const version of stated) {
      if (!rate || random.chance(0.4)) rate = addRate(name, policy, random);
      version[name] = statePolicy(policy, rate);
    }
    if (random.chance(0.15)) storedRates[name] = addRate(name, policy, random);
  }

  const maxWait = (share: number) => `${sometimes(share, random.pick([300, 2000, 10_000]))}ms`;
  const rules = [
    { policy: "address", maxWait: maxWait(0.4) },
    { path: "/login", key: "asn", policy: "logins", countStatus: 401 },
    ...(random.chance(0.8) ? [{ key: "global", policy: "site", maxWait: maxWait(0.7) }] : []),
  ];
  // In a calm world the oracle has no doubt to give, so it can tell a fault of a few milliseconds or one permit.
  const troubled = (share: number, value: number) => (isCalm ? 0 : sometimes(share, value));
  const isCalm = random.chance(0.4);
  return {
    durationMs: random.pick([10_000, 30_000, 150_000]),
    isolates: random.upTo(50),
    maxLatencyMs: isCalm ? random.pick([0, 0, 1, 10]) : random.upTo(400),
    skewMs: troubled(0.3, random.upTo(500)),
    chances: {
      lost: troubled(0.3, 0.01),
      late: troubled(0.3, 0.01),
      repeated: troubled(0.3, 0.05),
      crash: troubled(0.5, random.pick([0.003, 0.02])),
    },
    isolateDeaths: troubled(0.4, random.upTo(10)),
    outages: troubled(0.3, random.upTo(3)),
    policies,
    versions: stated.map((policies) => parseConfig({}, { policies, rules })),
    storedRates,
  };
}

/** The scenario with no delay, no skew and no trouble. */
export function calmed(scenario: Scenario): Scenario {
  const chances = { lost: 0, late: 0, repeated: 0, crash: 0 };
  const versions = scenario.versions.slice(0, 1);
  return { ...scenario, maxLatencyMs: 0, skewMs: 0, chances, isolateDeaths: 0, outages: 0, versions };
}

/** A policy's next rate is often its last with one thing changed, as it would be in life. */
function addRate(name: PolicyName, { rates }: Policy, random: Random): Rate {
  const last = rates.at(-1);
  const keptOr = <Value>(kept: Value | undefined, drawn: Value) =>
    kept !== undefined && random.chance(0.6) ? kept : drawn;
  const algorithm = keptOr(
    last?.algorithm,
    random.pick(["token-bucket", "sliding-window", "fixed-window", "smooth"]),
  );
  const scope = keptOr(last?.scope, random.chance(0.25) ? "per-client" : "overall");
  const periodMs = keptOr(
    last?.periodMs,
    random.pick(name === "address" || name === "site" ? SITE_PERIODS_MS : PERIODS_MS),
  );
  // Small limits find faults at the edges, and large ones open write-ahead credit.
  let limit = keptOr(last?.limit, random.chance(0.6) ? random.upTo(12) : random.integer(20, 400));
  while (rates.some((rate) => rate.limit === limit)) limit++;

  const rate: Rate = { algorithm, scope, limit, periodMs };
  if (algorithm === "token-bucket") rate.burst = random.chance(0.5) ? limit : random.upTo(2 * limit);
  if (algorithm === "smooth" && random.chance(0.25)) rate.warmupMs = 3000;
  else if (algorithm === "smooth") rate.maxBurstMs = random.pick([0, 1000, periodMs]);
  rates.push(rate);
  return rate;
}

/** A rate as users write it. */
export function stateRate({ periodMs, maxBurstMs, warmupMs, ...rest }: Rate) {
  const text = (durationMs?: number) => (durationMs === undefined ? undefined : `${durationMs}ms`);
  return { ...rest, period: `${periodMs}ms`, maxBurst: text(maxBurstMs), warmup: text(warmupMs) };
}

function statePolicy({ blockForMs, leaseMs, overdraft, onError }: Policy, rate: Rate) {
  const stated = { ...stateRate(rate), blockFor: `${blockForMs}ms`, onError };
  if (rate.algorithm === "smooth") return stated;
  const lease = leaseMs ? `${leaseMs}ms` : undefined;
  return { ...stated, lease, overdraft: Math.min(overdraft, rate.burst ?? rate.limit) };
}
