import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createGuard } from "../../src/client/index.ts";
import { createTestLimiter } from "../../src/testing/index.ts";
import { FRONTS } from "./fronts.ts";

const policies = {
  api: { algorithm: "fixed-window", limit: 2, period: "month", plans: { pro: { limit: 5 } } },
  slots: { algorithm: "concurrency", limit: 1, maxHold: "1m" },
};
const requestWith = (init?) => new Request("https://example.com/", init);
const endless = (cancel?) =>
  new Response(new ReadableStream({ start: (c) => c.enqueue(new Uint8Array(1)), cancel }));

describe.each(Object.keys(FRONTS))("%s", (name) => {
  function setUp(options) {
    const limiter = createTestLimiter({ policies });
    const front = FRONTS[name]({ transport: limiter, key: "ada", ...options });
    return {
      limiter,
      serve: (handler = () => new Response("ok"), request = requestWith(), ctx?) =>
        front(handler, request, ctx),
      used: async (policy = "slots", key = "ada") => (await limiter.peek({ policy, key, cost: 0 })).used,
    };
  }

  test("plan and anchor go with the check", async () => {
    const { serve } = setUp({ policy: "api", plan: async () => "pro", anchor: () => "2025-12-02" });
    expect((await serve()).headers.get("RateLimit")).toBe('"api";a=4;w=86400;r=4;t=86400');
  });

  test("each function runs after the one before has finished, and none after a skip", async () => {
    const order = [];
    const step = (label, value) => async () => {
      await null;
      order.push(label);
      return value;
    };
    const policy = () => order.push("policy") && "api";
    await setUp({ policy, key: step("key", "ada"), skip: step("skip", false) }).serve();
    await setUp({ policy, key: step("key", "ada"), skip: step("skip", true) }).serve();
    expect(order).toEqual(["skip", "key", "policy", "skip"]);
  });

  test("checks stand or fall together, and onRefused hears of the one that refused", async () => {
    const checks = [{ policy: "api", key: "org", plan: "pro" }, { policy: "slots" }];
    const { serve, used } = setUp({
      checks,
      onRefused: (_, { policy }) => new Response(policy, { status: 418 }),
    });
    const first = await serve();
    expect(first.headers.get("RateLimit-Policy")).toMatch(/^"api";q=5;.*"slots";q=1;/);
    const refused = await serve(() => expect.unreachable());
    expect([refused.status, await refused.text(), refused.headers.get("Retry-After")]).toEqual([
      418,
      "slots",
      "1",
    ]);
    expect([await used("api", "org"), await used()]).toEqual([1, 1]);
    expect([await first.text(), await used()]).toEqual(["ok", 0]);
  });

  test("an empty list of checks counts nothing", async () => {
    const response = await setUp({ checks: () => [] }).serve();
    expect([await response.text(), response.headers.has("RateLimit")]).toEqual(["ok", false]);
  });

  test.each([
    [{ checks: [], policy: "api" }, "checks: each check has its own policy"],
    [{ checks: ["api"] }, 'checks[0]: expected a check such as { policy: "api" }'],
    [{ checks: [{ policy: "api", maxWaitMs: 100 }] }, "checks[0].maxWaitMs: a guard does not wait"],
    [{ policy: "api", failOpen: "maybe" }, "failOpen: expected true or false"],
  ])("%j is refused, with its cause", (options, message) => {
    expect(() => setUp(options)).toThrow(`${name}.${message}`);
  });

  test("with no slot, the request's signal is never read", async () => {
    const request = Object.defineProperty(requestWith(), "signal", { get: () => expect.unreachable() });
    expect((await setUp({ policy: "api" }).serve(undefined, request)).status).toBe(200);
  });

  test("a slot is renewed while its body flows, and released when that is cancelled", async () => {
    const { serve, used, limiter } = setUp({ policy: "slots" });
    const reader = (await serve(() => endless())).body.getReader();
    await reader.read();
    await limiter.clock.advance("3m");
    expect(await used()).toBe(1);
    await reader.cancel();
    expect(await used()).toBe(0);
  });

  test("a response that is dropped unread loses its slot after maxHold", async () => {
    const { serve, used, limiter } = setUp({ policy: "slots" });
    await serve();
    await limiter.clock.advance(59_999);
    expect(await used()).toBe(1);
    await limiter.clock.advance(1);
    expect(await used()).toBe(0);
  });

  /** A request whose visitor leaves once the handler has begun. `declared` is all the work that outlasts it. */
  async function leaving(handler) {
    const site = setUp({ policy: "slots" });
    const [visitor, work] = [new AbortController(), []];
    const ctx = { waitUntil: (promise) => work.push(promise) };
    const served = site.serve(handler, requestWith({ signal: visitor.signal }), ctx);
    await site.limiter.clock.advance(1);
    expect(await site.used()).toBe(1);
    visitor.abort();
    return { ...site, served, declared: Promise.all(work) };
  }

  test("a visitor that leaves in the body frees its slot under waitUntil", async () => {
    const cancel = vi.fn();
    const { used, declared } = await leaving(() => endless(cancel));
    await declared;
    expect([await used(), cancel.mock.calls.length]).toEqual([0, 1]);
  });

  test("the slot of a visitor that leaves in the handler is held until the handler ends", async () => {
    const [handled, cancel] = [Promise.withResolvers(), vi.fn()];
    const { serve, used, limiter, declared } = await leaving(() => handled.promise);
    await limiter.clock.advance("59s");
    expect((await serve()).status).toBe(429);
    handled.resolve(endless(cancel));
    await declared;
    expect([await used(), cancel.mock.calls.length]).toEqual([0, 1]);
  });

  test("a handler that never ends keeps the slot of a visitor that has left for maxHold", async () => {
    const { used, limiter, declared } = await leaving(() => new Promise(() => {}));
    await limiter.clock.advance("59s");
    expect(await used()).toBe(1);
    await limiter.clock.advance("1s");
    await declared;
    expect(await used()).toBe(0);
  });

  test("a body in which nothing moves for an hour loses its slot", async () => {
    const { serve, used, limiter } = setUp({ policy: "slots" });
    await (await serve(() => endless())).body.getReader().read();
    await limiter.clock.advance("59m");
    expect(await used()).toBe(1);
    await limiter.clock.advance("1m");
    expect(await used()).toBe(0);
  });

  test("an upload that never ends loses its slot after an hour", async () => {
    const { serve, used, limiter } = setUp({ policy: "slots" });
    const upload = requestWith({ method: "POST", body: new ReadableStream() });
    void serve(() => new Promise(() => {}), upload);
    await limiter.clock.advance("59m");
    expect(await used()).toBe(1);
    await limiter.clock.advance("1m");
    expect(await used()).toBe(0);
  });

  test.each([
    [1, 0],
    [4, "6s"],
  ])("a release that fails %i times is tried again, and done within %s", async (failures, time) => {
    const limiter = createTestLimiter({ policies });
    let left = failures;
    const release = (request) => (left-- > 0 ? Promise.reject(new Error("down")) : limiter.release(request));
    const serve = FRONTS[name]({ transport: { ...limiter, release }, policy: "slots", key: "ada" });
    await serve(() => new Response(null), requestWith());
    await limiter.clock.advance(time);
    expect((await limiter.peek({ policy: "slots", key: "ada" })).used).toBe(0);
  });

  test.each([
    ["a handler that throws", () => Promise.reject(new Error("broken")), "GET"],
    ["HEAD", () => endless(), "HEAD"],
    ["no body", () => new Response(null, { status: 204 }), "GET"],
  ])("the slot is released at once for %s", async (_, handler, method) => {
    const { serve, used } = setUp({ policy: "slots" });
    const usedInside = [];
    await serve(
      () => used().then((slots) => usedInside.push(slots) && handler()),
      requestWith({ method }),
    ).catch(() => {});
    expect([...usedInside, await used()]).toEqual([1, 0]);
  });

  test("a WebSocket holds its slot for the handshake", async () => {
    const { serve, used } = setUp({ policy: "slots" });
    const [webSocket] = Object.values(new WebSocketPair());
    const response = await serve(() => new Response(null, { status: 101, webSocket }));
    expect([response.webSocket, response.headers.has("RateLimit"), await used()]).toEqual([
      webSocket,
      true,
      0,
    ]);
  });

  test("a Content-Length that is left over from another body does not cut this one", async () => {
    const stale = () => new Response("longer than two", { headers: { "Content-Length": "2" } });
    expect(await (await setUp({ policy: "slots" }).serve(stale)).text()).toBe("longer than two");
  });
});

describe("failOpen", () => {
  const transport = { url: "http://127.0.0.1", token: "token" };
  const admit = (options) =>
    createGuard({ transport, policy: "api", key: "ada", failOpen: true, ...options })(requestWith());
  function answerWith(answer) {
    const fetched = vi.spyOn(globalThis, "fetch").mockImplementation(answer);
    onTestFinished(() => fetched.mockRestore());
  }

  test.each([
    ["no answer", () => Promise.reject(new Error("down"))],
    ["a gateway's error page", async () => new Response("Timed out", { status: 522 })],
  ])("lets a request pass on %s, and only if it is set", async (_, answer) => {
    answerWith(answer);
    expect(await admit({})).toMatchObject({ refusal: undefined, decisions: [] });
    await expect(admit({ failOpen: false })).rejects.toMatchObject({ name: "WeirError" });
  });

  test.each([
    ["a wrong token", 401, () => Response.json({ status: 401, detail: "" }, { status: 401 })],
    ["a bad configuration", 500, () => Response.json({ status: 500, detail: "" }, { status: 500 })],
    ["a wrong URL", 502, () => new Response("Not found", { status: 404 })],
  ])("still throws on %s", async (_, status, answer) => {
    answerWith(async () => answer());
    await expect(admit({})).rejects.toMatchObject({ status });
  });
});
