import { sleep } from "../../src/clock.ts";
import { parseConfig } from "../../src/config/config.ts";
import type { Check } from "../../src/engine/protocol.ts";
import type { Backend } from "../../src/limiter/backend.ts";
import { amended, type Controls, changeOf, covers, listChanges } from "../model/controls.ts";
import { differenceOf } from "../model/model.ts";
import { orNull } from "../model/terms.ts";
import { Journal } from "../oracle/journal.ts";
import { Obedience } from "../oracle/obedience.ts";
import { calmed } from "../scenario.ts";
import type { Trial } from "../trials.ts";
import { MonitorHome } from "../world/monitor-home.ts";
import { World } from "../world/world.ts";
import { throughProxy, unmonitored } from "./visitors.ts";

const ADDRESSES = ["192.0.2.1", "192.0.2.200", "198.51.100.7"];
const RANGES = [
  ...ADDRESSES,
  "192.0.2.0/24",
  "192.0.2.128/25",
  "192.0.0.0/16",
  "198.50.0.0/15",
  "2001:db8::/31",
  "2001:db8::/32",
];
const POLICIES = {
  // No permit of this one comes back within a run, so what is spent can be counted from outside.
  visitors: { algorithm: "sliding-window", limit: 25, period: "300d" },
  api: { limit: 40, period: "1s", burst: 20 },
  logins: { limit: 1, period: "1h", blockFor: "1h" },
};
const SITE = parseConfig({}, { policies: POLICIES, rules: [{ policy: "visitors" }] });
const LOGIN_PAGE = parseConfig({}, { policies: POLICIES, rules: [{ policy: "visitors", countStatus: 401 }] });
const PAUSES_MS = [0, 300, 1999, 2501, 4500, 5001, 5001, 20_000, 61_000, 63_001, 70_000];
const BRAKE = "weir:brake";
const PERMITS_PER_SHARD = 250;

/** Admins who ban, brake and change policies, in a world with no delays, while visitors and services meet any isolate. */
export const wardens: Trial = async (drawn, random) => {
  const world = new World({ ...calmed(drawn), isolates: random.integer(1, 4), versions: [SITE] }, random);
  const { time, history } = world;
  const [monitor, obedience, journal] = [new MonitorHome(world), new Obedience(), new Journal(history, time)];
  const spent = new Map(ADDRESSES.map((address) => [address, 0]));

  function report(what: string, heard: unknown, flaw: string | undefined): void {
    journal.note("any", what, heard);
    journal.count("answers under controls held to the model");
    if (flaw) journal.report("any", `in ${what}, ${flaw}`);
  }
  function drawLife() {
    const durationMs = random.pick([random.upTo(10_000), random.upTo(200_000), 100_000, Infinity]);
    return { durationMs, duration: durationMs === Infinity ? "forever" : `${durationMs}ms` };
  }
  /** Makes a change through any isolate. `after` is what must then be in force. */
  async function change(
    method: "ban" | "unban" | "brake" | "setPolicy",
    request: object,
    after: Controls,
    expected: object,
  ) {
    const isolate = world.anyIsolate();
    const heard = await monitor.workerIn(isolate).service[method](request as never);
    obedience.change(isolate, after, time.now());
    const answer = { ...heard, warning: "warning" in heard };
    report(
      `${method} ${JSON.stringify(request)} in isolate ${isolate.index}`,
      heard,
      differenceOf(expected, answer),
    );
  }
  const listBans = ({ bans }: Controls) =>
    bans.map(({ address, endsAtMs }) => ({ address, endsAtMs: orNull(endsAtMs) }));

  function ban(before: Controls): Promise<void> {
    const [address, { duration, durationMs }] = [random.pick(RANGES), drawLife()];
    const others = before.bans.filter((one) => one.address !== address);
    const after = { ...before, bans: [...others, { address, endsAtMs: time.now() + durationMs }] };
    return change("ban", { address, duration }, after, {
      bans: listBans(after),
      warning: /\/(15|31)$/.test(address),
    });
  }
  function unban(before: Controls): Promise<void> {
    const address = random.pick([
      ...RANGES.slice(0, 4),
      ...before.bans.flatMap(({ address }) => [address, address]),
    ]);
    const after = { ...before, bans: before.bans.filter((one) => one.address !== address) };
    const warning =
      after.bans.length === before.bans.length || after.bans.some((one) => covers(one.address, address));
    return change("unban", { address }, after, { bans: listBans(after), warning });
  }
  function brake(before: Controls): Promise<void> {
    const [limit, { duration, durationMs }] = [random.pick([0, 1, 3, 250, 251, 1001]), drawLife()];
    const endsAtMs = time.now() + durationMs;
    const algorithm = random.pick([undefined, "token-bucket"]);
    const request = limit ? { rate: { limit, period: "1s", algorithm }, duration } : { rate: null };
    const after = {
      ...before,
      brake: limit ? { limit, endsAtMs, isBucket: algorithm !== undefined } : undefined,
    };
    return change("brake", request, after, { brake: limit ? { endsAtMs: orNull(endsAtMs) } : null });
  }
  function setPolicy(before: Controls): Promise<void> {
    const [policy, limit] = [random.pick(["visitors", "api"]), 2 * random.upTo(40)];
    const fields = random.pick([
      null,
      { limit },
      { limit },
      { shadow: true },
      { limit, shadow: true },
      { limit: null },
    ]);
    const { duration, durationMs }: Partial<ReturnType<typeof drawLife>> =
      fields && random.chance(0.7) ? drawLife() : {};
    const after = amended(before, policy, fields, time.now(), durationMs);
    const request = { policy: random.chance(0.2) ? policy.toUpperCase() : policy, change: fields, duration };
    return change("setPolicy", request, after, { changes: listChanges(after) });
  }

  async function visit(isolate = world.anyIsolate(), address = random.pick(ADDRESSES)): Promise<void> {
    const { controls, reporter, hearing } = monitor.workerIn(isolate);
    const [{ questions }, isBusy] = [hearing, time.now() < hearing.heardAtMs + 4000];
    const [draw, asked] = [random.next(), new Map<string, Check>()];
    const [host, backend] = [{ ...isolate.host, random: () => draw }, noting(isolate.backend, asked)];
    const { decided, answered } = throughProxy(
      { config: SITE, host, backend, controls, reporter },
      { address },
    );
    const [decisions, status] = await Promise.all([decided, answered]);
    if (isBusy && hearing.questions > questions)
      journal.report("any", "a visit to a busy isolate waited for the monitor");
    if (status === 200 && !decisions[0]?.reason) spent.set(address, (spent.get(address) ?? 0) + 1);
    if (status === 503) journal.count("visits that the brake turned away");
    const heard = {
      status,
      limits: decisions.map(({ policy, shadow = false }) => ({ policy, ...asked.get(policy)?.rate, shadow })),
    };
    const refuser = decisions.find(({ allowed }) => !allowed)?.policy;
    const flaw = obedience.judge(isolate, time.now(), status === 200 ? "pass" : "refusal", (controls) => {
      if (controls.bans.some((one) => covers(one.address, address)))
        return differenceOf({ status: 403, limits: [] }, heard);
      const { limit = POLICIES.visitors.limit, shadow = false } = changeOf(controls, "visitors");
      const braked = controls.brake
        ? [{ policy: BRAKE, ...shareOf(controls.brake, draw), shadow: false }]
        : [];
      // A refusal spares the keys that it makes no use to ask.
      const limits = [{ policy: "visitors", limit, shadow }, ...braked].filter(
        ({ policy }) => !refuser || decisions.some((decision) => decision.policy === policy),
      );
      return differenceOf({ status: refuser ? (refuser === BRAKE ? 503 : 429) : 200, limits }, heard);
    });
    report(`a visit from ${address} to isolate ${isolate.index}`, heard, flaw);
  }
  async function flood(): Promise<void> {
    const [isolate, address] = [world.anyIsolate(), random.pick(ADDRESSES)];
    await Promise.all([1, 2, 3].map(() => visit(isolate, address)));
  }
  async function call(): Promise<void> {
    const isolate = world.anyIsolate();
    const { service } = monitor.workerIn(isolate);
    const method = random.pick(["check", "check", "peek", "charge", "getRate"]);
    const heard = await service[method]({
      policy: "api",
      key: "user:1",
      ...(method === "charge" && { cost: 1 }),
    } as never);
    const { limit, burst } = "rate" in heard ? { ...heard.rate } : { ...heard, burst: undefined };
    const kinds = {
      check: "allowed" in heard && heard.allowed ? "pass" : "refusal",
      charge: "charge",
      peek: "read",
      getRate: "read",
    } as const;
    const flaw = obedience.judge(isolate, time.now(), kinds[method], (controls) => {
      // A burst that the policy states grows and shrinks with its limit.
      const wanted = changeOf(controls, "api").limit ?? POLICIES.api.limit;
      return differenceOf({ limit: wanted, burst: burst && wanted / 2 }, { limit, burst });
    });
    report(`${method} in isolate ${isolate.index}`, heard, flaw);
  }
  /** A lockout cannot be taken back, so an idle isolate must not start one under a limit that has been raised. */
  async function raiseLogins(): Promise<void> {
    const [{ service }, request] = [
      monitor.workerIn(world.anyIsolate()),
      { policy: "logins", key: `user:${time.now()}` },
    ];
    await service.check(request);
    await sleep(time, 3000);
    const after = amended(obedience.latest(time.now()), "logins", { limit: 50 }, time.now(), 100_000);
    await change("setPolicy", { policy: "logins", change: { limit: 50 }, duration: "100s" }, after, {
      changes: listChanges(after),
    });
    await sleep(time, random.pick([5001, 70_000]));
    const heard = await service.check(request);
    report("a login under a raised limit", heard, differenceOf({ allowed: true, limit: 50 }, heard));
  }
  /** Only the logins that the origin turned down may stay counted. */
  async function logIn(): Promise<void> {
    const address = "203.0.113.9";
    const statuses = Array.from({ length: random.upTo(8) }, () => random.pick([200, 401]));
    for (const status of statuses) {
      const parts = unmonitored(LOGIN_PAGE, world.anyIsolate());
      await throughProxy(parts, { address }, async () => status).answered;
    }
    const heard = await world
      .anyIsolate()
      .limiter.peek({ policy: "visitors", key: `ip:${address}`, cost: 0 });
    const used = statuses.filter((status) => status === 401).length;
    report(`the count after logins answered ${statuses}`, heard, differenceOf({ used }, heard));
  }
  function nap(before: Controls): Promise<void> {
    const endsMs = [...before.bans, ...before.fields, before.brake].map(
      (one) => (one?.endsAtMs ?? 0) - time.now(),
    );
    const pauseMs = random.pick([...PAUSES_MS, ...endsMs.flatMap((endMs) => [endMs - 1, endMs])]);
    return sleep(time, pauseMs < 200_000 ? pauseMs : 0);
  }

  async function act(): Promise<void> {
    const changes = [ban, unban, brake, setPolicy, setPolicy, async () => monitor.restart()].filter(() =>
      random.chance(0.6),
    );
    const moves = [...changes, nap, nap, nap, () => visit(), () => visit(), flood, call, call];
    for (let left = 60; left > 0; left--) {
      await random.pick(moves)(obedience.latest(time.now()));
      await sleep(time, random.integer(0, 1));
    }
    for (const [address, used] of spent) {
      const heard = await world
        .anyIsolate()
        .limiter.peek({ policy: "visitors", key: `ip:${address}`, cost: 0 });
      report(`the count of ${address}`, heard, differenceOf({ used }, heard));
    }
  }
  act().then(raiseLogins).then(logIn);
  return { history: await world.run(), failures: [], counts: {} };
};

/** The backend, noting the last check that it was asked under each policy. */
function noting(backend: Backend, asked: Map<string, Check>): Backend {
  const note = (checks: Check[]) => {
    for (const check of checks) asked.set(check.policy, check);
  };
  return {
    ...backend,
    send(key, command) {
      if (command.op === "check") note(command.checks);
      return backend.send(key, command);
    },
    recall(key, checks) {
      note(checks);
      return backend.recall?.(key, checks);
    },
  };
}

/** A high brake is split over shards whose limits add up to it, and `draw` picks one. */
function shareOf({ limit, isBucket }: NonNullable<Controls["brake"]>, draw: number) {
  const shards = Math.ceil(limit / PERMITS_PER_SHARD);
  const share = Math.floor(limit / shards) + (Math.floor(draw * shards) < limit % shards ? 1 : 0);
  return isBucket ? { limit, periodMs: 1000 * shards, burst: share } : { limit: share, periodMs: 1000 };
}
