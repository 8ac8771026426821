import { expect, test } from "vitest";
import { sha256Hex } from "../../src/sha256.ts";
import { createSite } from "./site.ts";

const PAT = await sha256Hex("pat+shop@example.com");
const login = { policy: "site", key: ["ip", "body:email"] };
const siteWith = (...rules) => createSite({ rules, settings: { ipv6Prefix: 56 } });

test.each([
  ["ip", "user:9 ", [{ key: "user:9" }]],
  ["ip", "192.0.2.7", [{ key: "ip:192.0.2.7" }]],
  ["ip", "IP: 192.0.2.7:443", [{ key: "ip:192.0.2.7" }]],
  ["ip", "ip:2001:DB8:1:1ff::7", [{ key: "ip:2001:db8:1:100::/56" }]],
  ["ip", "[2001:db8::7]:443", [{ key: "ip:2001:db8::/56" }]],
  ["ip", "2001:db8::/56", [{ key: "ip:2001:db8::/56" }]],
  ["ip", "ip:192.0.2.7", []],
  ["bearer", "pat@example.com", []],
  ["country", "de", [{ key: "country:DE" }]],
  ["asn", "AS64496", [{ key: "asn:64496" }]],
  ["basic-user", "Pat+Shop@example.com", [{ key: `basic-user:${PAT}` }]],
  ["header:x-user", "Header:X-User:pat+shop@example.com", [{ key: `header:x-user:${PAT}` }]],
  ["header:x-user", `header:x-user:${PAT}`, []],
  [login.key, "Pat+Shop@example.com", [{ key: `body:email:${PAT}`, needs: ["ip"] }]],
  [login.key, "ip:192.0.2.7", [{ key: "ip:192.0.2.7", needs: ["body:email"] }]],
  [login.key, "pat+shop@example.com 192.0.2.7", [{ key: `ip:192.0.2.7|body:email:${PAT}` }]],
  [login.key, `ip:192.0.2.7|body:email:${PAT}`, []],
])("under the key %j, %j suggests the proxy's spelling", async (source, key, suggestions) => {
  const report = await siteWith({ policy: "site", key: source }).call("inspect", { key, suggest: true });
  expect(report.suggestions).toEqual(suggestions);
});

test.each([
  ["user:9 ", /space at an end/],
  ["192.0.2.7", /as ip:192.0.2.7\.$/],
  ["2001:db8::7", /as ip:2001:db8::\/56\.$/],
  ["pat+shop@example.com", /as body:email:\w+, together with ip\.$/],
])("blocking or resetting %j warns", async (key, warning) => {
  const site = siteWith(login);
  expect((await site.call("block", { key, duration: "1h" })).warning).toMatch(warning);
  expect((await site.call("reset", { key })).warning).toMatch(warning);
});

test("a key that is spelt rightly, or is in use as it is, gets no warning", async () => {
  const site = siteWith(login);
  await site.call("check", { policy: "site", key: "192.0.2.7" });
  for (const key of ["user:9", "ip:192.0.2.7", "192.0.2.7"])
    expect(await site.call("block", { key, duration: "1h" })).not.toHaveProperty("warning");
});

test("explain names what each rule lacks, and the rules after one that rejects", async () => {
  const site = siteWith(
    login,
    { policy: "site" },
    { name: "keys", policy: "site", key: "bearer", onMissingKey: "skip" },
  );
  expect(await site.call("explain", { url: "/login", method: "POST", ip: "2001:db8::/56" })).toMatchObject({
    outcome: "reject",
    matches: [{ rule: 1, key: "ip:2001:db8::/56" }],
    missing: [
      { rule: 0, policies: ["site"], sources: ["body:email"], onMissingKey: "reject" },
      { name: "keys", sources: ["bearer"], onMissingKey: "skip" },
    ],
  });
});
