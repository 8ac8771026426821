import type { Part } from "../history.ts";
import { judge } from "../oracle/oracle.ts";
import type { PolicyName } from "../scenario.ts";
import { reportOnRequests } from "../timeline.ts";
import type { Trial } from "../trials.ts";
import { World } from "../world/world.ts";
import { administer, check, checkAll, job, probe } from "./services.ts";
import { type Visitor, visit } from "./visitors.ts";

/** There are few of each, so that clients meet. */
const ADDRESSES = ["192.0.2.1", "192.0.2.2", "192.0.2.3", "192.0.2.4"];
const USERS = ["user:1", "user:2", "user:3"];
const TENANTS = ["tenant:1", "tenant:2"];
const API_POLICIES = ["api", "tenant", "jobs"] as const;

/** The visitors and services of a site, under policies that deploys and an admin change. */
export const traffic: Trial = async (scenario, random) => {
  const world = new World(scenario, random);
  startTraffic(world);
  const history = await world.run();
  const failures = Array.from(judge(history), (violation) => reportOnRequests(violation, history));
  return { history, failures, counts: {} };
};

/** Schedules a run's clients. Each kind is absent from some runs. */
function startTraffic(world: World): void {
  const { random, time } = world;
  let serial = 0;
  let jointSessions = 0;

  const patience = (share: number) => (random.chance(share) ? random.upTo(5000) : undefined);
  const nextIsParallel = () => jointSessions++ % 2 === 1;
  const partOf = (policy: PolicyName, keys: string[], maxWaitMs = 0): Part => ({
    policy,
    key: random.pick(keys),
    client: random.pick([undefined, "a", "b"]),
    cost: random.pick([1, 1, 1, 2, 5]),
    maxWaitMs,
  });
  const visitorOf = (account?: number): Visitor => ({ address: random.pick(ADDRESSES), account });
  /** Does something many times, at once or at gaps of its own. */
  function repeat(maxCount: number, action: () => unknown): void {
    const gapMs = random.upTo(600) - 1;
    for (let left = random.upTo(maxCount), atMs = 0; left > 0; left--, atMs += random.integer(0, 2 * gapMs))
      time.after(atMs, action);
  }

  const sessions: (() => unknown)[] = [
    () => {
      const [visitor, leavingShare] = [visitorOf(), random.pick([0, 0.1, 0.8])];
      repeat(200, () => visit(world, world.anyIsolate(), visitor, patience(leavingShare)));
    },
    () => {
      // A crowd fills the site's queue, and one visitor keeps coming while it drains.
      const visitor = visitorOf();
      for (let left = random.upTo(60); left > 0; left--)
        visit(world, world.anyIsolate(), { address: `198.51.100.${left}` }, undefined);
      repeat(60, () => visit(world, world.anyIsolate(), visitor, undefined));
    },
    () => {
      const visitor = visitorOf(random.integer(1, 2));
      repeat(20, () => visit(world, world.anyIsolate(), visitor, patience(0.1)));
    },
    () => {
      const part = partOf("api", USERS, random.pick([0, 0, 0, 1000, 20_000]));
      repeat(300, () =>
        check(world, world.anyIsolate(), part, "check", part.maxWaitMs ? patience(0.4) : undefined),
      );
    },
    () => {
      const parts = [partOf("api", USERS), partOf("tenant", TENANTS)];
      const parallel = nextIsParallel();
      repeat(60, () =>
        checkAll(world, world.anyIsolate(), random.chance(0.5) ? parts : parts.toReversed(), parallel),
      );
    },
    () => {
      const first = partOf("api", USERS, random.pick([0, 5000]));
      const parts = [first, partOf("jobs", [first.key], random.pick([0, 5000]))];
      const parallel = nextIsParallel();
      repeat(60, () => checkAll(world, world.anyIsolate(), parts, parallel));
    },
    () => {
      const part = partOf("jobs", USERS, random.pick([0, 30_000, 30_000]));
      repeat(30, () => job(world, part, `job-${serial++}`));
    },
    () => {
      // A visitor stays with one isolate, and asks for pages whose parts come all at once.
      const [isolate, visitor] = [world.anyIsolate(), visitorOf()];
      repeat(12, () => {
        for (let left = random.upTo(12); left > 0 && isolate.isAlive; left--)
          visit(world, isolate, visitor, undefined);
      });
    },
    () => {
      // So does a busy service, which sometimes has a key to itself.
      const isolate = world.anyIsolate();
      const part = partOf(
        random.pick(["api", "tenant"]),
        random.chance(0.3) ? [`own:${serial++}`] : [...USERS, ...TENANTS],
      );
      repeat(60, () => {
        for (let left = random.upTo(6); left > 0 && isolate.isAlive; left--) check(world, isolate, part);
      });
    },
    () => {
      // A flood meets one isolate, all at once.
      const [isolate, part] = [world.anyIsolate(), partOf("api", USERS)];
      const count = random.chance(0.01) ? random.integer(4000, 5000) : random.upTo(300);
      for (let sent = 0; sent < count; sent++) check(world, isolate, part, "flood");
    },
    () => probe(world, partOf(random.pick(API_POLICIES), [`probe:${serial++}`])),
    () => {
      const [policy, keys] = random.pick<[PolicyName, string[]]>([
        ["api", USERS],
        ["jobs", USERS],
        ["tenant", TENANTS],
        ["address", ADDRESSES.map((address) => `ip:${address}`)],
        ["site", ["global"]],
      ]);
      administer(world, random.pick(keys), policy);
    },
  ];
  for (const session of sessions.filter(() => random.chance(0.6)))
    for (let left = random.upTo(12); left > 0; left--) world.atRandom(session);
}
