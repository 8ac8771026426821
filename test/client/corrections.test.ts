import { env, exports } from "cloudflare:workers";
import { Hono } from "hono";
import { basicAuth } from "hono/basic-auth";
import { describe, expect, test, vi } from "vitest";
import { rateLimit } from "../../src/client/hono.ts";
import { type Admitted, createClient, createGuard, WeirError } from "../../src/client/index.ts";
import { createLimiter, createWorker } from "../../src/index.ts";
import { createTestLimiter } from "../../src/testing/index.ts";
import { FRONTS } from "./fronts.ts";

createWorker({ settings: { timeout: "30s" } });
const monthly = { algorithm: "fixed-window", limit: 1000, period: "month" };
const policies = {
  tokens: monthly,
  quota: { ...monthly, plans: { pro: { limit: 5000 } } },
  trial: { ...monthly, limit: 1, shadow: true },
  slots: { algorithm: "concurrency", limit: 1 },
};
const ESTIMATE = { policy: "tokens", cost: 500, settle: true };
const requestWith = (init?) => new Request("https://example.com/", init);
const answering = (status) => () => new Response("ok", { status });
const settling =
  (...args) =>
  async ({ settle }) => {
    await settle(...args);
    return new Response("ok");
  };
function throwing() {
  throw new Error("broken");
}
const usedOf = async (limiter, policy = "tokens") =>
  (await limiter.peek({ policy, key: "ada", cost: 0 })).used;

describe.each(Object.keys(FRONTS))("%s", (name) => {
  function setUp(options) {
    const limiter = createTestLimiter({ policies });
    const transport = { ...limiter, check: vi.fn(limiter.check), settle: vi.fn(limiter.settle) };
    const front = FRONTS[name]({ transport, key: "ada", ...options });
    const work = [];
    const ctx = { waitUntil: (promise) => work.push(promise) };
    /** Whether all the work that was declared has ended, so that the runtime would stop the Worker. */
    async function isIdle() {
      const ended = Promise.all(work).then(() => true);
      return Promise.race([ended, limiter.clock.advance(0).then(() => false)]);
    }
    return {
      limiter,
      transport,
      isIdle,
      serve: (handler, request = requestWith()) =>
        front(handler, request, ctx).catch((error) => new Response(error.message, { status: 500 })),
      used: (policy?) => usedOf(limiter, policy),
    };
  }

  test("a plain check has no id, no second call and an untouched response, and its handler has the decisions", async () => {
    const { serve, transport } = setUp({ policy: "tokens", cost: 5, settle: false });
    const [seen, own] = [[], new Response("ok")];
    expect(await serve(({ decisions }) => seen.push(...decisions) && own)).toBe(own);
    expect(seen).toMatchObject([{ policy: "tokens", remaining: 995 }]);
    expect(transport.check.mock.calls).toEqual([[{ policy: "tokens", key: "ada", cost: 5 }]]);
    expect(transport.settle).not.toHaveBeenCalled();
  });

  test.each([320, 0, 4000, " 12 "])("an estimate is settled at %j", async (cost) => {
    const { serve, used, isIdle } = setUp(ESTIMATE);
    await serve(settling(cost));
    expect([await used(), await isIdle()]).toEqual([Number(cost), true]);
  });

  test("an estimate that is right, or never settled, stands at no further call", async () => {
    const { serve, used, transport, isIdle } = setUp(ESTIMATE);
    await serve(settling(500));
    await (await serve(answering(200))).text();
    expect([await used(), transport.settle.mock.calls, await isIdle()]).toEqual([1000, [], true]);
  });

  test("a policy picks its check, and the first cost of each stands", async () => {
    const others = [{ policy: "slots" }, { policy: "tokens", key: "org", cost: 3 }];
    const checks = [ESTIMATE, { ...ESTIMATE, policy: "quota", plan: "pro" }, ...others];
    const { serve, used, transport, limiter } = setUp({ checks });
    await serve(async ({ settle }) => {
      await Promise.all([settle(10, " QUOTA "), settle(20), settle(30)]);
      return new Response(null);
    });
    expect([await used("quota"), await used(), transport.settle.mock.calls.length]).toEqual([10, 20, 2]);
    expect(await limiter.peek({ policy: "tokens", key: "org", cost: 0 })).toMatchObject({ used: 3 });
  });

  test.each([
    [ESTIMATE, [Number.NaN], "settle.cost: expected a number"],
    [ESTIMATE, [1.5], "settle.cost: expected a whole number from 0"],
    [ESTIMATE, [1, 7], "settle.policy: expected a policy's name"],
    [ESTIMATE, [1, "quota"], 'settle.policy: no check of "quota" is an estimate'],
    [{ policy: "tokens", cost: 500 }, [1], "settle: no check is an estimate; give one"],
    [{ policy: "slots", settle: true }, [1], "settle: no check is an estimate; give one that takes no slot"],
  ])("under %j, settle(%j) throws though it is not awaited", async (options, args, message) => {
    const response = await setUp(options).serve(({ settle }) => settle(...args) && new Response("ok"));
    expect(await response.text()).toContain(message);
  });

  test.each([
    [{ policy: "tokens", settle: "yes" }, "settle: expected true or false"],
    [{ checks: [{ policy: "tokens", settle: 1 }] }, "checks[0].settle: expected true or false"],
    [{ checks: [], settle: true }, "checks: each check has its own policy, cost and settle"],
    [{ policy: "tokens", countStatus: "2-3" }, "countStatus[0]: expected a status such as 401"],
  ])("%j is refused, with its cause", (options, message) => {
    expect(() => setUp(options)).toThrow(`${name}.${message}`);
  });

  test.each([
    ["is skipped", { skip: () => true }],
    [
      "fails open",
      { failOpen: true, transport: { check: () => Promise.reject(new WeirError(503, "down")) } },
    ],
    ["a shadow policy would have refused", { policy: "trial" }],
  ])("a request that %s has nothing to settle", async (_, options) => {
    const { serve, transport } = setUp({ ...ESTIMATE, countStatus: 401, ...options });
    expect([(await serve(settling(7))).status, transport.settle.mock.calls]).toEqual([200, []]);
  });

  /** A response that has begun, whose handler has yet to settle. */
  async function streaming(request?) {
    const site = setUp(ESTIMATE);
    let settle: Admitted["settle"];
    await site.serve((admission) => {
      ({ settle } = admission);
      return new Response(new ReadableStream({ start: (body) => body.enqueue(new Uint8Array(1)) }));
    }, request);
    return { ...site, settle };
  }

  test("an estimate is settled after its response has begun", async () => {
    const { settle, used, transport } = await streaming();
    await settle(900);
    expect([await used(), transport.settle.mock.calls.length]).toEqual([900, 1]);
  });

  test.each([
    ["until its handler settles", ({ settle }) => settle(40), 40],
    ["for 25 s if it never does", ({ limiter }) => limiter.clock.advance("25s"), 500],
  ])("a Worker whose visitor leaves in mid-stream lives on %s", async (_, end, want) => {
    const visitor = new AbortController();
    const site = await streaming(requestWith({ signal: visitor.signal }));
    await site.limiter.clock.advance(1);
    visitor.abort();
    expect(await site.isIdle()).toBe(false);
    await end(site);
    expect([await site.isIdle(), await site.used()]).toEqual([true, want]);
  });

  test.each([
    ["never arrives", () => {}],
    ["loses its answer", (limiter, request) => limiter.settle(request)],
  ])("a settle that %s is tried again off the response's path, and counts once", async (_, effect) => {
    const { serve, used, transport, limiter, isIdle } = setUp(ESTIMATE);
    const fail = async (request) => {
      await effect(limiter, request);
      throw new WeirError(503, "down");
    };
    for (let n = 0; n < 3; n++) transport.settle.mockImplementationOnce(fail);
    expect([(await serve(settling(800))).status, await isIdle()]).toEqual([200, false]);
    await limiter.clock.advance("2s");
    expect([await used(), transport.settle.mock.calls.length, await isIdle()]).toEqual([800, 4, true]);
  });

  test("what is granted in an outage is counted at its true cost afterwards", async () => {
    const { serve, used, limiter } = setUp({ ...ESTIMATE, countStatus: 200 });
    limiter.fail(true);
    for (const handler of [settling(30), throwing, settling(4)]) await serve(handler);
    limiter.fail(false);
    await limiter.clock.advance("1m");
    expect(await used()).toBe(34);
  });

  test.each([
    [[" 2XX ", 404], answering(201), 7],
    [[" 2XX ", 404], answering(404), 7],
    [[" 2XX ", 404], answering(400), 0],
    ["5xx", answering(500), 7],
    ["5xx", throwing, 0],
    [undefined, throwing, 7],
  ])(
    "countStatus %j, case %#, leaves the right permits spent as the response leaves",
    async (countStatus, handler, want) => {
      const { serve, used } = setUp({
        checks: [{ policy: "tokens", cost: 7 }, { policy: "slots" }],
        countStatus,
      });
      const response = await serve(handler);
      expect(await used()).toBe(want);
      await response.text();
      expect(await used("slots")).toBe(0);
    },
  );

  test("what a handler has settled stands whatever its status, and what was given back stays so", async () => {
    const { serve, used } = setUp({ ...ESTIMATE, countStatus: 200 });
    await serve(({ settle }) => settle(40).then(throwing));
    let settleLate: Admitted["settle"];
    await serve(({ settle }) => {
      settleLate = settle;
      return answering(502)();
    });
    await settleLate(300);
    expect(await used()).toBe(40);
  });

  test("a repeat of the caller's own id that fails does not undo the request that it repeats", async () => {
    const { serve, used } = setUp({
      checks: [{ policy: "tokens", cost: 7, id: "order-1" }],
      countStatus: 200,
    });
    const after = [];
    for (const status of [500, 200, 500]) after.push(await serve(answering(status)).then(() => used()));
    expect(after).toEqual([0, 7, 7]);
  });

  test.each([
    ["an embedded limiter", () => createLimiter(env.KEYS, { timeout: "30s" })],
    ["a binding", () => exports.Limiter],
  ])("over %s, an inline policy is settled and given back on real objects", async (_, transportOf) => {
    const check = { policy: { ...monthly, name: crypto.randomUUID() }, key: "ada" };
    const serve = FRONTS[name]({ ...ESTIMATE, ...check, transport: transportOf(), countStatus: "2xx" });
    await serve(settling(320, check.policy.name), requestWith());
    await serve(answering(503), requestWith());
    expect(await createClient(transportOf()).peek(check)).toMatchObject({ used: 320 });
  });
});

test("a settle belongs to the window of its check", async () => {
  const limiter = createTestLimiter({ policies, now: new Date("2026-01-31T23:59:00Z") });
  const { settle } = await createGuard({ transport: limiter, key: "ada", ...ESTIMATE })(requestWith());
  await limiter.clock.advance("2m");
  await limiter.check({ policy: "tokens", key: "ada", cost: 3 });
  await settle(900);
  expect(await usedOf(limiter)).toBe(3);
});

test.each([
  ["a status that counts", () => Promise.resolve(401), 1],
  ["another status", () => Promise.resolve(200), 0],
  ["no status", () => Promise.resolve("done"), 1],
  ["a failure", async () => throwing(), 0],
])("holdUntil goes by countStatus when it ends with %s", async (_, end, want) => {
  const limiter = createTestLimiter({ policies });
  const guard = createGuard({ transport: limiter, policy: "tokens", key: "ada", countStatus: 401 });
  await (await guard(requestWith())).holdUntil(end());
  expect(await usedOf(limiter)).toBe(want);
});

test("a wrong password that Hono refuses by throwing is counted", async () => {
  const limiter = createTestLimiter({ policies });
  const app = new Hono()
    .use(rateLimit({ transport: limiter, policy: "tokens", key: "ada", countStatus: 401 }))
    .get("/", basicAuth({ username: "ada", password: "right" }), (c) => c.text("ok"));
  for (const password of ["wrong", "right", "worse"])
    await app.request("/", { headers: { Authorization: `Basic ${btoa(`ada:${password}`)}` } });
  expect(await usedOf(limiter)).toBe(2);
});

test("a handler has the decisions and the estimates of every middleware before it", async () => {
  const limiter = createTestLimiter({ policies });
  const limit = (options) => rateLimit({ transport: limiter, key: "ada", ...options });
  const app = new Hono()
    .use(limit(ESTIMATE), limit({ policy: "trial", skip: () => true }), limit({ policy: "quota" }))
    .get("/", (c) =>
      c.var.weir.settle(9).then(() => c.json(c.var.weir.decisions.map(({ policy }) => policy))),
    );
  expect(await (await app.request("/")).json()).toEqual(["tokens", "quota"]);
  expect([await usedOf(limiter), await usedOf(limiter, "quota")]).toEqual([9, 1]);
});
