import { afterEach, expect, test, vi } from "vitest";
import { START_MS, useControlledClock } from "../support/clock.ts";
import { newSite, statusesOf, until } from "./support.ts";

const clock = useControlledClock();
afterEach(() => vi.restoreAllMocks());

const ONE_AN_HOUR = { policies: { site: { limit: 1, period: "1h" } }, rules: { policy: "site" } };
const FORM = "application/x-www-form-urlencoded";
const fail = () => {
  throw new Error("down");
};

function watchLog() {
  const lines = [];
  for (const level of ["log", "info", "warn", "error"])
    vi.spyOn(console, level).mockImplementation((line) => lines.push(JSON.parse(line)));
  return lines;
}

test("each decision is one data point, with or without the monitor", async () => {
  const points = [];
  const policies = { ...ONE_AN_HOUR.policies, trial: { limit: 1, period: "1h", shadow: true } };
  const front = newSite(
    { ...ONE_AN_HOUR, policies, settings: { monitor: false } },
    { ANALYTICS: { writeDataPoint: (point) => points.push(point) } },
  ).front();
  await front.status();
  await front.status();
  await front.call("peek", { policy: "site", key: "ada" });
  await front.call("check", { policy: "trial", key: "ada", cost: 2 });
  expect(points).toEqual([
    { indexes: ["site"], blobs: ["site", "ip:192.0.2.7", "allowed", "", "192.0.2.7"], doubles: [0, 0, 0] },
    {
      indexes: ["site"],
      blobs: ["site", "ip:192.0.2.7", "refused", "limited", "192.0.2.7"],
      doubles: [0, 0, 0],
    },
    {
      indexes: ["trial"],
      blobs: ["trial", "ada", "would-refuse", "cost-exceeds-limit", ""],
      doubles: [1, 0, 0],
    },
  ]);
});

test("a failing dataset changes no decision, and is logged once", async () => {
  const lines = watchLog();
  const front = newSite(ONE_AN_HOUR, { ANALYTICS: { writeDataPoint: fail } }).front();
  expect(await statusesOf(front, 20)).toEqual({ 200: 1, 429: 19 });
  expect(lines).toMatchObject([{ event: "analytics-failed", cause: "Error: down" }]);
});

test("admin actions are logged, and requests are not", async () => {
  const lines = watchLog();
  const front = newSite(ONE_AN_HOUR).front();
  const ban = { address: "192.0.2.1", duration: "1h" };
  await front.call("ban", ban);
  await front.call("ban", { ...ban, address: "nobody" });
  await statusesOf(front, 20);
  await statusesOf(front, 20, ban.address);
  await front.call("stats");
  await front.call("brake", { rate: null });
  expect(lines).toEqual([
    { event: "admin-action", action: "ban", request: ban },
    { event: "admin-action", action: "brake", request: { rate: null } },
  ]);
});

test("degraded decisions are all counted, and logged once in ten seconds", async () => {
  const lines = watchLog();
  const KEYS = { getByName: () => ({ run: async () => fail() }) };
  const front = newSite(
    { ...ONE_AN_HOUR, policies: { site: { limit: 99, period: "1h" } } },
    { KEYS },
  ).front();
  await statusesOf(front, 20);
  clock.set(10_000);
  await front.status();
  expect(lines).toMatchObject([
    { event: "degraded", policies: ["site"], count: 1 },
    { event: "degraded", count: 20 },
  ]);
  await until(async () => (await front.call("stats")).totals.degraded === 21);
});

test("wrong tokens are all counted, and logged once in ten seconds without their text", async () => {
  const lines = watchLog();
  const front = newSite({}, { API_TOKEN: "a" }).front();
  const headersOf = (token) => ({ Authorization: `Bearer ${token}`, "CF-Connecting-IP": "192.0.2.9" });
  const statusOf = async (headers) =>
    (await front.send("/_weir/v1/check", { method: "POST", headers })).status;
  for (let guess = 0; guess < 200; guess++) await statusOf(headersOf(`a-guess-at-it-${guess}`));
  clock.set(10_000);
  expect([await statusOf(headersOf("a")), await statusOf({})]).toEqual([401, 401]);

  const cause = expect.stringContaining("API_TOKEN: it has under 12 characters");
  expect(lines.filter(({ event }) => event === "wrong-token")).toEqual(
    [1, 200].map((count) => ({ event: "wrong-token", address: "192.0.2.9", cause, count })),
  );
  expect(JSON.stringify(lines)).not.toContain("a-guess");
  await until(async () => (await front.call("stats")).wrongTokens === 201);
  expect(await front.metrics()).toContain("\nweir_wrong_tokens_total 201\n");
});

test("every refusal is listed with its key and its cause", async () => {
  watchLog();
  const front = newSite({
    policies: ONE_AN_HOUR.policies,
    rules: [
      { policy: "site", path: "/" },
      { name: "no-admin", path: "/admin", action: "deny" },
      { policy: "site", path: "/form", key: "body:user" },
    ],
    settings: { deny: "192.0.2.2" },
  }).front();
  await front.call("ban", { address: "192.0.2.1", duration: "1h" });
  const from = (address, path, init = {}) =>
    front.send(path, { ...init, headers: { "CF-Connecting-IP": address, ...init.headers } });
  const tooLarge = { method: "POST", body: `user=${"x".repeat(2e6)}`, headers: { "Content-Type": FORM } };
  const inline = { key: "ada", cost: 2, policy: { name: "exports", limit: 1, period: "1h" } };
  await Promise.all([
    statusesOf(front, 6, "192.0.2.1"),
    statusesOf(front, 5, "192.0.2.2"),
    statusesOf(front, 4, "192.0.2.3"),
    from("192.0.2.3", "/admin"),
    from("192.0.2.4", "/form", tooLarge),
    ...[1, 2].map(() => front.call("check", inline)),
  ]);
  await until(async () => (await front.call("stats")).totals.refused === 18);

  const { topRefused, causes } = await front.call("stats");
  const row = (key, count, ...causes) => ({ key, count, causes });
  expect(topRefused).toEqual([
    row("ip:192.0.2.1", 6, { reason: "banned", count: 6 }),
    row("ip:192.0.2.2", 5, { reason: "denied", count: 5 }),
    row(
      "ip:192.0.2.3",
      4,
      { reason: "limited", policy: "site", count: 3 },
      { reason: "denied", rule: "no-admin", count: 1 },
    ),
    row("ada", 2, { reason: "cost-exceeds-limit", policy: "exports", count: 2 }),
    row("ip:192.0.2.4", 1, { reason: "rejected", rule: 2, status: 413, count: 1 }),
  ]);
  expect(new Set(causes)).toEqual(new Set(topRefused.flatMap(({ causes }) => causes)));
});

test("a stalled monitor holds up no request", async () => {
  const stalled = Promise.withResolvers();
  const MONITOR = { getByName: () => ({ report: () => stalled.promise }) };
  const asked = vi.spyOn(MONITOR, "getByName");
  const front = newSite(ONE_AN_HOUR, { MONITOR }).front();
  const lines = watchLog();
  expect(await front.status()).toBe(200);
  await until(() => asked.mock.calls.length > 0);
  expect(await front.status()).toBe(429);
  // Had a request waited, the call would have met its deadline, which is logged.
  expect(lines).toEqual([]);
  stalled.resolve({ intervalMs: 2000 });
});

test("the origin's answers and latency are counted, in all and over time", async () => {
  let nowMs = 0;
  const origin = {
    async fetch(url) {
      const [status, latencyMs] = new URL(url).pathname.slice(1).split("/").map(Number);
      if (status === 502) throw new Error("no connection");
      if (status === 504) return new Promise(() => {});
      nowMs += latencyMs;
      clock.set(nowMs);
      return new Response(null, { status });
    },
  };
  watchLog();
  const front = newSite({ origin, settings: { originTimeout: "100ms" } }).front();
  for (const path of ["/200/5", "/204/40", "/302/50", "/404/0", "/500/400", "/502", "/504"])
    await front.send(path);
  await until(async () => (await front.call("stats")).origin.errors === 3);

  const { origin: counted, series } = await front.call("stats");
  expect(counted).toEqual({
    requests: 7,
    late: 1,
    errors: 3,
    responses: { "1xx": 0, "2xx": 2, "3xx": 1, "4xx": 1, "5xx": 1, unreachable: 1, timeout: 1 },
    latency: { counts: [2, 0, 0, 2, 0, 0, 1, 0, 0, 0, 0, 0, 0], sumMs: 495, p50Ms: 31, p95Ms: 438 },
  });
  expect(series.at(-1).origin).toEqual(counted);
  expect(series[0].origin).toMatchObject({ requests: 0, latency: { p95Ms: null } });
  const lines = (await front.metrics()).split("\n");
  for (const line of [
    'weir_origin_responses_total{class="timeout"} 1',
    'weir_origin_latency_seconds_bucket{le="0.05"} 4',
    'weir_origin_latency_seconds_bucket{le="+Inf"} 5',
    "weir_origin_latency_seconds_sum 0.495",
  ])
    expect(lines).toContain(line);
});

test("attempts that are given back, matches, and each shadow policy's key are counted", async () => {
  const shadow = { limit: 1, period: "1h", shadow: true };
  const front = newSite({
    origin: { fetch: async (url) => new Response(null, { status: url.endsWith("?wrong") ? 401 : 200 }) },
    policies: { login: { limit: 9, period: "1h" }, each: shadow, all: shadow },
    rules: [
      { name: "logins", policy: "login", countStatus: 401 },
      { policy: "each" },
      { policy: "all", key: "global" },
      { policy: "login", path: "/never" },
    ],
  }).front();
  for (const path of ["/?right", "/?wrong", "/?right"])
    await front.send(path, { headers: { "CF-Connecting-IP": "192.0.2.7" } });
  await until(async () => (await front.call("stats")).origin.responses["2xx"] === 2);

  const { totals, policies, rules, topWouldRefuse } = await front.call("stats");
  expect(totals).toMatchObject({ allowed: 3, wouldRefuse: 2 });
  expect(policies.find(({ policy }) => policy === "login")).toMatchObject({ allowed: 3, givenBack: 2 });
  expect(rules).toEqual(["logins", 1, 2].map((rule) => ({ rule, count: 3 })));
  expect(new Set(topWouldRefuse)).toEqual(
    new Set([
      { key: "ip:192.0.2.7", policy: "each", count: 2 },
      { key: "global", policy: "all", count: 2 },
    ]),
  );
  const lines = (await front.metrics()).split("\n");
  expect(lines.filter((line) => line.startsWith("weir_requests_total"))).toEqual([
    'weir_requests_total{outcome="allowed"} 1',
    'weir_requests_total{outcome="refused"} 0',
    'weir_requests_total{outcome="would-refuse"} 2',
  ]);
  expect(lines).toContain('weir_given_back_total{policy="login"} 2');
});

test.each([
  ["refused", ONE_AN_HOUR, {}],
  [
    "degraded",
    { ...ONE_AN_HOUR, policies: { site: { limit: 99, period: "1h" } } },
    { KEYS: { getByName: () => ({ run: async () => fail() }) } },
  ],
])("%s holds by thresholds that are set in code, with no webhook", async (condition, options, bindings) => {
  const lines = watchLog();
  const settings = { alerts: { for: "4s", minRequests: 2, [condition]: "40%" } };
  const site = newSite({ ...options, settings }, bindings);
  for (const [round, atMs] of [0, 3000, 6000].entries()) {
    clock.set(atMs);
    const front = site.front();
    await statusesOf(front, 4);
    await until(async () => {
      const { allowed, refused } = (await front.call("stats")).totals;
      return allowed + refused === 4 * (round + 1);
    });
  }
  await site.monitor.crash();
  const front = site.front();
  expect((await front.call("stats")).alerts).toMatchObject([{ condition, sinceMs: START_MS }]);
  expect(await front.metrics()).toContain(`weir_alert_holding{condition="${condition}"} 1`);
  expect(lines.filter(({ event }) => event.startsWith("alert"))).toMatchObject([
    { event: "alert-began", condition },
  ]);
});

test.each([
  ["hooks.example/s3cret", {}, "expected an http or https URL"],
  ["https://hooks.example/s3cret", { monitor: false }, "the monitor is off"],
])(
  "an ALERT_URL that cannot work is logged, unquoted, and stops nothing",
  async (ALERT_URL, settings, cause) => {
    const lines = watchLog();
    expect(await newSite({ settings }, { ALERT_URL }).front().status()).toBe(200);
    expect(lines).toEqual([
      { event: "doubtful-configuration", cause: `ALERT_URL: ${cause}, so no alert will be sent` },
    ]);
  },
);
