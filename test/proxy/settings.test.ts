import { describe, expect, test } from "vitest";
import { START_MS, useControlledClock } from "../support/clock.ts";
import { createSite, perHour } from "./site.ts";

useControlledClock();
const siteWith = (settings, rule = {}) =>
  createSite({ policies: { site: perHour(1) }, rules: { policy: "site", ...rule }, settings });
const headersLike = (pattern, { headers }) =>
  Object.fromEntries([...headers].filter(([name]) => pattern.test(name)));

test("allow skips every rule, deny gets 403 on every path, and deny wins", async () => {
  const settings = { allow: ["198.51.100.0/24", "2001:db8::/32"], deny: "198.51.100.9" };
  const site = siteWith(settings, { path: "/api", key: "body:email" });
  for (const ip of ["198.51.100.8", "::ffff:198.51.100.8", "2001:db8:5::1"])
    expect(await site.statuses(2, "/api", { ip })).toEqual([200, 200]);
  for (const ip of ["198.51.100.9", "::ffff:c633:6409"])
    expect(await site.status("/other", { ip })).toBe(403);
  expect(await site.status("/api", { headers: { "X-Forwarded-For": "198.51.100.8" } })).toBe(400);
  expect([site.reached.length, site.calls]).toEqual([6, []]);
});

test.each([
  [48, "ip:2001:db8:1::/48"],
  [56, "ip:2001:db8:1:200::/56"],
  [128, "ip:2001:db8:1:2ff::9"],
])("ipv6Prefix %i", async (ipv6Prefix, key) => {
  const site = siteWith({ ipv6Prefix });
  await site.send("/", { ip: "2001:db8:1:2ff::9" });
  await site.send();
  expect(site.calls.map((call) => call.key)).toEqual([key, "ip:192.0.2.7"]);
});

test("jurisdiction holds for checks, refunds and admin calls alike", async () => {
  const site = siteWith({ jurisdiction: "eu" }, { countStatus: 401 });
  await site.send();
  await site.call("inspect", { key: "ip:192.0.2.7" });
  const calls = site.calls.map(({ ops, jurisdiction }) => `${ops} ${jurisdiction}`);
  expect(calls).toEqual(["check eu", "handIn eu", "inspect eu"]);
});

test("timeout bounds the wait for an object, and onError then decides", async () => {
  const site = siteWith({ timeout: "20ms" });
  site.bindings.KEYS.getByName = () => ({ run: () => Promise.withResolvers().promise });
  expect(await site.statuses(2)).toEqual([200, 429]);
});

const IETF = { ratelimit: '"site";a=0;w=3600;r=0;t=3600', "ratelimit-policy": '"site";q=1;w=3600' };
const LEGACY = {
  "x-ratelimit-limit": "1",
  "x-ratelimit-remaining": "0",
  "x-ratelimit-reset": String(START_MS / 1000 + 3600),
};

test.each([
  [undefined, IETF],
  ["legacy", LEGACY],
  ["both", { ...IETF, ...LEGACY }],
  ["none", {}],
])("headers %s", async (headers, want) => {
  const site = siteWith({ headers });
  expect(headersLike(/ratelimit|retry-after/, await site.send())).toEqual(want);
  expect(headersLike(/ratelimit|retry-after/, await site.send())).toEqual({ ...want, "retry-after": "3600" });
});

describe("corsOrigins", () => {
  const APP = "https://app.example.com";
  const exposed = { "access-control-expose-headers": expect.stringContaining("Retry-After") };
  const credentials = { "access-control-allow-credentials": "true" };

  test.each([
    [undefined, {}, {}],
    ["https://other.example.com", {}, { vary: "Origin" }],
    [`${APP}/`, exposed, { ...exposed, ...credentials, vary: "Origin", "access-control-allow-origin": APP }],
    ["*", exposed, { ...exposed, vary: "Origin", "access-control-allow-origin": "*" }],
  ])("%s opens Weir's refusal, and never the origin's answer", async (corsOrigins, onAnswer, onRefusal) => {
    const site = siteWith({ corsOrigins });
    const send = async () => headersLike(/^access|^vary/, await site.send("/", { headers: { Origin: APP } }));
    expect([await send(), await send()]).toEqual([onAnswer, onRefusal]);
  });
});

describe("a preflight", () => {
  const preflight = (headers = {}, body = undefined) => ({
    method: "OPTIONS",
    headers: { Origin: "https://app.example.com", "Access-Control-Request-Method": "POST", ...headers },
    body,
  });

  test("skips the rules, and counts against 600 a minute for its address", async () => {
    const site = siteWith({});
    await Promise.all(Array.from({ length: 600 }, () => site.send("/", preflight())));
    const response = await site.send("/", preflight());
    expect(site.reached).toHaveLength(600);
    expect(await response.json()).toMatchObject({ status: 429, "violated-policies": ["weir:preflight"] });
    expect(await site.status("/", { ...preflight(), ip: "192.0.2.8" })).toBe(200);
    expect(await site.statuses(2)).toEqual([200, 429]);
  });

  test("is counted by a rule that names OPTIONS", async () => {
    expect(await siteWith({}, { method: "OPTIONS" }).statuses(2, "/", preflight())).toEqual([200, 429]);
  });

  test("is none if its URL names another method", async () => {
    const site = siteWith({}, { method: "POST" });
    expect(await site.statuses(2, "/login", preflight())).toEqual([200, 200]);
    expect(await site.statuses(2, "/login?_method=POST", preflight())).toEqual([200, 429]);
  });

  test.each([
    ["lacks the CORS headers", { method: "OPTIONS" }],
    ["has a body", preflight({}, "a")],
    ["has a token", preflight({ Authorization: "Bearer a" })],
    ["has a cookie", preflight({ Cookie: "a=b" })],
    ["names another method", preflight({ "X-HTTP-Method-Override": "GET" })],
    ["is a GET", { ...preflight(), method: "GET" }],
  ])("is an ordinary request if it %s", async (_what, init) => {
    expect(await siteWith({}).statuses(2, "/", init)).toEqual([200, 429]);
  });
});

describe("trustedProxy", () => {
  const PROXY = "203.0.113.9";
  const from = ["203.0.113.0/24", "2001:db8:ffff::/48"];

  test.each([
    [PROXY, "192.0.2.11, 203.0.113.9", "ip:192.0.2.11"],
    [PROXY, "10.0.0.1,192.0.2.11:4711, 203.0.113.5, ", "ip:192.0.2.11"],
    [PROXY, "[2001:db8:1:1::5]:443, 2001:db8:ffff::1", "ip:2001:db8:1:1::/64"],
    [PROXY, 'for=10.0.0.1, by=_edge;For="[2001:db8:1:1::5]:443";proto=https', "ip:2001:db8:1:1::/64"],
    [PROXY, "2001:db8:1:1:0:0:0:7:46532", "ip:2001:db8:1:1::/64"],
    [PROXY, "192.0.2.11, unknown", `ip:${PROXY}`],
    [PROXY, "203.0.113.5", `ip:${PROXY}`],
    [PROXY, "", `ip:${PROXY}`],
    ["192.0.2.7", "192.0.2.11, 203.0.113.9", "ip:192.0.2.7"],
  ])("from %s, %j is %s", async (ip, chain, key) => {
    const site = siteWith({ trustedProxy: { from } });
    await site.send("/", { ip, headers: { "X-Forwarded-For": chain } });
    expect(site.calls.map((call) => call.key)).toEqual([key]);
  });

  test.each([
    ["192.0.2.11:46532", "192.0.2.11"],
    ["2001:db8:1:1:0:0:0:7:46532", "2001:db8:1:1::7"],
    ["2001:db8::7:443", "2001:db8::7"],
    ["[2001:db8::7]:443", "2001:db8::7"],
  ])("CloudFront's %s ends in a port", async (viewer, address) => {
    const site = siteWith({ trustedProxy: { from, header: "CloudFront-Viewer-Address" } });
    await site.send("/", { ip: PROXY, headers: { "CloudFront-Viewer-Address": viewer } });
    expect(site.reached[0].headers.get("X-Real-IP")).toBe(address);
  });

  test("lists, conditions and the origin see the visitor, and the proxy's country is not the visitor's", async () => {
    const settings = {
      trustedProxy: { from, header: "Fastly-Client-IP" },
      deny: "192.0.2.1",
      allow: "192.0.2.2",
    };
    const site = siteWith(settings, { key: "country", unless: { ip: "192.0.2.3" } });
    const statuses = (visitor) =>
      site.statuses(2, "/", { ip: PROXY, headers: { "Fastly-Client-IP": visitor }, cf: { country: "US" } });
    const seen = [];
    for (const last of [1, 2, 3, 4, 5]) seen.push(`${await statuses(`192.0.2.${last}`)}`);
    expect(seen).toEqual(["403,403", "200,200", "200,200", "200,429", "200,429"]);
    expect(headersLike(/^(cf-connecting-ip|x-real-ip|x-forwarded-for)$/, site.reached.at(-1))).toEqual({
      "cf-connecting-ip": "192.0.2.5",
      "x-forwarded-for": "192.0.2.5",
      "x-real-ip": "192.0.2.5",
    });
  });
});

test("under Pseudo IPv4 the real prefix is counted, and no real address can claim one", async () => {
  const site = siteWith({});
  const headers = { "CF-Connecting-IPv6": "2001:db8:1:1::5" };
  for (const ip of ["240.16.0.1", "192.0.2.7"]) await site.send("/", { ip, headers });
  expect(site.calls.map(({ key }) => key)).toEqual(["ip:2001:db8:1:1::/64", "ip:192.0.2.7"]);
});

describe("all of Weir's own answers", () => {
  const APP = "https://app.example.com";
  const newSite = () =>
    createSite({
      origin: "https://origin.example/base",
      rules: [
        { policy: "site", path: "/dear", cost: 3 },
        { policy: "site", path: "/form", key: "body:email" },
        { action: "deny", path: "/secret" },
      ],
      settings: { corsOrigins: APP, maxBody: 10, refusalPage: "<p>{{status}}: {{message}} ({{retryAfter}})" },
    });

  test.each([
    [429, "cost-exceeds-limit", "/dear"],
    [403, "denied", "/secret"],
    [400, "bad-request", "/..%2fother"],
    [400, "bad-request", "/form"],
    [413, "body-too-large", "/form", "email=pat@example.com"],
  ])("%i %s for %s has a page, CORS, and what SDKs read", async (status, code, path, body?) => {
    const send = (Accept) => newSite().send(path, { method: "POST", body, headers: { Accept, Origin: APP } });
    const [page, problem] = [await send("text/html"), await send("*/*")];
    for (const response of [page, problem]) {
      expect([response.status, headersLike(/allow-origin|should-retry/, response)]).toEqual([
        status,
        { "access-control-allow-origin": APP, "x-should-retry": "false" },
      ]);
    }
    expect(await page.text()).toMatch(new RegExp(`^<p>${status}: .{20,} \\(\\)$`));
    const { detail, error } = await problem.json();
    expect(error).toEqual({ message: detail, code });
  });
});
