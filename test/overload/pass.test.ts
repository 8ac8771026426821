import { createHmac } from "node:crypto";
import { expect, test } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { Passes, passIn } from "../../src/overload/pass.ts";
import { withoutPass } from "../../src/rules/pass-cookie.ts";
import { routeFor } from "../support/route.ts";

const NOW_MS = 1_800_000_000_000;
const GROUP = "192.0.2.7";
const passes = new Passes("a secret");
const cookieOf = (rank = "regular", issuer = passes) =>
  issuer.cookieFor({ rank, sinceMs: NOW_MS - 5000.5 }, GROUP, NOW_MS, false).split(";")[0];
const PASS = cookieOf();

function isGood(header, { group = GROUP, ageMs = 0 } = {}) {
  const pass = passIn(header);
  return pass !== undefined && passes.verify(pass, group, NOW_MS + ageMs);
}

test("a pass is its rank and two times, signed together with an address that it does not show", () => {
  const text = `waiting.5.${NOW_MS}`;
  const signature = createHmac("sha256", "a secret").update(`${text} ${GROUP}`).digest("hex").slice(0, 32);
  const cookie = `weir-pass=${text}.${signature}; Max-Age=120; Path=/; HttpOnly; SameSite=Lax`;
  const issue = (isHttps) => passes.cookieFor({ rank: "waiting", sinceMs: 5 }, GROUP, NOW_MS, isHttps);
  expect([issue(false), issue(true)]).toEqual([cookie, `${cookie}; Secure`]);
  expect(passIn(cookie)).toEqual({ rank: "waiting", sinceMs: 5, issuedAtMs: NOW_MS, signature });
});

test.each([
  ["regular", -10_001, false],
  ["regular", -10_000, true],
  ["regular", 1_799_999, true],
  ["regular", 1_800_000, false],
  ["waiting", 119_999, true],
  ["waiting", 120_000, false],
])("a %s pass at the age of %i ms is good: %s", (rank, ageMs, expected) => {
  expect(isGood(cookieOf(rank), { ageMs })).toBe(expected);
});

test("a pass is found among other cookies", () => {
  const headers = [`a=1; ${PASS}`, `${PASS};b=2`, `a=1, ${PASS}, b=2`, `weir-pass=junk; ${PASS}`];
  expect(headers.filter((header) => !isGood(header))).toEqual([]);
});

test("a pass is worth nothing from another address, or with any one character changed", () => {
  expect(isGood(PASS, { group: "192.0.2.70" })).toBe(false);
  const changed = Array.from(
    PASS,
    (one, at) => PASS.slice(0, at) + (one === "1" ? "2" : "1") + PASS.slice(at + 1),
  );
  expect(changed.filter((header) => isGood(header))).toEqual([]);
});

test.each([
  ["is absent", null],
  ["is empty", "weir-pass="],
  ["has another's secret", cookieOf("regular", new Passes("another"))],
  ["has promoted itself", cookieOf("waiting").replace("waiting", "regular")],
  ["is cut short", PASS.slice(0, -1)],
  ["goes on", `${PASS}0`],
  ["has another name", `my-${PASS}`],
  ["is huge", `weir-pass=regular.${"9".repeat(100_000)}`],
  ["follows a guess", `weir-pass=regular.1.${NOW_MS}.${"0".repeat(32)}; ${PASS}`],
])("a pass that %s is worth nothing", (_, header) => {
  expect(isGood(header)).toBe(false);
});

test.each([
  [PASS, null],
  [`${PASS};`, null],
  [`${PASS}; weir-pass=; weir-pass=a,b`, null],
  [`${PASS}; a=1;b="x y" ;  c`, 'a=1;b="x y" ;  c'],
  [`a=1;b=2; ${PASS};  c=%41`, "a=1;b=2;  c=%41"],
  [`a=1, ${PASS}, b=2; ${PASS}`, "a=1, b=2"],
  ["my-weir-pass=1; a=weir-pass=2; weir-passes=3", "my-weir-pass=1; a=weir-pass=2; weir-passes=3"],
  ["", ""],
])("without its pass, %j is %j", (header, expected) => {
  expect(withoutPass(header)).toBe(expected);
});

test.each([
  { key: "header:cookie" },
  { key: "cookie:*" },
  { when: { header: { cookie: false } } },
  { unless: { cookie: { "*": true } } },
])("a pass changes nothing for the rule %j, unless overload control is off", async (rule) => {
  async function keysFor(overload, headers) {
    const vars = { POLICIES: { api: "1/s" }, RULES: { policy: "api", ...rule }, SETTINGS: { overload } };
    return (await routeFor(parseConfig(vars), "/", { headers })).matches.map(({ key }) => key);
  }
  expect(await keysFor(true, { Cookie: PASS })).toEqual(["ip:192.0.2.7"]);
  expect(await keysFor(true, { Cookie: `a=1; ${PASS}` })).toEqual(await keysFor(false, { Cookie: "a=1" }));
  expect(await keysFor(false, { Cookie: PASS })).not.toEqual(["ip:192.0.2.7"]);
});
