import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeCommands, encodeReplies } from "../../src/engine/wire.ts";
import { sha256Hex } from "../../src/sha256.ts";
import { newSite as newMonitoredSite } from "../monitor/support.ts";
import { START_MS, useControlledClock } from "../support/clock.ts";
import { configurations, requests } from "../support/random-sites.ts";
import { createSite, perHour } from "./site.ts";

useControlledClock();

const newSite = () =>
  createSite({
    policies: { site: perHour(9), logins: perHour(9), bytes: { limit: 1000, period: "1s" } },
    rules: [
      { policy: "site", exceptPath: "/files/*", cost: 2 },
      { policy: ["logins", "site"], path: "/login", method: "POST", key: ["ip", "body:email"] },
      { policy: "bytes", path: "/files/*", key: "country", cost: "response-bytes" },
      { name: "health", action: "allow", path: "/healthz" },
      { action: "deny", when: { asn: 64496, verifiedBot: false } },
      { name: "all", policy: "bytes", path: "/all", key: "global", shards: 4 },
    ],
    settings: { allow: "198.51.100.1", deny: "203.0.113.0/24" },
  });

test.each([[{ email: "Pat" }], ["email=pat"]])("gives the keys that the proxy uses, for %j", async (body) => {
  const site = newSite();
  const key = `ip:192.0.2.7|body:email:${await sha256Hex("pat")}`;
  expect(await site.call("explain", { url: "/LOGIN/", method: "post", ip: "192.0.2.7", body })).toEqual({
    outcome: "forward",
    builtIn: [],
    matches: [
      { rule: 0, policy: "site", key: "ip:192.0.2.7", cost: 2 },
      { rule: 1, policy: "logins", key, cost: 1 },
      { rule: 1, policy: "site", key, cost: 1 },
    ],
  });
  expect(await site.remaining("logins", key)).toBe(9);
  site.calls.length = 0;
  await site.send("/login", { method: "POST", body: "email=pat" });
  expect(site.calls.map((call) => call.key)).toEqual(["ip:192.0.2.7", key]);
});

test.each([
  [{ url: "https://a.example/files/a", country: "de" }, [{ key: "country:DE", cost: "response-bytes" }]],
  [{ url: "/", headers: { "cf-connecting-ip": "192.0.2.9" } }, [{ key: "ip:192.0.2.9" }]],
  [{ url: "https://user:secret@a.example/", body: "ignored" }, [{ key: "ip:unknown" }]],
  [{ url: "/", ip: "198.51.100.1" }, []],
])("%j", async (request, matches) => {
  expect(await newSite().call("explain", request)).toMatchObject({ matches });
});

test.each([
  [{ url: "example.com/login" }, /^url: /],
  [{ url: "/", ip: "192.0.2" }, /^ip: /],
  [{ url: "/", method: "PSOT" }, /^method: /],
  [{ url: "/", headers: { "a b": "c" } }, /^headers.*not a valid header/],
  [{ url: "/", headers: ["Cookie: a=b"] }, /^headers: /],
])("%j gets a 400 that names the cause", async (request, detail) => {
  expect(await newSite().call("explain", request)).toMatchObject({
    status: 400,
    detail: expect.stringMatching(detail),
  });
});

test.each([
  [{ ip: "203.0.113.5" }, { outcome: "deny", status: 403, cause: "the address is in SETTINGS.deny" }],
  [{ asn: "AS64496" }, { outcome: "deny", status: 403, cause: "rule 4 denies it", rule: 4 }],
  [
    { asn: 64496, verifiedBot: true },
    { outcome: "forward", matches: [{ rule: 0 }] },
  ],
  [{ ip: "198.51.100.1" }, { outcome: "forward", cause: "the address is in SETTINGS.allow", matches: [] }],
  [
    { url: "/healthz" },
    { outcome: "forward", cause: 'rule "health" allows it', name: "health", matches: [] },
  ],
  [
    { url: "/_weir/health" },
    { outcome: "reject", cause: expect.stringContaining("Weir's own"), matches: [] },
  ],
  [{ url: "/all" }, { matches: [{ rule: 0 }, { rule: 5, name: "all", key: "global", shards: 4 }] }],
  [
    { url: "/login", method: "POST" },
    { outcome: "reject", status: 400, cause: "body:email: this request must have one", rule: 1 },
  ],
])("%j has its outcome and cause", async (request, want) => {
  expect(await newSite().call("explain", { url: "/", ...request })).toMatchObject(want);
});

test("a new isolate knows the bans and the brake that another put in force", async () => {
  const site = newMonitoredSite();
  await site.front().call("ban", { address: "192.0.2.0/24", duration: "1h" });
  await site.front().call("brake", { rate: "1000/s" });
  expect(await site.front().call("explain", { url: "/", ip: "192.0.2.7" })).toMatchObject({
    outcome: "deny",
    status: 403,
    cause: "the address is banned",
  });
  expect(await site.front().call("explain", { url: "/", ip: "198.51.100.1" })).toMatchObject({
    outcome: "forward",
    builtIn: [{ policy: "weir:brake", key: "weir:brake", shards: 4 }],
  });
});

/** A Worker before stand-ins for its objects, which grant everything and note what they are asked. */
function newWitness({ banned, isBraked, ...configuration }) {
  const site = createSite(configuration);
  const charged = [];
  site.bindings.KEYS.getByName = (key) => ({
    async run(json) {
      const figures = { limit: 9, periodMs: 1000, remaining: 9, resetMs: 0, retryAfterMs: 0, waitMs: 0 };
      const replies = decodeCommands(json).map(({ checks }) => {
        for (const { policy, cost } of checks)
          charged.push([`${policy} ${key.replace(/(global|brake):\d$/, "$1:N")}`, cost]);
        return { decisions: checks.map(() => figures) };
      });
      return encodeReplies(replies);
    },
  });
  const brake = {
    // It has two shards, which are too small for an overdraft, so the objects are asked.
    rate: { algorithm: "sliding-window", limit: 50, periodMs: 100, scope: "overall" },
    endsAtMs: null,
  };
  const controls = {
    revision: 1,
    bans: [{ address: banned, endsAtMs: null }],
    brake: isBraked ? brake : null,
  };
  site.bindings.MONITOR = { getByName: () => ({ report: async () => ({ intervalMs: 2000, controls }) }) };
  return { site, charged };
}

/** Rules that share a bucket charge it once, at the largest cost. */
function chargesIn({ matches, builtIn }) {
  const costs = new Map();
  for (const { policy, key, shards, cost = 1 } of [...matches, ...builtIn]) {
    const bucket = `${policy} ${key}${shards ? ":N" : ""}`;
    costs.set(bucket, Math.max(cost, costs.get(bucket) ?? 0));
  }
  return [...costs];
}

test("explain and the proxy agree on random requests and configurations", async () => {
  const seen = new Set();
  const agree = async (configuration, imagined) => {
    const { site, charged } = newWitness(configuration);
    for (const request of imagined) {
      const explained = await site.call("explain", request);
      const peeked = charged.splice(0);
      const { url, country, asn, verifiedBot, ...init } = request;
      const cf = { country, asn, verifiedBotCategory: verifiedBot ? "Search Engine Crawler" : "" };
      const response = await site.send(url, { ...init, cf });
      const isForwarded = explained.outcome === "forward";
      expect([response.status, site.reached.splice(0).length]).toEqual(
        isForwarded ? [200, 1] : [explained.status, 0],
      );
      const counted = charged.splice(0).sort();
      expect(peeked.sort()).toEqual(counted);
      if (explained.outcome !== "reject")
        expect(counted).toEqual(isForwarded ? chargesIn(explained).sort() : []);
      if (explained.outcome === "reject") expect((await response.json()).detail).toBe(explained.cause);
      seen.add(response.status).add(explained.cause?.replace(/^rule \d+/, "a rule"));
      for (const { key, policy } of [...explained.matches, ...explained.builtIn])
        seen.add(key.split(":")[0]).add(policy);
    }
  };
  await fc.assert(
    fc.asyncProperty(configurations, fc.array(requests, { minLength: 12, maxLength: 12 }), agree),
    {
      seed: 9,
      endOnFailure: true,
      numRuns: 120,
    },
  );
  // The samples must have reached every kind of route.
  const kinds = [200, 400, 403, 413, "a rule allows it", "a rule denies it", "the address is banned"];
  const keys = "ip global bearer basic-user country asn header cookie query body weir:brake weir:preflight";
  expect([...seen]).toEqual(expect.arrayContaining([...kinds, ...keys.split(" ")]));
});

test("it says which keys would refuse the request now, and until when, but for those in shadow mode", async () => {
  const site = createSite({
    policies: {
      logins: perHour(1, { blockFor: "2h" }),
      site: perHour(9),
      trial: perHour(1, { shadow: true }),
    },
    rules: [{ policy: ["logins", "trial"] }, { policy: "site", key: "country" }],
  });
  const explain = () => site.call("explain", { url: "/", ip: "192.0.2.7", country: "DE" });
  const [address, country] = [
    { policy: "logins", key: "ip:192.0.2.7" },
    { policy: "site", key: "country:DE" },
  ];
  expect(await explain()).not.toHaveProperty("refusals");
  for (const policy of ["trial", "logins", "logins"]) await site.call("check", { ...address, policy });
  await site.call("block", { ...country, duration: "forever" });
  expect(await explain()).toMatchObject({
    outcome: "refuse",
    status: 429,
    cause: expect.stringContaining("ip:192.0.2.7"),
    refusals: [
      { ...address, reason: "blocked", endsAtMs: START_MS + 7_200_000 },
      { ...country, reason: "blocked", endsAtMs: null },
    ],
  });
});

test("a request that the brake would refuse gets its 503", async () => {
  const front = newMonitoredSite().front();
  await front.call("brake", { rate: "1/minute" });
  await front.visit();
  expect(await front.call("explain", { url: "/" })).toMatchObject({
    status: await front.status(),
    refusals: [{ policy: "weir:brake", reason: "limited" }],
  });
});
