import { parse } from "smol-toml";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import page from "../../docs/recipes.md?raw";
import { parseConfig } from "../../src/config/config.ts";
import { sha256Hex } from "../../src/sha256.ts";
import shipped from "../../wrangler.toml?raw";
import { useControlledClock } from "../support/clock.ts";
import { recipesIn } from "../support/recipe.ts";
import { createSite } from "./site.ts";

const clock = useControlledClock();
const recipes = recipesIn(page);
const siteOf = (heading, answer?) =>
  createSite({ policies: recipes[heading].POLICIES, rules: recipes[heading].RULES, answer });
const passed = (statuses) => statuses.filter((status) => status !== 429).length;

test.each(Object.keys(recipes))("%s is a complete configuration", (heading) => {
  expect(parseConfig(recipes[heading])).toMatchObject({ origins: [{}], doubts: [] });
});

test("a whole site", async () => {
  const site = siteOf("A whole site");
  for (const asset of ["/assets/app.js", "/favicon.ico", "/robots.txt"]) await site.send(asset);
  expect(site.calls).toEqual([]);
  expect(passed(await site.statuses(310, "/page"))).toBe(300);
  expect(await site.status("/assets/app.js")).toBe(200);
  clock.set(200);
  expect(await site.statuses(3, "/page")).toEqual([200, 200, 429]);
});

const login = (ip, email, status = 401, location = "/login?next=/dashboard") => ({
  ip,
  method: "POST",
  body: JSON.stringify({ email }),
  headers: { "X-Status": String(status), "X-Location": location },
});

test.each([200, 302, 401, 403, 422, 500])(
  "a login page stops the sixth guess that is answered %i",
  async (status) => {
    const site = siteOf("A login page");
    expect(passed(await site.statuses(35, "/login", login("192.0.2.1", "pat@example.com", status)))).toBe(5);
  },
);

test("a login page whose field has another name still logs in, and still stops the sixth guess", async () => {
  const site = siteOf("A login page");
  expect(passed(await site.statuses(8, "/login", login("192.0.2.1", undefined, 303, "/dashboard")))).toBe(8);
  expect(passed(await site.statuses(8, "/login", login("192.0.2.1", undefined)))).toBe(5);
});

describe("HTTP Basic", () => {
  const as = (credentials) => ({ headers: { Authorization: `Basic ${btoa(credentials)}` } });
  async function checkPassword({ headers }) {
    await scheduler.wait(5);
    const isRight = atob(headers.get("Authorization")?.slice(6) ?? "").endsWith(":right");
    return new Response(null, { status: isRight ? 200 : 401 });
  }

  test("limits each user's guesses, and never a visitor who first asks with no credentials", async () => {
    const site = siteOf("HTTP Basic", checkPassword);
    for (let n = 0; n < 35; n++)
      expect([await site.status(), await site.status("/", as("pat:right"))]).toEqual([401, 200]);
    const guesses = [];
    for (let n = 0; n < 8; n++) guesses.push(await site.status("/", as(`Pat:guess ${n}`)));
    expect(passed(guesses)).toBe(5);
    expect(await site.status("/", as("sam:right"))).toBe(200);
  });

  test("lets 40 parts of a page through at once, and only five guesses", async () => {
    const site = siteOf("HTTP Basic", checkPassword);
    const atOnce = (credentials) =>
      Promise.all(Array.from({ length: 40 }, () => site.status("/", as(credentials))));
    expect([passed(await atOnce("pat:right")), passed(await atOnce("pat:wrong"))]).toEqual([40, 5]);
  });
});

describe("the shipped file", () => {
  const { POLICIES: policies, RULES: rules } = parse(shipped).vars;
  const post = { method: "POST", body: "password=guess" };

  test("lets a page of 150 parts load twice", async () => {
    const site = createSite({ policies, rules });
    expect(passed(await Promise.all(Array.from({ length: 300 }, (_, n) => site.status(`/${n}.js`))))).toBe(
      300,
    );
  });

  test("gives an address 40 guesses in 15 minutes, over all the usual paths", async () => {
    const paths =
      `/login /login/ /login.php /Login.aspx /admin/login/ /accounts/login/ /user/login /users/sign_in /signin
      /sign-in /auth/login /api/v1/auth/login /Account/LogOn /wp-login.php /blog/wp-login.php/x //xmlrpc.php /session
      /sessions.json /login/password /j_security_check /j_spring_security_check /api/auth /api/auth/callback/credentials /api/auth/sign-in/email`.split(
        /\s+/,
      );
    const site = createSite({ policies, rules });
    for (const path of [...paths, ...paths]) await site.send(path, post);
    expect(site.reached).toHaveLength(40);
    clock.set(899_999);
    for (const path of paths) expect(await site.status(path, post), path).toBe(429);
    clock.set(900_000);
    expect(await site.status("/login", post)).toBe(200);
  });

  test.each(["/api/sessions", "/login/oauth/access_token", "/pat/login/git-upload-pack", "/blog/plugin"])(
    "does not take %s for a login",
    async (path) => {
      const { headers } = await createSite({ policies, rules }).send(path, post);
      expect(headers.get("RateLimit-Policy")).toBe('"visitors";q=600;w=60');
    },
  );
});

test("a login page blocks a stranger for an hour, and lets the account's owner in", async () => {
  const site = siteOf("A login page");
  const guess = login("192.0.2.1", "pat@example.com");
  expect(passed(await site.statuses(60, "/login", guess))).toBe(5);
  expect(
    passed(await site.statuses(8, "/login", login("192.0.2.2", "pat@example.com", 302, "/dashboard"))),
  ).toBe(8);
  clock.set(3_599_000);
  expect(await site.status("/login.json", guess)).toBe(429);
  clock.set(3_600_000);
  expect(await site.status("/login.json", guess)).toBe(401);
});

test("a login page stops one address that tries many accounts, and many that try one", async () => {
  const site = siteOf("A login page");
  for (let n = 0; n < 35; n++) await site.send("/login", login("192.0.2.1", `${n}@example.com`));
  expect(site.reached.splice(0)).toHaveLength(30);
  for (let n = 0; n < 60; n++) await site.send("/login", login(`198.51.100.${n % 15}`, "pat@example.com"));
  expect(site.reached).toHaveLength(50);
});

test("a paid API, upgraded in the middle of a month", async () => {
  const site = siteOf("A paid API");
  const init = { headers: { Authorization: "Bearer customer" } };
  const key = `bearer:${await sha256Hex("customer")}`;
  expect(await site.status("/api/orders")).toBe(400);
  expect(passed(await site.statuses(12, "/api/orders", init))).toBe(10);

  clock.set(15 * 86_400_000);
  await site.call("check", { policy: "quota", key, cost: 9989 });
  expect(await site.statuses(2, "/api/orders", init)).toEqual([200, 429]);
  await site.call("set-plan", { key, plan: "pro", anchor: "2026-01-31" });
  const { headers } = await site.send("/api/orders", init);
  expect(headers.get("RateLimit")).toContain('"quota";a=89999;');
  expect(headers.get("RateLimit-Policy")).toContain('"burst";q=50;');
  const topUp = { policy: "quota", key, permits: 5000, id: "payment-1042" };
  await site.call("top-up", topUp);
  await site.call("top-up", topUp);
  expect(await site.call("peek", { policy: "quota", key, cost: 0 })).toMatchObject({
    used: 10_001,
    limit: 100_000,
    remaining: 94_999,
  });
});

test("smoothing a surge passes 9, holds 12 and refuses the rest", async () => {
  const site = siteOf("Smoothing a surge");
  const timers = vi.spyOn(globalThis, "setTimeout");
  onTestFinished(() => timers.mockRestore());
  expect(passed(await Promise.all(Array.from({ length: 30 }, () => site.status())))).toBe(21);
  // The shorter timers gather shared calls, and the longer ones are the deadlines of those.
  const heldMs = timers.mock.calls.map(([, ms]) => ms).filter((ms) => ms > 50 && ms < 10_000);
  expect(heldMs.sort((a, b) => a - b)).toEqual(Array.from({ length: 12 }, (_, n) => (n + 1) * 100));
});

test("a limit in shadow counts, and only the other refuses", async () => {
  const site = siteOf("Trying a limit in shadow");
  expect((await site.send()).headers.get("RateLimit-Policy")).toBe('"visitors";q=120;w=60');
  expect(passed(await site.statuses(20))).toBe(20);
  expect(await site.call("peek", { policy: "stricter", key: "ip:192.0.2.7" })).toMatchObject({
    wouldRefuse: true,
  });
  expect(passed(await site.statuses(50))).toBe(39);
});

test("an LLM API has three streams open for a token, and another once one has ended", async () => {
  const site = siteOf("An LLM API", () => new Response("data: [DONE]\n\n"));
  const start = () =>
    site.send("/v1/chat/completions", { method: "POST", headers: { Authorization: "Bearer customer" } });
  const streams = [await start(), await start(), await start()];
  expect(await (await start()).json()).toMatchObject({ "violated-policies": ["streams"] });
  await streams.pop().text();
  streams.push(await start());
  for (const stream of streams) expect(await stream.text()).toContain("[DONE]");
});
