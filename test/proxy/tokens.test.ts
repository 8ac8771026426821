import { SignJWT } from "jose";
import { expect, test } from "vitest";
import { START_MS, useControlledClock } from "../support/clock.ts";
import { ADDRESS, createSite, perHour } from "./site.ts";

useControlledClock();
const JWT_SECRET = "hush-0123456789-0123456789-0123456789";
const [PAT, STRANGER] = ["jwt:sub:pat", `ip:${ADDRESS}`];

const sign = (claims = {}) =>
  new SignJWT({ sub: "pat", ...claims })
    .setProtectedHeader({ alg: "HS256" })
    .sign(new TextEncoder().encode(JWT_SECRET));
const bearing = async (claims?) => ({ headers: { Authorization: `Bearer ${await sign(claims)}` } });

function siteWith(jwt, rule = {}, policies = undefined) {
  const site = createSite({
    policies,
    rules: { policy: "site", key: "jwt:sub", ...rule },
    settings: { jwt },
  });
  Object.assign(site.bindings, { JWT_SECRET });
  return site;
}

async function keyOf(jwt, target, init) {
  const site = siteWith(jwt);
  await site.send(target, init);
  return site.calls.map(({ key }) => key).join();
}

test.each([
  ["nbf", 0.1, PAT],
  ["nbf", 30, PAT],
  ["nbf", 31, STRANGER],
  ["exp", -29, PAT],
  ["exp", -30, STRANGER],
])("a token whose %s is %d s from now counts as %s", async (claim, seconds, key) => {
  expect(await keyOf(undefined, "/", await bearing({ [claim]: START_MS / 1000 + seconds }))).toBe(key);
});

test.each([
  [{ issuer: "*", audience: "*" }, PAT],
  [{ issuer: "*", audience: "shop" }, STRANGER],
])("under %j a token for another application counts as %s", async (jwt, key) => {
  expect(await keyOf(jwt, "/", await bearing({ iss: "https://auth.example/", aud: "blog" }))).toBe(key);
});

test.each([
  ["cookie:session", "/", { Cookie: "a=1; session=TOKEN" }, PAT],
  ["cookie:session", "/", { Cookie: "session=Bearer%20TOKEN" }, PAT],
  [
    " Header: Cf-Access-Jwt-Assertion",
    "/",
    { "Cf-Access-Jwt-Assertion": "TOKEN", Authorization: "Bearer x" },
    PAT,
  ],
  [["bearer", "query:access_token"], "/?access_token=TOKEN", {}, PAT],
  [["bearer", "cookie:session"], "/", { Authorization: "Bearer TOKEN", Cookie: "session=TOKEN" }, PAT],
  [["bearer", "cookie:session"], "/", { Authorization: "Bearer TOKEN", Cookie: "session=stale" }, PAT],
  ["cookie:session", "/", { Authorization: "Bearer TOKEN" }, STRANGER],
  [undefined, "/", { Cookie: "session=TOKEN" }, STRANGER],
])("with tokens from %j, %s with %j counts as %s", async (from, target, headers, key) => {
  const filled = JSON.parse(JSON.stringify({ target, headers }).replaceAll("TOKEN", await sign()));
  expect(await keyOf({ from }, filled.target, { headers: filled.headers })).toBe(key);
});

test("a request with no token is told where one was looked for", async () => {
  const site = siteWith({ from: ["bearer", "cookie:session"] }, { onMissingKey: "reject" });
  expect((await (await site.send()).json()).detail).toBe(
    "jwt:sub: there is no bearer token in Authorization or cookie:session",
  );
});

test.each([
  [["staff", "Pro"], "site 5, bursts 1"],
  [["pro", "team", "trial", null], "site 5, bursts 9"],
  [["trial", "team"], "site 50, bursts 9"],
  [["staff"], "site 2, bursts 1"],
])("of the plans %j, each policy takes its most generous: %s", async (groups, limits) => {
  const policies = {
    site: perHour(2, { plans: { trial: { limit: 50, period: "1d" }, pro: { limit: 5 } } }),
    bursts: perHour(1, { plans: { trial: { limit: 3 }, team: { limit: 9 } } }),
  };
  const site = siteWith(undefined, { policy: ["site", "bursts"], plan: "jwt:groups" }, policies);
  const { headers } = await site.send("/", await bearing({ groups }));
  expect(headers.get("RateLimit-Policy").replace(/"(\w+)";q=(\d+);w=\d+/g, "$1 $2")).toBe(limits);
});
