import { Hono } from "hono";
import { afterEach, expect, test, vi } from "vitest";
import { rateLimit } from "../../src/client/hono.ts";
import { createClient } from "../../src/client/index.ts";
import { createTestLimiter } from "../../src/testing/index.ts";

const policies = { api: "2/hour", vendor: { limit: 1, period: "10m" }, quota: "1/month" };
afterEach(() => vi.useRealTimers());

test("it guards a Hono app in Node.js, and its clock refills it", async () => {
  const limiter = createTestLimiter({ policies });
  const app = new Hono()
    .use(rateLimit({ transport: limiter, policy: "api", key: "ada" }))
    .get("/", (c) => c.text("ok"));
  const statuses = async () =>
    (await Promise.all([1, 2, 3].map(() => app.request("/")))).map(({ status }) => status);
  expect(await statuses()).toEqual([200, 200, 429]);
  expect((await app.request("/")).headers.get("Retry-After")).toBe("1800");
  await limiter.clock.advance(" 30 Min ");
  expect(await statuses()).toEqual([200, 429, 429]);
});

test.each([
  [
    "its own acquire",
    (limiter) => limiter.acquire({ policy: "vendor", key: "vendor", maxWaitMs: 3_600_000 }),
  ],
  ["a client's handle", (limiter) => createClient(limiter).limiter("vendor").acquire()],
])("advancing wakes the waiters of %s at their own times, even under fake timers", async (_name, acquire) => {
  const limiter = createTestLimiter({ policies, now: 0 });
  vi.useFakeTimers();
  const minutes = [];
  (async () => {
    for (;;) minutes.push(await acquire(limiter).then(() => limiter.clock.now() / 60_000));
  })();
  await limiter.clock.advance("29m");
  expect(minutes).toEqual([0, 10, 20]);
  await Promise.all([limiter.clock.advance(59_999), limiter.clock.advance(1)]);
  expect(minutes).toEqual([0, 10, 20, 30]);
});

test("it starts where it is told to, and each one starts empty", async () => {
  const check = { policy: "quota", key: "ada" };
  await createTestLimiter({ policies }).check(check);
  const limiter = createTestLimiter({ policies, now: new Date("2028-02-29T23:59:00Z"), timeout: "1s" });
  expect([await limiter.check(check), await limiter.check(check)]).toMatchObject([
    { allowed: true },
    { retryAfterMs: 60_000 },
  ]);
});

test("it has ids, stored rates and blocks", async () => {
  const [limiter, bucket] = [createTestLimiter({ policies }), { policy: "API", key: "ada" }];
  await limiter.setRate({ ...bucket, rate: "10/hour" });
  await limiter.check({ ...bucket, cost: 8, id: "job" });
  expect(await limiter.settle({ ...bucket, id: "job", cost: 3 })).toEqual({ settled: true, remaining: 7 });
  await limiter.block({ key: "ada", duration: "1d" });
  expect(await limiter.check(bucket)).toMatchObject({ reason: "blocked" });
});

test("an admin who types a star is told that keys are literal", async () => {
  const limiter = createTestLimiter({ policies });
  const warned = { warning: expect.stringMatching(/Keys are literal/) };
  expect(await limiter.block({ key: "*", duration: "1h" })).toMatchObject(warned);
  expect(await limiter.setRate({ policy: "api", key: "user:*", rate: "9/hour" })).toMatchObject({
    applied: true,
    ...warned,
  });
  expect(await limiter.block({ key: "ada", duration: "1h" })).not.toHaveProperty("warning");
});

test("mistakes are named", async () => {
  expect(() => createTestLimiter({ polices: {} })).toThrow(/^createTestLimiter.polices: unknown field/);
  expect(() => createTestLimiter({ now: new Date("soon") })).toThrow(
    /^createTestLimiter.now: expected a Date/,
  );
  expect(() => createTestLimiter({ role: "root" })).toThrow(/^createTestLimiter.role: expected one of/);
  const { clock, fail } = createTestLimiter();
  expect(() => fail()).toThrow(/^fail: expected true or false/);
  for (const step of [-1, "5", null]) await expect(clock.advance(step)).rejects.toThrow(/^advance: /);
});

test.each([
  ["local", [true, false], 2],
  ["allow", [true, true], 3],
  ["deny", [false, false], 1],
])(
  "while it fails, onError %s decides, and its grants are counted afterwards",
  async (onError, want, used) => {
    const quota = { algorithm: "fixed-window", limit: 2, period: "month", onError };
    const [limiter, check] = [createTestLimiter({ policies: { quota } }), { policy: "quota", key: "ada" }];
    await limiter.check(check);
    limiter.fail(true);
    const decisions = [await limiter.check(check), await limiter.check(check)];
    expect(decisions).toMatchObject(want.map((allowed) => ({ allowed, degraded: true })));
    await expect(limiter.inspect({ key: "ada" })).rejects.toMatchObject({ status: 503 });
    await limiter.clock.advance("1m");
    limiter.fail(false);
    const after = await limiter.peek({ ...check, cost: 0 });
    expect([after.used, after.degraded]).toEqual([used, undefined]);
  },
);

test("with the role api, it keeps its counts with an admin who sets the test up", async () => {
  const limiter = createTestLimiter({ policies, role: " API " });
  const block = { key: "ada", duration: "1h" };
  await expect(createClient(limiter).block(block)).rejects.toMatchObject({ status: 403 });
  await limiter.admin.block(block);
  expect(await limiter.check({ policy: "api", key: "ada" })).toMatchObject({ reason: "blocked" });
});
