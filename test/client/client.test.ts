import { env, exports } from "cloudflare:workers";
import { describe, expect, test } from "vitest";
import { createClient } from "../../src/client/index.ts";
import { createLimiter, createWorker } from "../../src/index.ts";
import { clientSuite, POLICIES, SETTINGS } from "./suite.ts";

// The entrypoints follow the configuration that this was last given.
createWorker({ policies: POLICIES, settings: SETTINGS });
const embedded = () => createClient(createLimiter(env.KEYS, { policies: POLICIES, ...SETTINGS }));

describe("over a service binding", () => clientSuite(() => createClient(exports.Admin)));
describe("embedded", () => clientSuite(embedded));

test("an embedded limiter says that it has no monitor", async () => {
  await expect(embedded().stats()).rejects.toMatchObject({
    status: 404,
    message: expect.stringMatching(/only the Weir Worker/),
  });
});

test.each([
  ["nothing", () => undefined],
  ["a URL alone", () => "https://weir.example.com"],
  ["a namespace", () => env.KEYS],
])("%s is no transport", (_, transport) => {
  expect(() => createClient(transport())).toThrow(/^transport: expected/);
});

describe("when the key's object fails", () => {
  const policies = { api: { limit: 5, period: "1h" }, trial: { limit: 5, period: "1h", shadow: true } };
  const connect = (fault = {}) => {
    const run = () => Promise.reject(Object.assign(new Error("down"), fault));
    return createClient(createLimiter({ getByName: () => ({ run }) }, { policies }));
  };

  test.each([
    ["configured", "api"],
    ["inline", { name: "inline", limit: 5, period: "1h", onError: "allow" }],
    ["bare", "bare"],
  ])("a handle on a %s policy takes no guess for a grant", async (_, policy) => {
    const limiter = connect().limiter(policy);
    expect(await limiter.tryAcquire()).toBe(false);
    await expect(limiter.acquire()).rejects.toMatchObject({ status: 503, cause: { reason: "unavailable" } });
    await expect(limiter.availablePermits()).rejects.toMatchObject({ status: 503 });
  });

  test("an overloaded object is named as the cause", async () => {
    const acquiring = connect({ overloaded: true, message: "Durable Object is overloaded." })
      .limiter("api")
      .acquire();
    await expect(acquiring).rejects.toMatchObject({ status: 429, cause: { reason: "overloaded" } });
  });

  test("checks and limit follow the policy's onError, and shadow mode still refuses nobody", async () => {
    const weir = connect();
    expect(await weir.check({ policy: "api", key: "a" })).toMatchObject({ allowed: true, degraded: true });
    expect(await weir.limiter("api").limit({ key: "a" })).toEqual({ success: true });
    expect(await weir.limiter("trial").tryAcquire()).toBe(true);
  });
});

test("only a wait that can be aborted costs an id", async () => {
  const ids = [];
  const limiter = createLimiter(env.KEYS, { policies: POLICIES, ...SETTINGS });
  const check = (request) => ids.push(request.id) && limiter.check(request);
  const handle = createClient({ ...limiter, check }).limiter("api", crypto.randomUUID());
  const { signal } = new AbortController();
  await handle.acquire(0);
  await handle.tryAcquire(0, { signal });
  await handle.acquire(0, { signal });
  expect(ids).toEqual([undefined, undefined, expect.any(String)]);
});
