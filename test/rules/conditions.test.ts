import { describe, expect, test } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { sha256Hex } from "../../src/sha256.ts";
import { newSite, statusesOf, until } from "../monitor/support.ts";
import { useControlledClock } from "../support/clock.ts";
import { routeFor } from "../support/route.ts";

useControlledClock();
const POLICIES = { site: "1/hour" };

async function fateOf(RULES, target, request, SETTINGS?) {
  const { outcome, matches } = await routeFor(parseConfig({ POLICIES, RULES, SETTINGS }), target, request);
  return outcome !== "forward" ? outcome : matches.length > 0 ? "counted" : "free";
}

/** Whether a condition holds "surely", only "possibly", or "not" at all. Every place for one must agree on that. */
async function certaintyOf(condition, target, request) {
  const count = { policy: "site" };
  const fate = (...rules) => fateOf(rules, target, request);
  const tightens = [
    (await fate({ ...count, when: condition })) === "counted",
    (await fate({ action: "deny", when: condition })) === "deny",
    (await fate(count, { action: "allow", unless: condition })) === "counted",
  ];
  const exempts = [
    (await fate({ ...count, unless: condition })) === "free",
    (await fate({ action: "deny", unless: condition })) === "free",
    (await fate(count, { action: "allow", when: condition })) === "free",
  ];
  const certainties = {
    "true,true,true": "surely",
    "true,true,false": "possibly",
    "false,false,false": "not",
  };
  const isUnanimous = new Set(tightens).size === 1 && new Set(exempts).size === 1;
  return isUnanimous && certainties[[tightens[0], tightens[0], exempts[0]].join()];
}

test.each([
  ["login", "?do=login", "surely"],
  ["login", "?do=%6cogin&do=login", "surely"],
  ["login", "?do=LOGIN", "possibly"],
  ["login", "?do=login+", "possibly"],
  ["login", "?DO=login", "possibly"],
  ["login", "?do[]=login", "possibly"],
  ["login", "?do=show&do=login", "possibly"],
  ["login", "?do=login&Do=show", "possibly"],
  ["login", "?do=login&do=", "possibly"],
  ["login", "?do=logins", "not"],
  ["login", "", "not"],
  [["login", "register"], "?do=login&do=register", "surely"],
  [2, "?do=2", "surely"],
  ["l*g*n", "?do=login", "surely"],
  ["*.+(*", "?do=.%2B(", "surely"],
  ["log*ogin", "?do=login", "not"],
  [true, "?do=x", "surely"],
  [true, "?do", "possibly"],
  [true, "?other=x", "not"],
  [false, "", "surely"],
  [false, "?Do=x", "possibly"],
  [false, "?do=", "possibly"],
  [false, "?do=x", "not"],
])("query.do = %j for %j holds %s", async (wanted, query, want) => {
  expect(await certaintyOf({ query: { do: wanted } }, `/${query}`)).toBe(want);
});

test.each([
  ["utm_*", "?a=1&utm_source=x", "surely"],
  ["filter[*]", "?filter%5Bcolour%5D=red", "surely"],
  ["utm_*", "?autm_source=x", "not"],
])("the query's name %s for %j holds %s", async (name, query, want) => {
  expect(await certaintyOf({ query: { [name]: true } }, `/${query}`)).toBe(want);
});

test("a key may name its cookie with a wildcard, and takes a list as one value", async () => {
  const keysOf = async (key, headers) => {
    const config = parseConfig({ POLICIES, RULES: { policy: "site", key } });
    return (await routeFor(config, "/", { headers })).matches.map((match) => match.key);
  };
  expect(await keysOf("cookie:session_*", { Cookie: "a=1; session_5c=pat" })).toEqual([
    `cookie:session_*:${await sha256Hex("pat")}`,
  ]);
  expect(await keysOf("header:accept-language", { "Accept-Language": "de, en, fr, it, nl" })).toEqual([
    `header:accept-language:${await sha256Hex("de, en, fr, it, nl")}`,
  ]);
});

test.each([
  [
    { when: { verifiedBot: "Search Engine" } },
    /verifiedBot.*expected true, false or one of "Search Engine Crawler"/,
  ],
  [{ exceptResponse: { header: { "x-user-*": true } } }, /exceptResponse.*whole name, with no \*/],
])("%j, which could never match, is refused", (rule, message) => {
  expect(() => parseConfig({ POLICIES, RULES: { policy: "site", ...rule } })).toThrow(message);
});

test.each([
  [{ header: { "X-Plan": "pro" } }, { "x-plan": "pro" }, "surely"],
  [{ header: { "x-plan": "pro" } }, { X_Plan: "pro" }, "possibly"],
  [{ header: { "x-plan": "pro*" } }, { "X-Plan": "pro, free" }, "possibly"],
  [{ header: { "x-plan": "free" } }, { "X-Plan": "pro, free" }, "possibly"],
  [{ header: { accept: "a/b, c/d" } }, { Accept: "a/b, c/d" }, "surely"],
  [
    { header: { "user-agent": "*Uptime*" } },
    { "User-Agent": "Mozilla/5.0 (KHTML, like Gecko) Uptime/2" },
    "surely",
  ],
  [{ header: { accept: "*ld+json*" } }, { Accept: "a/b, application/ld+json" }, "surely"],
  [{ header: { accept: "a/b" } }, { Accept: "a/b, c/d" }, "possibly"],
  [{ header: { "cache-control": "*no-cache*" } }, { "Cache-Control": "max-age=0, no-cache" }, "surely"],
  [
    { header: { "if-modified-since": "*GMT" } },
    { "If-Modified-Since": "Sat, 02 Jan 2027 10:00:00 GMT" },
    "surely",
  ],
  [{ header: { "x-forwarded-for": "10.*" } }, { "X-Forwarded-For": "10.0.0.1, 192.0.2.7" }, "possibly"],
  [{ header: { "x-amz-*": true } }, { "X-Amz-Date": "1" }, "surely"],
  [{ header: { "x-amz-*": true } }, { X_Amz_Date: "1" }, "possibly"],
  [{ cookie: { "wordpress_logged_in_*": true } }, { Cookie: "a=1; wordpress_logged_in_5c=pat" }, "surely"],
  [{ cookie: { "wordpress_logged_in_*": true } }, { Cookie: "WordPress_logged_in_5c=pat" }, "possibly"],
  [{ cookie: { "wordpress_logged_in_*": true } }, { Cookie: "wordpress_test_cookie=1" }, "not"],
  [{ cookie: { "wordpress_logged_in_*": false } }, { Cookie: "wordpress_logged_in_5c=pat" }, "not"],
  [{ cookie: { "beta_*": "on" } }, { Cookie: "beta_a=on; beta_b=off" }, "possibly"],
  [{ cookie: { "a.*": "on" } }, { Cookie: "a.=off" }, "not"],
  [{ header: { a: true, b: true } }, { A: "1" }, "not"],
  [{ cookie: { beta: "on" } }, { Cookie: 'a=1; beta="on"' }, "surely"],
  [{ cookie: { beta: "on" } }, { Cookie: "beta=on; beta=off" }, "possibly"],
  [{ cookie: { session: true } }, { Cookie: "session=" }, "possibly"],
  [{ cookie: { session: false } }, {}, "surely"],
])("%j for the headers %j holds %s", async (condition, headers, want) => {
  expect(await certaintyOf(condition, "/", { headers })).toBe(want);
});

test.each([
  [{ ip: ["198.51.100.1", "192.0.2.0/24"] }, "surely"],
  [{ ip: "192.0.2.8" }, "not"],
  [{ country: ["fr", "de"], asn: "AS64496", verifiedBot: true }, "surely"],
  [{ country: "DE", asn: 64497 }, "not"],
  [[{ country: "FR" }, { asn: 64496 }], "surely"],
  [{ verifiedBot: false }, "not"],
  [{ verifiedBot: "Search Engine Crawler" }, "not"],
  [{ verifiedBot: ["monitoring and analytics", " ai-crawler"] }, "surely"],
])("%j for a verified AI crawler in Germany holds %s", async (condition, want) => {
  const network = { country: "DE", asn: 64496, isVerifiedBot: true, botCategory: "AI Crawler" };
  expect(await certaintyOf(condition, "/", { network })).toBe(want);
});

describe("actions", () => {
  const rules = [
    { action: "allow", path: ["/health", "/static/*"], exceptPath: "/static/search", method: "GET" },
    { action: "deny", path: ["/admin/*", "/static/private"] },
    { policy: "site" },
  ];
  const preflight = {
    method: "OPTIONS",
    headers: { Origin: "null", "Access-Control-Request-Method": "GET" },
  };

  test.each([
    ["/health", {}, "free"],
    ["/static/a.css", {}, "free"],
    ["/health", { method: "POST" }, "counted"],
    ["/health?_method=DELETE", {}, "counted"],
    ["/HEALTH", {}, "counted"],
    ["/static/..%2flogin", {}, "counted"],
    ["/login/..%2fhealth", {}, "counted"],
    ["/static/%53earch", {}, "counted"],
    ["/static/private", {}, "deny"],
    ["//ADMIN;x/users", {}, "deny"],
    ["/admin", preflight, "deny"],
  ])("%s with %j is %s, in any order", async (target, request, want) => {
    for (const ordered of [rules, rules.toReversed()])
      expect(await fateOf(ordered, target, request)).toBe(want);
  });

  test("SETTINGS.deny is asked before the rules and SETTINGS.allow after them, and neither has a number", async () => {
    const settled = async (SETTINGS, target) => {
      const { cause, rule } = await routeFor(parseConfig({ POLICIES, RULES: rules, SETTINGS }), target);
      return [cause, rule?.index];
    };
    const [allow, deny] = ["192.0.2.7", "192.0.2.0/24"];
    expect(await settled({ allow, deny }, "/admin")).toEqual(["the address is in SETTINGS.deny", undefined]);
    expect(await settled({ allow }, "/health")).toEqual(["rule 0 allows it", 0]);
    expect(await settled({ allow }, "/")).toEqual(["the address is in SETTINGS.allow", undefined]);
  });

  test("a denial wins over SETTINGS.allow", async () => {
    expect(await fateOf(rules, "/admin", {}, { allow: "192.0.2.7" })).toBe("deny");
  });

  test("allowing skips the brake and not a ban, and the stats know each rule by its name", async () => {
    const front = newSite({
      policies: { site: "9/hour" },
      rules: [{ name: "office", action: "allow", when: { ip: "198.51.100.0/24" } }, { policy: "site" }],
    }).front();
    await front.call("brake", { rate: "1/hour" });
    await front.call("ban", { address: "198.51.100.2", duration: "1h" });
    expect(await statusesOf(front, 3, "198.51.100.1")).toEqual({ 200: 3 });
    expect(await statusesOf(front, 2, "192.0.2.7")).toEqual({ 200: 1, 503: 1 });
    expect(await front.status("198.51.100.2")).toBe(403);
    await until(async () => {
      const { allowed, refused } = (await front.call("stats")).totals;
      return allowed + refused === 6;
    });
    expect((await front.call("stats")).rules).toEqual([
      { rule: "office", count: 3 },
      { rule: 1, count: 2 },
    ]);
  });
});
