import { createExecutionContext } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, test } from "vitest";
import { createWorker, Limiter } from "../../src/index.ts";
import { METHODS } from "../../src/operations/table.ts";
import { operationPath } from "../../src/paths.ts";
import { useControlledClock } from "../support/clock.ts";
import { newKey } from "../support/objects.ts";

useControlledClock();
const worker = createWorker({
  policies: { api: { limit: 3, period: "1h" } },
  rules: { policy: "api" },
  settings: { timeout: "30s", allow: " 192.0.2.7", deny: ["2001:DB8::/32"] },
});
const send = (path, init, vars = env) =>
  worker.fetch(new Request(`https://weir.test${path}`, init), vars, createExecutionContext());
const post = (name, body, token = env.API_TOKEN, vars = env) =>
  send(
    `/_weir/v1/${name}`,
    {
      method: "POST",
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      body: body.constructor === Object ? JSON.stringify(body) : body,
    },
    vars,
  );

test("numbers may come as text, and fields that are not set as null", async () => {
  const key = newKey();
  const answerTo = async (name, body) => (await post(name, { key, ...body })).json();
  const unset = { client: null, id: null };
  expect(await answerTo("check", { policy: "api", cost: " 2", maxWaitMs: "0", ...unset })).toMatchObject({
    remaining: 1,
  });
  const policy = { name: "inline", limit: "5", period: "minute", burst: null };
  expect(await answerTo("check", { policy, maxWaitMs: null, id: 1 })).toMatchObject({ remaining: 4 });
  expect(await answerTo("settle", { policy, id: 1, client: null, cost: "3" })).toEqual({
    settled: true,
    remaining: 2,
  });
  expect(
    await answerTo("set-rate", { policy: "own", rate: "10r/s", ifAbsent: "true", reset: null }),
  ).toMatchObject({
    rate: { limit: 10, period: "1s" },
  });
});

describe("tokens", () => {
  const check = { policy: "api", key: "tokens", cost: 0 };

  test.each([
    ["check", null, 401],
    ["check", "wrong", 401],
    ["check", "test-api-tokeN", 401],
    ["check", "test-api-token", 200],
    ["check", "test-admin-token", 200],
  ])("%s with %s gets %i", async (name, token, status) => {
    const response = await post(name, check, token);
    expect(response.status).toBe(status);
    expect(response.headers.get("WWW-Authenticate")).toBe(status === 401 ? "Bearer" : null);
  });

  test("the API token opens no admin operation", async () => {
    for (const name of [
      "block",
      "unblock",
      "reset",
      "inspect",
      "set-plan",
      "top-up",
      "list-overrides",
      "explain",
      "get-config",
      "stats",
      "ban",
      "unban",
      "brake",
    ]) {
      expect((await post(name, {})).status, name).toBe(403);
    }
  });

  test("the read token opens exactly the operations that change nothing", async () => {
    const vars = { ...env, READ_TOKEN: "test-read-token" };
    const opened = [];
    for (const method of METHODS) {
      const name = operationPath(method).split("/").at(-1);
      if ((await post(name, {}, "test-read-token", vars)).status !== 403) opened.push(name);
    }
    expect(opened).toEqual([
      "peek",
      "get-rate",
      "usage",
      "inspect",
      "list-usage",
      "list-overrides",
      "explain",
      "get-config",
      "stats",
    ]);
    expect(await (await post("peek", check, "test-read-token", vars)).json()).toMatchObject({
      allowed: true,
    });
  });

  test("get-config says whose token it was asked with, and lists the allowed and the denied", async () => {
    const vars = { ...env, READ_TOKEN: "test-read-token" };
    for (const [token, role] of [
      ["test-read-token", "read"],
      [env.ADMIN_TOKEN, "admin"],
    ]) {
      const response = await post("get-config", {}, token, vars);
      expect(await response.json()).toMatchObject({ role, allow: ["192.0.2.7"], deny: ["2001:db8::/32"] });
    }
  });

  test.each([
    ["wrong", 401],
    ["test-api-token", 403],
    ["test-read-token", 200],
    ["test-admin-token", 200],
  ])("the metrics with %s get %i", async (token, status) => {
    const init = { headers: { Authorization: `Bearer ${token}` } };
    expect((await send("/_weir/metrics", init, { ...env, READ_TOKEN: "test-read-token" })).status).toBe(
      status,
    );
  });

  test("the API token sets rates only for policies that are not configured", async () => {
    const change = { key: newKey(), rate: { limit: 9, period: "1s" } };
    expect((await post("set-rate", { ...change, policy: "API" })).status).toBe(403);
    expect((await post("set-rate", { ...change, policy: "mine" })).status).toBe(200);
    expect((await post("set-rate", { ...change, policy: "api" }, env.ADMIN_TOKEN)).status).toBe(200);
  });

  test.each([undefined, "", " "])("a secret of %j opens nothing", async (secret) => {
    const vars = { KEYS: env.KEYS, API_TOKEN: secret, ADMIN_TOKEN: secret };
    for (const token of [" ", "undefined"])
      expect((await post("check", check, token, vars)).status).toBe(401);
  });

  test.each(["ADMIN_TOKEN", "API_TOKEN", "READ_TOKEN"])("%s of 11 characters opens nothing", async (name) => {
    const response = await post("peek", check, "eleven-long", { KEYS: env.KEYS, [name]: " eleven-long\n" });
    expect([response.status, (await response.json()).detail]).toEqual([
      401,
      expect.stringContaining("at least 12 characters"),
    ]);
  });

  test("the scheme may be in any case, and a secret may end in a newline", async () => {
    const init = {
      method: "POST",
      headers: { authorization: "bEARER  twelve-chars" },
      body: JSON.stringify(check),
    };
    expect(
      (await send("/_weir/v1/check", init, { KEYS: env.KEYS, API_TOKEN: "twelve-chars\n" })).status,
    ).toBe(200);
  });
});

describe("bad input gets a problem that names the cause, and spends nothing", () => {
  const key = newKey();
  const good = { policy: "api", key };
  const inline = (fields) => ({ key, policy: { name: "p", limit: 1, period: "1s", ...fields } });

  test.each([
    ["malformed JSON", "check", '{"policy": "api",', 400, /^body: expected JSON/],
    [
      "bytes that are not UTF-8",
      "check",
      new Uint8Array([0x22, 0xff, 0x22]),
      400,
      /^body: expected JSON in UTF-8/,
    ],
    ["no object", "check", "7", 400, /^body: expected an object, got 7/],
    ["a list", "stats", "[]", 400, /^body: expected an object, got a list/],
    ["a missing field", "check", { policy: "api" }, 400, /^key: this field is required/],
    [
      "an unknown field",
      "check",
      { ...good, Cost: 2 },
      400,
      /^Cost: unknown field; the fields here are policy, key, cost/,
    ],
    [
      "a wrong type",
      "check",
      { ...good, cost: "two" },
      400,
      /^cost: expected a whole number from 0 to 1000000000000, got "two"/,
    ],
    ["a negative cost", "check", { ...good, cost: -1 }, 400, /^cost: .* got -1/],
    ["a fractional cost", "check", { ...good, cost: 1.5 }, 400, /^cost: .* got 1.5/],
    ["an empty key", "check", { ...good, key: "" }, 400, /^key: expected text of 1 to 512 bytes/],
    ["an oversized key", "check", { ...good, key: "é".repeat(257) }, 400, /^key: too long/],
    [
      "a key that JSON has rounded",
      "check",
      '{"policy":"api","key":12345678901234567890}',
      400,
      /^key: expected/,
    ],
    ["a lone surrogate", "check", { ...good, key: "\ud800" }, 400, /^key: expected well-formed/],
    ["too long a wait", "acquire", { ...good, maxWaitMs: 3_600_001 }, 400, /^maxWaitMs: .* to 3600000/],
    [
      "an oversized body",
      "check",
      { ...good, id: "x".repeat(65_536) },
      413,
      /^body: expected at most 65536 bytes/,
    ],
    [
      "deep nesting",
      "check",
      `{"policy":"api","key":${"[".repeat(30_000)}${"]".repeat(30_000)}}`,
      400,
      /^(key|body): /,
    ],
    ["an ambiguous period", "check", inline({ period: 60 }), 400, /^policy.period: 60 is ambiguous/],
    ["a field of another algorithm", "check", inline({ warmup: "1s" }), 400, /^policy.warmup: applies only/],
    [
      "too large a window",
      "check",
      inline({ algorithm: "sliding-window", limit: 100_001 }),
      400,
      /^policy.limit: .*100000/,
    ],
    [
      "one bad check of several",
      "check-all",
      { checks: [good, { ...good, cost: null }] },
      400,
      /^checks\[1\].cost: /,
    ],
    [
      "too many checks",
      "check-all",
      { checks: Array(17).fill(good) },
      400,
      /^checks: expected 1 to 16 checks, got 17/,
    ],
    ["an unknown policy", "check", { key, policy: "apl" }, 404, /^policy: "apl" is not configured/],
    ["an unknown operation", "chek", good, 404, /no such route/],
  ])("%s", async (_name, operation, body, status, detail) => {
    const response = await post(operation, body, env.ADMIN_TOKEN);
    expect(response.headers.get("Content-Type")).toBe("application/problem+json");
    expect(await response.json()).toEqual({
      type: "about:blank",
      title: expect.any(String),
      status,
      detail: expect.stringMatching(detail),
    });
    expect(response.status).toBe(status);
    expect(await (await post("peek", good)).json()).toMatchObject({ remaining: 3 });
  });

  test("an oversized body of undeclared length", async () => {
    const endless = new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(10_000)) });
    expect((await post("check", endless)).status).toBe(413);
  });

  test("another method", async () => {
    const response = await send("/_weir/v1/check");
    expect([response.status, response.headers.get("Allow")]).toEqual([405, "POST"]);
  });
});

test("health is open, and without an origin nothing else is served", async () => {
  expect(await (await send("/_weir/health")).json()).toEqual({ status: "ok" });
  expect(await (await send("/")).json()).toMatchObject({
    status: 404,
    detail: expect.stringContaining("ORIGIN"),
  });
});

test("the Limiter entrypoint follows createWorker's options, and has no admin's rights", async () => {
  const limiter = new Limiter(createExecutionContext(), env);
  const bucket = { policy: "api", key: newKey() };
  for (const target of [limiter, limiter.session()]) {
    expect(await target.peek(bucket)).toMatchObject({ allowed: true, limit: 3 });
    expect(await target.setRate({ ...bucket, rate: null })).toMatchObject({ error: { status: 403 } });
    expect(target.reset).toBeUndefined();
  }
});
