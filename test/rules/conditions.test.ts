import { describe, expect, test } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { newSite, statusesOf, until } from "../monitor/support.ts";
import { useControlledClock } from "../support/clock.ts";
import { planOf } from "../support/plan.ts";

useControlledClock();
const POLICIES = { site: "1/hour" };

async function fateOf(RULES, target, request, SETTINGS?) {
  const { outcome, matches } = await planOf(parseConfig({ POLICIES, RULES, SETTINGS }), target, request);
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
  const verdicts = { "true,true,true": "surely", "true,true,false": "possibly", "false,false,false": "not" };
  const isUnanimous = new Set(tightens).size === 1 && new Set(exempts).size === 1;
  return isUnanimous && verdicts[[tightens[0], tightens[0], exempts[0]].join()];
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
])("%j for a verified bot in Germany holds %s", async (condition, want) => {
  const network = { country: "DE", asn: 64496, isVerifiedBot: true };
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
