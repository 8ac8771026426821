import { env, exports } from "cloudflare:workers";
import { Hono } from "hono";
import { cors } from "hono/cors";
import { expect, test, vi } from "vitest";
import { rateLimit } from "../../src/client/hono.ts";
import { createLimiter, createWorker } from "../../src/index.ts";

// Generous deadlines, so that a loaded machine cannot turn a decision into a degraded one.
createWorker({ settings: { timeout: "30s" } });
const limiter = createLimiter(env.KEYS, { timeout: "30s" });
const policyOf = (limit, more = {}) => ({ name: crypto.randomUUID(), limit, period: "1h", ...more });

function appWith(options, handler = (c) => c.text("ok")) {
  return new Hono().use(rateLimit({ transport: limiter, policy: policyOf(1), ...options })).all("*", handler);
}

async function statusesOf(app, headerSets) {
  const statuses = [];
  for (const headers of headerSets) statuses.push((await app.request("/", { headers })).status);
  return statuses;
}

test.each([
  ["an embedded limiter", () => limiter],
  ["a binding", () => exports.Limiter],
  ["a function of the context", () => (c) => c.env.WEIR],
])("over %s, it grants with headers and then refuses with a problem", async (_, transport) => {
  const policy = policyOf(1, { onError: "deny" });
  const app = appWith({ transport: transport(), policy });
  const visit = () => app.request("/", {}, { WEIR: exports.Limiter });
  const granted = await visit();
  expect(await granted.text()).toBe("ok");
  expect(granted.headers.get("RateLimit")).toBe(`"${policy.name}";a=0;w=3600;r=0;t=3600`);

  const refused = await visit();
  expect(refused.headers.get("Content-Type")).toBe("application/problem+json");
  expect(Number(refused.headers.get("Retry-After"))).toBeGreaterThan(3500);
  expect(await refused.json()).toMatchObject({ status: 429, "violated-policies": [policy.name] });
});

test("the default key is the address, grouped as the proxy groups it", async () => {
  const addresses = ["192.0.2.1", "::ffff:c000:201", "2001:db8:1:1::1", "2001:db8:1:1::2", "2001:db8:1:2::1"];
  const headerSets = addresses.map((address, index) => ({
    "CF-Connecting-IP": address,
    "X-Forwarded-For": `198.51.100.${index}`,
  }));
  expect(await statusesOf(appWith({}), headerSets)).toEqual([200, 429, 200, 429, 200]);
});

test("a key that comes out empty is no way round the limit", async () => {
  const app = appWith({ key: async (c) => c.req.header("User") });
  const headerSets = [{ User: "a" }, { User: "b" }, { User: "a" }, {}, { User: "" }];
  expect(await statusesOf(app, headerSets)).toEqual([200, 200, 429, 200, 429]);
});

test("policy, cost and skip may depend on the request", async () => {
  const plans = { free: policyOf(1), paid: policyOf(5) };
  const app = appWith({
    policy: (c) => plans[c.req.header("Plan")],
    cost: () => 3,
    skip: async (c) => !c.req.header("Plan"),
  });
  const headerSets = [{ Plan: "free" }, { Plan: "paid" }, { Plan: "paid" }, {}];
  expect(await statusesOf(app, headerSets)).toEqual([429, 200, 429, 200]);
});

test("onRefused answers in place of the problem, and gets the headers", async () => {
  const onRefused = (_, { reason }) => Response.redirect(`https://example.com/${reason}`);
  const app = appWith({ onRefused, headers: "Legacy" });
  await app.request("/");
  const { status, headers } = await app.request("/");
  expect([status, headers.get("Location")]).toEqual([302, "https://example.com/limited"]);
  expect([headers.get("X-RateLimit-Limit"), headers.has("Retry-After"), headers.has("RateLimit")]).toEqual([
    "1",
    true,
    false,
  ]);
});

test("onRefused may set a limit header of its own, and Retry-After stays", async () => {
  const onRefused = (c) => c.text("no", 429, { "X-RateLimit-Limit": "7" });
  const app = appWith({ onRefused, headers: "legacy" });
  await app.request("/");
  const { headers } = await app.request("/");
  const names = ["X-RateLimit-Limit", "X-RateLimit-Remaining", "Retry-After", "X-Should-Retry"];
  expect(names.map((name) => headers.get(name))).toEqual([
    "7",
    null,
    expect.stringMatching(/^3\d{3}$/),
    "false",
  ]);
});

test("a refusal keeps the headers of earlier middleware, skips the handler and drains the body", async () => {
  const app = new Hono().use(cors()).route(
    "/",
    appWith({ cost: 2 }, () => expect.unreachable()),
  );
  const request = new Request("https://example.com/", { method: "POST", body: "unread" });
  const { status, headers } = await app.fetch(request);
  expect([status, headers.get("Access-Control-Allow-Origin"), request.bodyUsed]).toEqual([429, "*", true]);
});

test("two limits each add one item to a fetched, immutable response", async () => {
  const [outer, inner] = [policyOf(1), policyOf(2)];
  const fetched = () => exports.default.fetch("https://weir/_weir/health");
  const app = new Hono()
    .use(rateLimit({ transport: limiter, policy: outer }))
    .route("/", appWith({ policy: inner }, fetched));
  const response = await app.request("/");
  expect(response.headers.get("RateLimit-Policy")).toBe(
    `"${inner.name}";q=2;w=3600, "${outer.name}";q=1;w=3600`,
  );
  expect(await response.json()).toEqual({ status: "ok" });
});

test("a failure goes to the app's onError, and never to the handler", async () => {
  const app = appWith({ policy: "nowhere" }).onError((error, c) => c.text(error.name, error.status));
  const response = await app.request("/");
  expect([response.status, await response.text()]).toEqual([404, "WeirError"]);
});

test("an object that fails gives 503 under onError deny", async () => {
  const transport = createLimiter({ getByName: () => ({ run: () => Promise.reject(new Error("down")) }) });
  expect(await statusesOf(appWith({ transport, policy: policyOf(1, { onError: "deny" }) }), [{}])).toEqual([
    503,
  ]);
});

test("a misspelt or missing option is refused when the middleware is made", () => {
  expect(() => appWith({ keyGenerator: () => "a" })).toThrow(/^rateLimit.keyGenerator: unknown field/);
  expect(() => rateLimit({ transport: limiter })).toThrow(/^rateLimit.policy: this field is required/);
});

test.each([
  ["too long", "k".repeat(513)],
  ["impossible to send", Symbol()],
])("failOpen does not let a request pass whose key is %s over a binding", async (_, key) => {
  const app = appWith({ transport: exports.Limiter, key, failOpen: true }).onError((error, c) =>
    c.text(error.name),
  );
  expect(await (await app.request("/")).text()).toBe("WeirError");
});

test.each([
  ["each check of a slot", { algorithm: "concurrency", period: undefined }, [1, 1]],
  ["only the first check of a rate", {}, [1, 0]],
])("the Worker is kept alive for %s, in case its visitor leaves", async (_, more, want) => {
  const answer = { current: Promise.withResolvers<void>() };
  const check = (request) => answer.current.promise.then(() => limiter.check(request));
  const app = appWith({ transport: { ...limiter, check }, policy: policyOf(5, more) });
  const declared = [];
  while (declared.length < 2) {
    answer.current = Promise.withResolvers();
    const waitUntil = vi.fn();
    const response = app.request("/", {}, {}, { waitUntil });
    await scheduler.wait(0);
    declared.push(waitUntil.mock.calls.length);
    answer.current.resolve();
    await (await response).text();
  }
  expect(declared).toEqual(want);
});
