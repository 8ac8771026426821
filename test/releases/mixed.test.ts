import { connect } from "node:net";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { bundle } from "../../harness/bundle.ts";
import { type Origin, startOrigin } from "../../harness/origin.ts";
import { bundleRelease } from "../../harness/release.ts";
import { ADMIN_TOKEN, API_TOKEN, Runtime, weir } from "../../harness/runtime.ts";
import { send, statusesOf } from "../support/send.ts";

/* During a deploy, Workers of one release call objects of another. Each of these must work in every such mix. */

const HOUR_MS = 3_600_000;

// The fallback would answer much as an object does, and so hide a call that the object did not understand.
const policyOf = (limit, more = {}) => ({ limit, period: "366d", onError: "deny", ...more });
const POLICIES = {
  tokens: policyOf(10),
  window: policyOf(10, { algorithm: "sliding-window" }),
  fixed: policyOf(10, { algorithm: "fixed-window" }),
  smooth: policyOf(10, { algorithm: "smooth" }),
  each: policyOf(1, { scope: "per-client" }),
  slow: policyOf(1, { period: "30m" }),
  logins: policyOf(2, { algorithm: "sliding-window", blockFor: "1h" }),
  address: policyOf(2),
  line: policyOf(1, { period: "400ms" }),
  full: policyOf(1),
  crowd: policyOf(40),
  watched: policyOf(3),
  changed: policyOf(1),
  quota: policyOf(10, { algorithm: "fixed-window", period: "month", plans: { pro: { limit: 100 } } }),
  streams: { algorithm: "concurrency", limit: 2, onError: "deny" },
};
const RULES = [
  { path: "/login", policy: "logins", countStatus: 401 },
  { path: ["/line", "/full"], policy: "address" },
  { path: "/line", policy: "line", key: "global", maxWait: "20s" },
  { path: "/full", policy: "full", key: "global", maxWait: "20s" },
  { path: "/crowd", policy: "crowd" },
  { path: "/watched", policy: "watched" },
  { path: "/stream", policy: "streams" },
];

const scripts = {};
let origin: Origin;
beforeAll(async () => {
  scripts.released = await bundleRelease();
  scripts.current = await bundle("src/index.ts");
  origin = await startOrigin(({ url }, response) =>
    response.writeHead(url.endsWith("?wrong") ? 401 : 200).end(),
  );
});
afterAll(() => origin?.stop());

const eventually = (assertion) => vi.waitFor(assertion, { timeout: 20_000, interval: 50 });

describe.each([
  { workers: ["released"], objects: "current" },
  { workers: ["current"], objects: "released" },
  { workers: ["released", "current"], objects: "current" },
  { workers: ["current", "released"], objects: "released" },
])("Workers $workers with $objects objects", ({ workers, objects }) => {
  let runtime: Runtime;
  beforeAll(async () => {
    const vars = { ORIGIN: origin.url, POLICIES, RULES, SETTINGS: { timeout: "30s" } };
    const workerOf = async (name, release) => ({
      ...(await weir(vars, { name, objectsOf: "objects" })),
      script: scripts[release],
    });
    const fronts = await Promise.all(workers.map((release) => workerOf(release, release)));
    runtime = await Runtime.start(await workerOf("objects", objects), ...fronts);
  });
  afterAll(() => runtime?.stop());

  // Where there are two Workers, each request goes to the other one than the last.
  let turn = 0;
  const nextUrl = () => runtime.urlOf(workers[turn++ % workers.length]);
  const call = (operation, body = {}) => runtime.call(operation, body, nextUrl());
  const visit = (path, ip) => send(nextUrl(), path, { ip });
  const remaining = async (policy, key) => (await call("peek", { policy, key, cost: 0 })).remaining;

  test.each(["tokens", "window", "fixed", "smooth"])("check, peek and reset under %s", async (policy) => {
    const request = { policy, key: `plain-${policy}` };
    expect(await call("check", { ...request, cost: 10 })).toMatchObject({
      allowed: true,
      limit: 10,
      remaining: 0,
    });
    for (const operation of ["peek", "check"]) {
      const refusal = await call(operation, request);
      expect(refusal).toMatchObject({ allowed: false, reason: "limited" });
      expect(refusal.retryAfterMs).toBeGreaterThan(0);
    }
    expect((await call("inspect", { key: request.key })).buckets).toMatchObject([{ policy, remaining: 0 }]);
    expect((await call("reset", request)).buckets).toEqual([]);
    // Another cost is not answered from the refusal that the other Worker may still hold.
    expect(await call("acquire", { ...request, cost: 2 })).toMatchObject({ allowed: true });
  });

  test("each client has its own bucket", async () => {
    const allowed = [];
    for (const client of "aab")
      allowed.push((await call("check", { policy: "each", key: "clients", client })).allowed);
    expect(allowed).toEqual([true, false, true]);
  });

  test("a rate is stored, read, obeyed and cleared", async () => {
    const bucket = { policy: "tokens", key: "rates" };
    const rate = { limit: 15, period: "366d" };
    await call("check", { ...bucket, cost: 10 });
    expect(await call("set-rate", { ...bucket, rate, duration: "1h" })).toMatchObject({ applied: true });
    const second = { ...bucket, rate: { ...rate, limit: 99 }, ifAbsent: true };
    expect(await call("set-rate", second)).toMatchObject({ applied: false });
    expect(await call("get-rate", bucket)).toMatchObject({ rate: { limit: 15 } });
    expect(await call("check", bucket)).toMatchObject({ allowed: true, limit: 15, remaining: 4 });
    expect((await call("inspect", { key: "rates" })).rates).toMatchObject([{ endsAtMs: expect.any(Number) }]);
    await call("set-rate", { ...bucket, rate: null, reset: true });
    expect(await call("check", bucket)).toMatchObject({ allowed: true, limit: 10, remaining: 9 });

    const unconfigured = { policy: "stored", key: "rates" };
    await expect(call("check", unconfigured)).rejects.toThrow("check: 404");
    await call("set-rate", { ...unconfigured, rate });
    expect(await call("check", unconfigured)).toMatchObject({ allowed: true, remaining: 14 });
  });

  test("a block is set and lifted", async () => {
    const bucket = { policy: "tokens", key: "blocks" };
    const { blocks } = await call("block", { key: "blocks", duration: "forever" });
    expect(blocks).toMatchObject([{ policy: null, endsAtMs: null }]);
    expect(await call("check", bucket)).toMatchObject({ reason: "blocked", retryAfterMs: null });
    expect((await call("unblock", { key: "blocks" })).blocks).toEqual([]);
    expect(await call("check", { ...bucket, cost: 2 })).toMatchObject({ allowed: true, remaining: 8 });
  });

  test.each(["tokens", "window"])("an id is replayed, and settled once, under %s", async (policy) => {
    const request = { policy, key: "ids", id: "job", cost: 6 };
    expect(await call("check", request)).toMatchObject({ allowed: true, remaining: 4 });
    expect(await call("check", request)).toMatchObject({ allowed: true, remaining: 4, replayed: true });
    await expect(call("check", { ...request, cost: 1 })).rejects.toThrow("check: 409");
    expect(await call("settle", { ...request, cost: 2 })).toMatchObject({ settled: true, remaining: 8 });
    expect(await call("settle", { ...request, cost: 0 })).toMatchObject({ settled: false, remaining: 8 });
  });

  test("a plan and a billing day are named or stored, and usage carries over", async () => {
    const bucket = { policy: "quota", key: "plans" };
    // The billing month began yesterday, so no month ends during this test.
    const anchor = new Date(Date.now() - 24 * HOUR_MS).toISOString();
    const named = await call("check", { ...bucket, plan: "pro", anchor, cost: 40 });
    expect(named).toMatchObject({ limit: 100, used: 40 });
    expect(named.periodMs - named.resetMs - 24 * HOUR_MS).toSatisfy((ms) => ms >= 0 && ms < 60_000);
    await call("set-plan", { key: "plans", plan: "pro", anchor });
    expect(await call("check", bucket)).toMatchObject({ limit: 100, used: 41 });
    expect((await call("list-overrides")).keys).toContainEqual(
      expect.objectContaining({ key: "plans", plan: { name: "pro", endsAtMs: null } }),
    );
    await call("set-plan", { key: "plans", plan: null, anchor: null });
    const cleared = await call("inspect", { key: "plans" });
    expect([cleared.plan, cleared.anchor]).toEqual([undefined, undefined]);
    expect(await call("check", bucket)).toMatchObject({ allowed: false, limit: 10, used: 41 });
  });

  test("a top-up and a charge each count once, and top-ups pay for what is over the limit", async () => {
    const bucket = { policy: "tokens", key: "billing" };
    const [topUp, charge] = [
      { ...bucket, permits: 5, id: "order" },
      { ...bucket, cost: 12, id: "job" },
    ];
    for (const added of [true, false]) expect(await call("top-up", topUp)).toMatchObject({ added });
    for (const _time of [1, 2])
      expect(await call("charge", charge)).toMatchObject({ used: 12, remaining: 3 });
    expect(await call("check", { ...bucket, cost: 3 })).toMatchObject({ allowed: true, remaining: 0 });
    expect(await call("check", bucket)).toMatchObject({ allowed: false });
  });

  test("a slot is taken, renewed and released", async () => {
    const bucket = { policy: "streams", key: "slots" };
    const [{ id }] = [await call("check", bucket), await call("check", bucket)];
    expect(await call("check", bucket)).toMatchObject({ allowed: false, reason: "limited" });
    expect(await call("renew", { ...bucket, id })).toMatchObject({ renewed: true });
    for (const released of [true, false])
      expect(await call("release", { ...bucket, id })).toMatchObject({ released, remaining: 1 });
  });

  test("a proxied request gives its slot back", async () => {
    for (const _time of [1, 2, 3]) {
      expect((await visit("/stream", "192.0.2.7")).status).toBe(200);
      await eventually(async () => expect(await remaining("streams", "ip:192.0.2.7")).toBe(2));
    }
  });

  test("a pause is set and lifted", async () => {
    const bucket = { policy: "tokens", key: "pauses" };
    await call("pause", { ...bucket, duration: "1h" });
    expect(await call("check", bucket)).toMatchObject({ allowed: false, paused: true });
    await call("unblock", { ...bucket, only: "pause" });
    expect(await call("check", { ...bucket, cost: 2 })).toMatchObject({ allowed: true, remaining: 8 });
  });

  test("check-all gives back what it took from one key when another refuses", async () => {
    const checks = [
      { policy: "tokens", key: "first", cost: 3 },
      { policy: "window", key: "first", cost: 3 },
      { policy: "tokens", key: "second", cost: 6 },
    ];
    expect(await call("check-all", { checks })).toMatchObject({ allowed: true });
    for (const _worker of workers)
      expect(await call("check-all", { checks })).toMatchObject({ allowed: false });
    const left = [];
    for (const { policy, key } of checks) left.push(await remaining(policy, key));
    expect(left).toEqual([7, 7, 4]);
  });

  test.each(workers)(
    "an acquire that is abandoned at the %s Worker gives its permit back",
    async (worker) => {
      const request = { policy: "slow", key: `abandoned-${worker}` };
      // A peek that may wait is never answered from the refusal cache.
      const nextMs = async () => (await call("peek", { ...request, maxWaitMs: HOUR_MS })).waitMs;
      await call("check", request);

      const body = JSON.stringify({ ...request, maxWaitMs: HOUR_MS });
      const socket = connect(Number(new URL(runtime.urlOf(worker)).port), "127.0.0.1");
      const head = `Host: weir\r\nAuthorization: Bearer ${API_TOKEN}\r\nContent-Length: ${body.length}`;
      socket.write(`POST /_weir/v1/acquire HTTP/1.1\r\n${head}\r\n\r\n${body}`);
      await eventually(async () => expect(await nextMs()).toBeGreaterThan(HOUR_MS / 2));
      socket.resetAndDestroy();
      await eventually(async () => expect(await nextMs()).toBeLessThanOrEqual(HOUR_MS / 2));
    },
  );

  test("a login rule counts only failures, and then blocks", async () => {
    const passwords = ["right", "right", "right", "wrong", "right", "wrong", "right", "right"];
    const statuses = await statusesOf(passwords, (password) => visit(`/login?${password}`, "192.0.2.1"));
    expect(statuses).toEqual([200, 200, 200, 401, 200, 401, 429, 429]);
    expect((await call("inspect", { key: "ip:192.0.2.1" })).blocks).toMatchObject([{ policy: "logins" }]);
  });

  test("of parallel guesses, exactly the limit reach the origin", async () => {
    const responses = await Promise.all(Array.from({ length: 8 }, () => visit("/login?wrong", "192.0.2.2")));
    expect(responses.map(({ status }) => status).sort()).toEqual([401, 401, ...Array(6).fill(429)]);
  });

  test("a global rule holds the requests that an address rule lets through", async () => {
    const startMs = Date.now();
    const responses = await Promise.all(Array.from({ length: 4 }, () => visit("/line", "192.0.2.3")));
    expect(responses.map(({ status }) => status).sort()).toEqual([200, 200, 429, 429]);
    // The Worker's clock and Node's each round to a millisecond.
    expect(Date.now() - startMs).toBeGreaterThanOrEqual(400 - 3);
    expect(await remaining("address", "ip:192.0.2.3")).toBe(0);
  });

  test("a global rule that would hold a request too long gives the address its permit back", async () => {
    expect(await statusesOf([1, 2, 3], () => visit("/full", "192.0.2.4"))).toEqual([200, 429, 429]);
    expect(await remaining("address", "ip:192.0.2.4")).toBe(1);
  });

  test("a burst that shares calls is limited exactly", async () => {
    const responses = await Promise.all(Array.from({ length: 150 }, () => visit("/crowd", "192.0.2.5")));
    const statuses = responses.map(({ status }) => status).sort();
    expect(statuses).toEqual([...Array(40).fill(200), ...Array(110).fill(429)]);
  });

  test("the monitor counts every Worker's traffic, and a ban reaches them all", async () => {
    await statusesOf([1, 2, 3, 4, 5], () => visit("/watched", "192.0.2.6"));
    const bans = [{ address: "192.0.2.66", endsAtMs: null }];
    expect(await call("ban", { address: "192.0.2.66", duration: "forever" })).toMatchObject({ bans });
    for (const url of workers.map((worker) => runtime.urlOf(worker))) {
      await eventually(async () => {
        const stats = await runtime.call("stats", {}, url);
        expect(stats.policies.find(({ policy }) => policy === "watched")).toMatchObject({
          allowed: 3,
          refused: 2,
        });
        // Today's monitor has a row for each cause, and the release's Workers do not add those up.
        const rows = stats.topRefused.filter(({ key }) => key === "ip:192.0.2.6");
        expect(rows.reduce((sum, { count }) => sum + count, 0)).toBe(2);
        expect(stats).toMatchObject({ bans, totals: { degraded: 0 } });
        expect((await send(url, "/", { ip: "192.0.2.66" })).status).toBe(403);
      });
    }
    expect(await call("unban", { address: "192.0.2.66" })).toMatchObject({ bans: [] });
    const { brake } = await call("brake", { rate: { limit: 5000, period: "1s" } });
    expect(brake).toMatchObject({ rate: { limit: 5000 } });
    expect(await call("stats")).toMatchObject({ brake });
  });

  test.each(workers)("the %s Worker has the monitor's counters and the origin's health", async (worker) => {
    const url = runtime.urlOf(worker);
    const headers = { Authorization: `Bearer ${ADMIN_TOKEN}` };
    const metrics = await (await fetch(`${url}/_weir/metrics`, { headers })).text();
    expect(metrics).toContain("weir_brake_pulled 1");
    expect(metrics).toContain('weir_decisions_total{policy="watched",outcome="refused"} 2');
    const { origin, alerts } = await runtime.call("stats", {}, url);
    expect([origin.requests > 0, origin.errors, alerts]).toEqual([true, 0, []]);
  });

  test("a change to a policy reaches every Worker, and so does its end", async () => {
    const limitsAre = (limit) =>
      eventually(async () => {
        for (const url of workers.map((worker) => runtime.urlOf(worker))) {
          await runtime.call("stats", {}, url);
          expect(await runtime.call("peek", { policy: "changed", key: "k" }, url)).toMatchObject({ limit });
        }
      });
    for (const limit of [5, 7]) {
      // Today's Workers cannot make a change at the release's monitor, as controls.test.ts shows.
      const url = objects === "released" ? runtime.urlOf("objects") : nextUrl();
      await runtime.call("set-policy", { policy: "changed", change: { limit } }, url);
      await limitsAre(limit);
    }
    await call("set-policy", { policy: "changed", change: null });
    await limitsAre(1);
  });

  // A give-back or a report that fails is only logged.
  test("nothing was logged but what the admin did", () => {
    expect(runtime.logs.filter((line) => !line.includes('"admin-action"'))).toEqual([]);
  });
});
