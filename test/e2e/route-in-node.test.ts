import { expect, test } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { sha256Hex } from "../../src/sha256.ts";
import { routeFor } from "../support/route.ts";

/* The other tests of the rules run in workerd. This one runs in Node.js, and takes each way through them. */

const config = parseConfig({
  POLICIES: { site: "9/s" },
  RULES: [
    { action: "deny", when: { country: "AQ", cookie: { pass: false } } },
    { policy: "site", key: "global", shards: 3, exceptPath: "/static/*" },
    {
      policy: "site",
      path: "/orders/{id}",
      key: ["ip", "param:id", "basic-user"],
      unless: { query: { free: true } },
    },
    { policy: "site", method: "POST", key: "body:email" },
  ],
  SETTINGS: { trustedProxy: { from: "203.0.113.0/24" } },
});

test("a route is made with no Workers API", async () => {
  const hash = await sha256Hex("pat");
  const keysOf = async (...request) =>
    (await routeFor(config, ...request)).limits.map(({ check }) => check.key);
  const headers = {
    Authorization: `Basic ${btoa("Pat:secret")}`,
    "CF-Connecting-IP": "203.0.113.9",
    "X-Forwarded-For": "2001:db8::1",
  };
  expect(await keysOf("/Orders/%70at", { headers })).toEqual([
    `ip:2001:db8::/64|param:id:${hash}|basic-user:${hash}`,
    "global:0",
  ]);

  const bodies = {
    "application/json": '{"email":"Ｐat"}',
    "application/x-www-form-urlencoded": "email=pat",
    "multipart/form-data; boundary=b":
      '--b\r\nContent-Disposition: form-data; name="email"\r\n\r\npat\r\n--b--\r\n',
  };
  for (const [type, body] of Object.entries(bodies)) {
    const request = { method: "POST", body, headers: { "Content-Type": type } };
    expect(await keysOf("/static/form", request)).toEqual([`body:email:${hash}`]);
  }

  expect(await routeFor(config, "/", { network: { country: "AQ" } })).toMatchObject({ outcome: "deny" });
  expect(await routeFor(config, "https://a:99999/")).toMatchObject({ outcome: "reject", status: 400 });
});
