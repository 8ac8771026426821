import { expect, test, vi } from "vitest";
import { rateLimitHeaders, WeirError } from "../../src/client/index.ts";

const HOUR_MS = 3_600_000;

export const POLICIES = { api: { limit: 2, period: "1h" } };
/** Generous, so that a loaded machine cannot turn a decision into a degraded one. */
export const SETTINGS = { timeout: "30s" };

const unique = () => crypto.randomUUID();
const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable("it did not fail"),
    (error) => error,
  );
const eventually = (assertion) => vi.waitFor(assertion, { timeout: 20_000, interval: 20 });

/** What every transport must do alike. `connect` gives a client with an admin's rights. */
export function clientSuite(connect) {
  test("check grants and then refuses, and peek spends nothing", async () => {
    const [weir, request] = [connect(), { policy: "api", key: unique() }];
    expect(await weir.peek(request)).toMatchObject({ allowed: true, remaining: 2 });
    expect(await weir.check({ ...request, cost: 2 })).toMatchObject({ allowed: true, remaining: 0 });
    const refused = await weir.check(request);
    expect(refused).toMatchObject({ allowed: false, reason: "limited", ...request });
    expect(rateLimitHeaders(refused)).toMatchObject({
      "RateLimit-Policy": '"api";q=2;w=3600',
      "Retry-After": String(Math.ceil(refused.retryAfterMs / 1000)),
    });
  });

  test("checkAll is all or nothing, and settle corrects a cost once", async () => {
    const [weir, key] = [connect(), unique()];
    const tokens = { policy: { name: "tokens", limit: 100, period: "30d" }, key, id: "job-1" };
    const both = (cost) =>
      weir.checkAll({
        checks: [
          { policy: "api", key },
          { ...tokens, cost },
        ],
      });
    expect(await both(101)).toMatchObject({ allowed: false, retryAfterMs: null });
    expect(await both(80)).toMatchObject({ allowed: true, decisions: [{ remaining: 1 }, { remaining: 20 }] });
    expect(await weir.settle({ ...tokens, cost: 90 })).toEqual({ settled: true, remaining: 10 });
    expect(await weir.settle({ ...tokens, cost: 0 })).toEqual({ settled: false, remaining: 10 });
  });

  test("checkAll in parallel is all or nothing too", async () => {
    const weir = connect();
    const [first, second] = [unique(), unique()].map((key) => ({ policy: "api", key }));
    const both = (cost) => weir.checkAll({ checks: [{ ...first, cost }, second], parallel: true });
    expect(await both(2)).toMatchObject({ allowed: true, decisions: [{ remaining: 0 }, { remaining: 1 }] });
    expect(await both(1)).toMatchObject({
      allowed: false,
      decisions: [{ reason: "limited" }, { remaining: 1 }],
    });
    expect(await weir.peek(second)).toMatchObject({ allowed: true, remaining: 1 });
  });

  test("usage can be read and listed, and a top-up revoked", async () => {
    const weir = connect();
    const policy = { name: unique(), algorithm: "fixed-window", limit: 10, period: "year", history: "400d" };
    const request = { policy, key: unique() };
    await weir.topUp({ ...request, permits: 5, id: "order" });
    await weir.check({ ...request, cost: 12 });
    expect(await weir.revokeTopUp({ ...request, id: "order" })).toMatchObject({ revoked: 3 });
    const window = { plan: null, limit: 10, used: 12, fromTopUps: 2, overage: 0 };
    expect(await weir.usage(request)).toMatchObject({ ...window, remaining: 0, topUps: [], history: [] });
    const page = { keys: [{ key: request.key, ...window }], cursor: null };
    await eventually(async () =>
      expect(await weir.listUsage({ policy, at: new Date() })).toMatchObject(page),
    );
  });

  test("a key can be given a rate, blocked, inspected and reset", async () => {
    const [weir, key] = [connect(), unique()];
    const request = { policy: "api", key };
    await weir.setRate({ ...request, rate: { limit: 9, period: "1h" } });
    expect(await weir.getRate(request)).toMatchObject({ rate: { limit: 9, algorithm: "token-bucket" } });
    await weir.check(request);
    await weir.block({ key, duration: "forever" });
    expect(await weir.check(request)).toMatchObject({ reason: "blocked" });
    expect(await weir.unblock({ key })).toMatchObject({ blocks: [] });
    expect(await weir.inspect({ key })).toMatchObject({ buckets: [{ remaining: 8 }] });
    expect(await weir.reset({ key })).toMatchObject({ buckets: [], rates: [{ policy: "api" }] });
  });

  test.each([
    [400, /^cost: /, (weir) => weir.check({ policy: "api", key: "a", cost: -1 })],
    [400, /^policy: /, (weir) => weir.check()],
    [404, /nowhere/, (weir) => weir.check({ policy: "nowhere", key: "a" })],
    [404, /nowhere/, (weir) => weir.limiter("nowhere").acquire()],
    [
      400,
      /^options.maxWait: 500 is ambiguous/,
      (weir) => weir.limiter("api").tryAcquire(1, { maxWait: 500 }),
    ],
    [400, /^options.maxWaitMs: unknown field/, (weir) => weir.limiter("api").acquire(1, { maxWaitMs: 500 })],
    [400, /^options: expected options such as/, (weir) => weir.limiter("api").tryAcquire(1, 2000)],
    [
      400,
      /^options: expected options such as/,
      (weir) => weir.limiter("api").acquire(1, new AbortController().signal),
    ],
    [
      400,
      /^signal: expected an AbortSignal/,
      (weir) => weir.acquire({ policy: "api", key: "k" }, { signal: null }),
    ],
    [400, /^key: .* got undefined/, async (weir) => weir.limiter("api", undefined)],
    [400, /^key: /, (weir) => weir.limiter("api").limit({})],
  ])("a failure is a WeirError: %i %s", async (status, message, call) => {
    const error = await failureOf(call(connect()));
    expect(error).toBeInstanceOf(WeirError);
    expect(error).toMatchObject({ status, message: expect.stringMatching(message) });
  });

  test("acquire answers only once the permits are due", async () => {
    const [weir, key] = [connect(), unique()];
    const request = { policy: { name: "paced", limit: 1, period: "300ms" }, key };
    const startMs = Date.now();
    expect(await weir.acquire(request)).toMatchObject({ allowed: true, waitMs: 0 });
    expect(await weir.acquire(request)).toMatchObject({ allowed: true });
    expect(Date.now() - startMs).toBeGreaterThanOrEqual(298);
  });

  test("a wait beyond the bound is refused at once, and reserves nothing", async () => {
    const [weir, key] = [connect(), unique()];
    const limiter = weir.limiter("api", key);
    expect(await limiter.tryAcquire(2)).toBe(true);
    expect(await limiter.tryAcquire()).toBe(false);
    expect(await limiter.tryAcquire(1, { maxWait: " 10 Min " })).toBe(false);
    expect(await weir.acquire({ policy: "api", key })).toMatchObject({ allowed: false, reason: "limited" });
    expect(await failureOf(limiter.acquire(1, { maxWait: "1s" }))).toMatchObject({
      status: 429,
      cause: { reason: "limited" },
    });
    expect(await failureOf(limiter.acquire(3))).toMatchObject({ cause: { reason: "cost-exceeds-limit" } });
    expect((await weir.peek({ policy: "api", key })).retryAfterMs).toBeLessThanOrEqual(HOUR_MS / 2);
  });

  test.each(["token-bucket", "sliding-window", "smooth"])(
    "an abort gives %s permits back",
    async (algorithm) => {
      const [weir, key] = [connect(), unique()];
      const policy = { name: "slow", algorithm, limit: 1, period: "30m" };
      const nextMs = async () => (await weir.peek({ policy, key })).retryAfterMs;
      const limiter = weir.limiter(policy, key);
      await limiter.acquire();

      const abort = new AbortController();
      const waiting = failureOf(limiter.acquire(1, { signal: abort.signal }));
      await eventually(async () => expect(await nextMs()).toBeGreaterThan(HOUR_MS / 2));
      abort.abort("enough");
      expect(await waiting).toBe("enough");
      expect(await nextMs()).toBeLessThanOrEqual(HOUR_MS / 2);
    },
  );

  test("an abort before the call takes nothing, and one during it gives the reservation back", async () => {
    const [weir, key] = [connect(), unique()];
    const request = { policy: "api", key, cost: 2, maxWaitMs: HOUR_MS };
    expect(await failureOf(weir.acquire(request, AbortSignal.abort("early")))).toBe("early");
    expect(await weir.check(request)).toMatchObject({ allowed: true, waitMs: 0 });

    const abort = new AbortController();
    const waiting = failureOf(weir.acquire(request, abort.signal));
    abort.abort("late");
    expect(await waiting).toBe("late");
    expect((await weir.peek({ policy: "api", key })).retryAfterMs).toBeLessThanOrEqual(HOUR_MS / 2);
  });

  test("aborting a repeat leaves the first call's reservation alone", async () => {
    const [weir, key] = [connect(), unique()];
    const request = { policy: "api", key, maxWaitMs: HOUR_MS, id: "job-1" };
    await weir.check({ policy: "api", key, cost: 2 });
    await weir.check(request);
    const abort = new AbortController();
    const waiting = failureOf(weir.acquire(request, abort.signal));
    abort.abort("repeat");
    expect(await waiting).toBe("repeat");
    expect((await weir.peek({ policy: "api", key })).retryAfterMs).toBeGreaterThan(HOUR_MS / 2);
  });

  test("a handle on a bare name lives as Redisson's does", async () => {
    const [weir, name] = [connect(), unique()];
    const limiter = weir.limiter(name);
    expect(await limiter.getRate()).toBeNull();
    expect(await limiter.trySetRate({ limit: 5, period: "1h" })).toBe(true);
    expect(await limiter.trySetRate({ limit: 50, period: "1h" })).toBe(false);
    expect(await limiter.getRate()).toEqual({
      algorithm: "sliding-window",
      limit: 5,
      period: "1h",
      scope: "overall",
    });
    expect(await limiter.acquire(3)).toBe(0);
    expect(await weir.limiter(` ${name} `).availablePermits()).toBe(2);
    expect(await weir.peek({ policy: name, key: name })).toMatchObject({ remaining: 2 });

    await limiter.setRate({ limit: 8, period: "1h" });
    expect(await limiter.availablePermits()).toBe(5);
    await limiter.setRate({ limit: 8, period: "1h" }, { reset: true });
    expect(await limiter.availablePermits()).toBe(8);

    await limiter.acquire(8);
    await limiter.delete();
    expect(await limiter.getRate()).toBeNull();
    expect(await limiter.trySetRate({ limit: 5, period: "1h" })).toBe(true);
    expect(await limiter.availablePermits()).toBe(5);
  });

  test.each([
    ["a configured", "api"],
    ["an inline", { name: "inline", limit: 2, period: "1h" }],
  ])("a handle on %s policy falls back to its rate once deleted", async (_, policy) => {
    const limiter = connect().limiter(policy, unique());
    expect(await limiter.getRate()).toMatchObject({ limit: 2 });
    expect(await limiter.trySetRate({ limit: 7, period: "1h" })).toBe(true);
    await limiter.acquire(6);
    expect(await limiter.availablePermits()).toBe(1);
    await limiter.delete();
    expect(await limiter.availablePermits()).toBe(2);
  });

  test("a per-client rate gives each client its own permits", async () => {
    const [weir, name] = [connect(), unique()];
    const [a, b] = ["a", "b"].map((client) => weir.limiter(name, name, { client }));
    await a.trySetRate({ limit: 2, period: "1h", scope: "per-client" });
    await a.acquire(2);
    expect([await a.availablePermits(), await b.availablePermits()]).toEqual([0, 2]);
    expect([await a.tryAcquire(), await b.tryAcquire()]).toEqual([false, true]);
  });

  test("limit answers as Cloudflare's binding does", async () => {
    const [limiter, key] = [connect().limiter("api"), unique()];
    const answers = [];
    for (const each of [key, key, key, unique()]) answers.push(await limiter.limit({ key: each }));
    expect(answers).toEqual([true, true, false, true].map((success) => ({ success })));
  });

  test("a throttle passes bytes on intact, no faster than the rate", async () => {
    const bytes = crypto.getRandomValues(new Uint8Array(5000));
    const limiter = connect().limiter({ name: "bytes", limit: 10_000, period: "1s", burst: 1000 }, unique());
    const startMs = Date.now();
    const passed = await new Response(new Response(bytes).body.pipeThrough(limiter.throttle())).arrayBuffer();
    expect(Date.now() - startMs).toBeGreaterThanOrEqual(398);
    expect(new Uint8Array(passed)).toEqual(bytes);
  });

  test("cancelling a throttle gives back the slice that it waits for", async () => {
    const [weir, key] = [connect(), unique()];
    const policy = { name: "bytes", limit: 1, period: "30m" };
    const nextMs = async () => (await weir.peek({ policy, key })).retryAfterMs;
    const reader = new Response("ab").body.pipeThrough(weir.limiter(policy, key).throttle()).getReader();
    expect((await reader.read()).value).toHaveLength(1);
    const reading = reader.read();
    await eventually(async () => expect(await nextMs()).toBeGreaterThan(HOUR_MS / 2));
    await reader.cancel();
    expect(await reading).toMatchObject({ done: true });
    expect(await nextMs()).toBeLessThanOrEqual(HOUR_MS / 2);
  });

  test("a throttle fails with the cause when it has no rate, or its key is blocked", async () => {
    const [weir, key] = [connect(), unique()];
    const read = (policy) =>
      new Response("a").body.pipeThrough(weir.limiter(policy, key).throttle()).getReader().read();
    expect(await failureOf(read("nowhere"))).toMatchObject({
      message: expect.stringMatching(/no stored rate/),
    });
    await weir.block({ key, duration: "1h" });
    expect(await failureOf(read("api"))).toMatchObject({
      message: expect.stringMatching(/refused: blocked/),
    });
  });
}
