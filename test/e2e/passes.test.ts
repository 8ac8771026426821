import { SignJWT } from "jose";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { type Origin, startOrigin } from "../../harness/origin.ts";
import { Runtime, weir } from "../../harness/runtime.ts";
import { PASS_LIFE_MS, Passes } from "../../src/overload/pass.ts";
import { placeOf } from "../../src/overload/places.ts";
import { holdCutoff, keyCallsIn, SECRET, weirWithHeldCutoff } from "../support/held-cutoff.ts";

const APP = "https://app.example.com";
const ADDRESS = "192.0.2.7";
const JWT_SECRET = "a secret that is long enough to sign tokens";
const ORIGIN_COOKIES = ["session=1; Expires=Wed, 01 Jan 2098 00:00:00 GMT", "theme=dark"];
const A_PASS = expect.stringMatching(/^weir-pass=regular\./);
const NO_NEWCOMERS = placeOf("waiting", 0);
let origin: Origin;
let runtime: Runtime;

beforeAll(async () => {
  // It answers with the cookies that it was sent.
  origin = await startOrigin(({ url, headers }, response) => {
    response.setHeader("Content-Type", url.endsWith(".css") ? "text/css" : "text/html");
    if (url === "/welcome") response.setHeader("Set-Cookie", ORIGIN_COOKIES);
    response.end(headers.cookie ?? "no cookies");
  });
  const varsWith = (settings) => ({
    ORIGIN: origin.url,
    JWT_SECRET,
    POLICIES: { site: "1000/day", logins: "1/day" },
    RULES: [
      { policy: "site" },
      { name: "checkout", path: "/checkout/*", priority: "first" },
      { path: "/history", priority: "last" },
      { name: "health", path: "/healthz", action: "allow" },
      { path: "/login", policy: "logins", exceptResponse: { header: { "set-cookie": true } } },
      { path: "/api/*", policy: "site", key: "jwt:sub" },
    ],
    SETTINGS: { rewriteHost: true, corsOrigins: APP, timeout: "30s", ...settings },
  });
  const unbound = await weir(varsWith({ overload: true }), { name: "unbound" });
  delete unbound.durableObjects.MONITOR;
  runtime = await Runtime.start(
    await weirWithHeldCutoff(varsWith({ overload: true })),
    await weirWithHeldCutoff(varsWith({ overload: { shadow: true } }), { name: "shadow" }),
    await weir(varsWith({}), { name: "off" }),
    unbound,
  );
});
afterAll(() => Promise.all([runtime.stop(), origin.stop()]));

async function visit(
  path,
  { worker = "weir", method = "GET", ip = ADDRESS, body = undefined, ...headers } = {},
) {
  const response = await fetch(runtime.urlOf(worker) + path, {
    method,
    body,
    headers: { Accept: "text/html", "CF-Connecting-IP": ip, ...headers },
  });
  const { status, headers: answered } = response;
  return {
    status,
    headers: Object.fromEntries(answered),
    cookies: answered.getSetCookie(),
    text: await response.text(),
  };
}

function passOf({ secret = SECRET, group = ADDRESS, ageMs = 0 } = {}) {
  const atMs = Date.now() - ageMs;
  return new Passes(secret).cookieFor({ rank: "regular", sinceMs: atMs }, group, atMs, false).split(";")[0];
}

const explain = (url, headers = {}, worker = "weir") =>
  runtime.call("explain", { url, headers, ip: ADDRESS }, runtime.urlOf(worker));

test("with overload control off, Weir sets no cookie and takes none away", async () => {
  const Cookie = `a=1; ${passOf()}`;
  expect(await explain("/", {}, "off")).not.toHaveProperty("rank");
  expect(await visit("/", { worker: "off" })).toMatchObject({ status: 200, cookies: [] });
  expect(await visit("/", { worker: "off", Cookie })).toMatchObject({ cookies: [], text: Cookie });
});

test("with no monitor the site is served, and the log says why it is not guarded", async () => {
  expect(await visit("/", { worker: "unbound" })).toMatchObject({ status: 200, cookies: [] });
  await expect.poll(() => runtime.logs.join("\n")).toContain("SETTINGS.overload: this needs the monitor");
});

describe("on a calm day", () => {
  beforeEach(() => holdCutoff(runtime, null));

  test("a page gets a pass beside the origin's own cookies, and a file gets none", async () => {
    expect((await visit("/welcome")).cookies).toEqual([...ORIGIN_COOKIES, A_PASS]);
    expect(await visit("/site.css", { Accept: "text/css" })).toMatchObject({ status: 200, cookies: [] });
  });

  test("a pass is renewed when it has aged, and a forged one is not", async () => {
    const sinceOf = (cookie) => Number(cookie.split(".")[1]);
    const [aged, forged] = [SECRET, "a guess"].map((secret) => passOf({ secret, ageMs: 600_000 }));
    expect((await visit("/", { Cookie: passOf() })).cookies).toEqual([]);
    expect((await visit("/", { Cookie: aged })).cookies.map(sinceOf)).toEqual([sinceOf(aged)]);
    expect(sinceOf((await visit("/", { Cookie: forged })).cookies[0])).toBeGreaterThan(sinceOf(forged));
  });

  test("the origin never sees a pass", async () => {
    expect((await visit("/", { Cookie: passOf() })).text).toBe("no cookies");
    expect((await visit("/", { Cookie: `a="x y";b=%41; ${passOf()};  c` })).text).toBe('a="x y";b=%41;  c');
  });

  test("a pass is not taken for the cookie of a login that succeeded", async () => {
    expect(await visit("/login", { method: "POST" })).toMatchObject({ status: 200, cookies: [A_PASS] });
    expect((await visit("/login", { method: "POST" })).status).toBe(429);
  });
});

describe("while newcomers are turned away", () => {
  let earned: string;
  beforeAll(async () => {
    await holdCutoff(runtime, null);
    earned = (await visit("/")).cookies[0].split(";")[0];
    await holdCutoff(runtime, NO_NEWCOMERS);
  });

  const NO_PASS = "it has no pass and no verified token";
  const BAD_PASS = "its pass has expired, or was not issued to this address";
  const withPass = (options) => () => ({ Cookie: passOf(options) });
  const withToken = (secret) => async () => {
    const token = new SignJWT({ sub: "pat" }).setProtectedHeader({ alg: "HS256" });
    return { Authorization: `Bearer ${await token.sign(Buffer.from(secret))}` };
  };
  const bare = () => ({});

  test.each([
    ["a newcomer", "/", bare, 503, "newcomer", NO_PASS],
    ["a pass from a calm day", "/", () => ({ Cookie: earned }), 200, "regular", "it has a pass"],
    ["a forged pass", "/", withPass({ secret: "a guess" }), 503, "newcomer", BAD_PASS],
    ["an expired pass", "/", withPass({ ageMs: PASS_LIFE_MS.regular + 1000 }), 503, "newcomer", BAD_PASS],
    ["a borrowed pass", "/", withPass({ group: "192.0.2.8" }), 503, "newcomer", BAD_PASS],
    [
      "a huge pass",
      "/",
      () => ({ Cookie: `weir-pass=regular.${"9".repeat(9000)}` }),
      503,
      "newcomer",
      NO_PASS,
    ],
    ["a verified token", "/api/me", withToken(JWT_SECRET), 200, "regular", "it has a verified token"],
    ["a forged token", "/api/me", withToken(`not ${JWT_SECRET}`), 503, "newcomer", NO_PASS],
    ["the first priority", "/checkout/pay", bare, 200, "first", 'rule "checkout" gives it that priority'],
    [
      "the last priority, with a pass",
      "/history",
      withPass({}),
      503,
      "last",
      "rule 2 gives it that priority",
    ],
    [
      "what a rule allows",
      "/healthz",
      bare,
      200,
      "first",
      'rule "health" allows it, so it is never turned away',
    ],
  ])("%s is treated as explain says", async (_, path, headersOf, status, rank, rankCause) => {
    const headers = await headersOf();
    const outcome =
      status === 200 ? { outcome: "forward" } : { outcome: "reject", status, cause: "the origin is full" };
    expect(await explain(path, headers)).toMatchObject({
      ...outcome,
      rank,
      rankCause,
      behindCutoff: status === 503,
    });
    expect((await visit(path, headers)).status).toBe(status);
  });

  test("a pass holds throughout its IPv6 prefix, and no further", async () => {
    const Cookie = passOf({ group: "2001:db8:1:1::/64" });
    expect((await visit("/", { Cookie, ip: "2001:db8:1:1::beef" })).status).toBe(200);
    expect((await visit("/", { Cookie, ip: "2001:db8:1:2::beef" })).status).toBe(503);
  });

  test("a request that is turned away spends no permit, and reaches no key's object and no origin", async () => {
    const ip = "192.0.2.9";
    const [keyCalls, reached] = [await keyCallsIn(runtime), origin.count];
    expect((await visit("/", { ip })).status).toBe(503);
    expect((await visit("/login", { ip, method: "POST", body: "a".repeat(100_000) })).status).toBe(503);
    expect([await keyCallsIn(runtime), origin.count]).toEqual([keyCalls, reached]);
    const { headers } = await visit("/", { ip, Cookie: passOf({ group: ip }) });
    expect([headers.ratelimit, await keyCallsIn(runtime)]).toEqual([
      expect.stringContaining("a=999;"),
      keyCalls + 1,
    ]);
  });

  test("a listed origin's page may read why it was turned away", async () => {
    const { status, headers, text } = await visit("/", { Accept: "application/json", Origin: APP });
    expect([status, JSON.parse(text).error.code]).toEqual([503, "origin-busy"]);
    expect(headers).toMatchObject({
      "access-control-allow-origin": APP,
      "access-control-expose-headers": expect.stringContaining("Retry-After"),
      "cache-control": "no-store",
      "retry-after": expect.stringMatching(/^[1-9]\d*$/),
    });
  });

  test("a HEAD is turned away with no body", async () => {
    const answer = await visit("/", { method: "HEAD" });
    expect(answer).toMatchObject({ status: 503, text: "", headers: { "retry-after": expect.any(String) } });
  });

  test("shadow mode serves a newcomer, and explain says that there is no room for them", async () => {
    await holdCutoff(runtime, NO_NEWCOMERS, runtime.urlOf("shadow"));
    expect(await explain("/", {}, "shadow")).toMatchObject({ outcome: "forward", behindCutoff: true });
    expect(await visit("/", { worker: "shadow" })).toMatchObject({ status: 200, cookies: [A_PASS] });
  });

  test("the stats count a rule that has only a priority", async () => {
    await visit("/checkout/pay");
    const counted = async () => (await runtime.call("stats")).rules.map(({ rule }) => rule);
    await expect.poll(counted, { timeout: 20_000 }).toContain("checkout");
  });
});
