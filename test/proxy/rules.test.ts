import { describe, expect, test } from "vitest";
import { sha256Hex } from "../../src/sha256.ts";
import { useControlledClock } from "../support/clock.ts";
import { createSite, perHour } from "./site.ts";

const clock = useControlledClock();
const IP = "ip:192.0.2.7";
const as = (token) => ({ headers: { Authorization: `Bearer ${token}` } });
const answering = (status) => ({ headers: { "X-Status": String(status) } });
const violated = async (response) => (await response.json())["violated-policies"];

test("a request that matches no rule is forwarded with no object call and no headers", async () => {
  const site = createSite({ rules: { policy: "site", path: "/api/*" } });
  const response = await site.send("/about");
  expect([response.status, response.headers.get("RateLimit"), site.calls]).toEqual([200, null, []]);
});

describe("a per-second and a monthly policy on one token", () => {
  const policies = {
    burst: { limit: 2, period: "1s" },
    quota: { algorithm: "fixed-window", limit: 3, period: "month" },
  };
  const oneRule = { policy: ["burst", "quota"], key: "bearer" };
  const twoRules = ["burst", "quota"].map((policy) => ({ policy, key: "bearer" }));

  test.each([[oneRule], [twoRules]])("take one object call, and both are in the headers", async (rules) => {
    const site = createSite({ policies, rules });
    const { headers } = await site.send("/", as("t"));
    expect(site.calls).toEqual([{ key: `bearer:${await sha256Hex("t")}`, ops: ["check"] }]);
    expect(headers.get("RateLimit-Policy")).toBe('"burst";q=2;w=1, "quota";q=3;w=2678400');
    expect(headers.get("RateLimit")).toBe('"burst";a=1;w=1;r=1;t=1, "quota";a=2;w=2678400;r=2;t=2678400');
  });

  test("spend nothing when either refuses", async () => {
    const site = createSite({ policies, rules: oneRule });
    const key = `bearer:${await sha256Hex("t")}`;
    await site.statuses(2, "/", as("t"));
    expect(await violated(await site.send("/", as("t")))).toEqual(["burst"]);
    expect(await site.remaining("quota", key)).toBe(1);

    clock.set(1000);
    expect(await site.status("/", as("t"))).toBe(200);
    expect(await violated(await site.send("/", as("t")))).toEqual(["quota"]);
    expect(await site.remaining("burst", key)).toBe(1);
  });
});

test("a refusal names every policy that refused, and gives the longest wait", async () => {
  const policies = { second: { limit: 1, period: "1s" }, hour: perHour(1), roomy: perHour(9) };
  const site = createSite({ policies, rules: { policy: ["second", "hour", "roomy"] } });
  await site.send();
  const response = await site.send();
  expect(response.headers.get("Retry-After")).toBe("3600");
  expect(response.headers.get("RateLimit")).toContain('"roomy";a=8');
  expect(await violated(response)).toEqual(["second", "hour"]);
});

test("obeying Retry-After is not refused again", async () => {
  const site = createSite({ policies: { site: { limit: 1, period: "1.2s" } }, rules: { policy: "site" } });
  const retryAfterAt = async (ms) => {
    clock.set(ms);
    return (await site.send()).headers.get("Retry-After");
  };
  const waits = [
    await retryAfterAt(0),
    await retryAfterAt(0),
    await retryAfterAt(1199),
    await retryAfterAt(2000),
  ];
  expect(waits).toEqual([null, "2", "1", null]);
  expect(site.reached).toHaveLength(2);
});

describe("several keys", () => {
  const policies = { all: perHour(9), address: perHour(2), token: perHour(1) };
  const rules = [{ policy: "all", key: "global" }, { policy: "address" }, { policy: "token", key: "bearer" }];
  const kindsAsked = ({ calls }) => calls.splice(0).map(({ key, ops }) => `${ops} ${key.split(":")[0]}`);

  test("are asked in rule order with global last, and a refusal gives back what was taken", async () => {
    const site = createSite({ policies, rules });
    await site.send("/", as("a"));
    // The token's last permit is confirmed, so that its object can advise a whole hour's wait.
    expect(kindsAsked(site)).toEqual(["check ip", "check bearer", "check global", "handIn bearer"]);
    const refused = await site.send("/", as("a"));
    expect(kindsAsked(site)).toEqual(["check ip", "check bearer", "handIn ip"]);
    expect(refused.headers.get("RateLimit")).toContain('"address";a=1');
    expect([await site.remaining("address", IP), await site.remaining("all", "global")]).toEqual([1, 8]);
  });

  test("an address rule placed first shields the keys that a visitor invents", async () => {
    const site = createSite({ policies, rules });
    for (const token of "abcdef") await site.send("/", as(token));
    expect(kindsAsked(site).filter((kind) => kind === "check bearer")).toHaveLength(2);
  });
});

test("rules that share a key and a policy charge it once, at the larger cost", async () => {
  const rules = [
    { policy: "site", cost: 2 },
    { policy: "site", path: "/search", cost: 5 },
    { policy: "site", key: "bearer" },
  ];
  const site = createSite({ policies: { site: perHour(20) }, rules });
  await site.send("/search");
  expect(await site.remaining("site", IP)).toBe(15);
});

test("a cost above the limit is refused with no Retry-After", async () => {
  const response = await createSite({ rules: { policy: "site", cost: 3 } }).send();
  expect([response.status, response.headers.get("Retry-After")]).toEqual([429, null]);
});

describe("countStatus", () => {
  const rules = { policy: "site", countStatus: [401, "5xx"] };

  test("keeps the permit only for those statuses, and the headers say so", async () => {
    const site = createSite({ rules });
    const seen = [];
    for (const status of [200, 401, 404, 302, 503, 200]) {
      const response = await site.send("/", answering(status));
      seen.push(`${response.status} ${/a=\d+/.exec(response.headers.get("RateLimit"))}`);
    }
    expect(seen).toEqual(["200 a=2", "401 a=1", "404 a=1", "302 a=1", "503 a=0", "429 a=0"]);
  });

  test("does not give back what another rule counts in the same bucket", async () => {
    const site = createSite({
      policies: { site: perHour(9) },
      rules: [{ ...rules, cost: 5 }, { policy: "site" }],
    });
    await site.send();
    expect(await site.remaining("site", IP)).toBe(8);
    await site.send("/", answering(401));
    expect(await site.remaining("site", IP)).toBe(3);
  });
});

describe("maxWait", () => {
  const paced = { limit: 1, period: "50ms" };

  test("holds a request whose permit comes in time, and refuses the rest", async () => {
    const site = createSite({ policies: { paced }, rules: { policy: "paced", maxWait: "100ms" } });
    expect(await site.statuses(4)).toEqual([200, 200, 200, 429]);
  });

  test("lends no patience to another rule on the same key", async () => {
    const rules = [{ policy: "paced", maxWait: "10s" }, { policy: "strict" }];
    const site = createSite({ policies: { paced, strict: { limit: 2, period: "1s" } }, rules });
    expect(await site.statuses(2)).toEqual([200, 200]);
    expect(await violated(await site.send())).toEqual(["strict"]);
  });

  test("is not stopped by a rule on the same key that has permits and may not wait", async () => {
    const rules = [{ policy: "paced", maxWait: "10s" }, { policy: "strict" }];
    const site = createSite({ policies: { paced, strict: perHour(4) }, rules });
    expect(await site.statuses(5)).toEqual([200, 200, 200, 200, 429]);
  });

  test("gives the permit back, and forwards nothing, if the visitor leaves", async () => {
    const site = createSite({ policies: { site: perHour(1) }, rules: { policy: "site", maxWait: "1h" } });
    const waitMs = async () => (await site.call("peek", { policy: "site", key: IP })).retryAfterMs;
    await site.send();
    const visitor = new AbortController();
    const held = site.send("/", { signal: visitor.signal });
    while ((await waitMs()) === 3_600_000) await scheduler.wait(5);
    visitor.abort();
    await held;
    expect([await waitMs(), site.reached.length]).toEqual([3_600_000, 1]);
  });
});

describe("shards", () => {
  const policies = { all: { limit: 10, period: "1h" } };
  const rules = { policy: "all", key: "global", shards: 3 };

  test("admit the whole rate between them, and no more", async () => {
    const site = createSite({ policies, rules });
    await site.statuses(150);
    expect(site.reached).toHaveLength(10);
    expect(new Set(site.calls.map(({ key }) => key))).toEqual(new Set(["global:0", "global:1", "global:2"]));
    // Each has refilled 3⅓ permits, of which it can spend 3.
    clock.set(3_600_000);
    await site.statuses(150);
    expect(site.reached).toHaveLength(19);
  });

  test("show the visitor the whole policy", async () => {
    const { headers } = await createSite({ policies, rules }).send();
    expect(headers.get("RateLimit-Policy")).toBe('"all";q=10;w=3600');
  });
});

test("blockFor outlasts the window, and further refusals do not extend it", async () => {
  const policies = { site: { limit: 1, period: "1s", blockFor: "1m" } };
  const site = createSite({ policies, rules: { policy: "site" } });
  await site.send();
  expect((await site.send()).headers.get("Retry-After")).toBe("60");
  clock.set(59_000);
  expect((await site.send()).headers.get("Retry-After")).toBe("1");
  clock.set(60_000);
  expect(await site.status()).toBe(200);
});

describe("shadow", () => {
  const policies = { trial: perHour(1, { shadow: true, blockFor: "1h" }), site: perHour(3) };

  test("counts, but neither refuses, holds nor shows", async () => {
    const site = createSite({ policies, rules: [{ policy: "trial", maxWait: "1h" }, { policy: "site" }] });
    expect(await site.statuses(3)).toEqual([200, 200, 200]);
    const response = await site.send();
    expect(response.headers.get("RateLimit-Policy")).toBe('"site";q=3;w=3600');
    expect(await violated(response)).toEqual(["site"]);
    expect(await site.remaining("trial", IP)).toBe(0);
  });

  test.each([
    ["has no key", "{}"],
    ["has two keys", "email=a&email=b"],
    ["is too large to read", `email=a&x=${"x".repeat(200_000)}`],
  ])("lets a body through whole that %s", async (_what, text) => {
    const site = createSite({ policies, rules: { policy: "trial", key: "body:email" } });
    // With no length declared, Weir learns the size only by reading.
    const body = new Blob([text]).stream().pipeThrough(new TransformStream());
    expect(await site.status("/", { method: "POST", body })).toBe(200);
    expect(await site.reached[0].text()).toBe(text);
  });
});

test("block and unblock reach the proxy at once, for one policy or all", async () => {
  const policies = { a: perHour(9), b: perHour(9) };
  const rules = ["a", "b"].map((policy) => ({ policy, path: `/${policy}` }));
  const site = createSite({ policies, rules });
  const both = async () => [await site.status("/a"), await site.status("/b")];
  await site.call("block", { key: IP, policy: "a", duration: "40d" });
  expect(await both()).toEqual([429, 200]);
  await site.call("block", { key: IP, duration: "forever" });
  expect(await both()).toEqual([429, 429]);
  await site.call("unblock", { key: IP });
  expect(await both()).toEqual([200, 200]);
});

test("a block of 40 days lasts 40 days, and one forever does not end", async () => {
  const site = createSite({ rules: { policy: "site" } });
  await site.call("block", { key: IP, duration: "40d" });
  await site.call("block", { key: "ip:192.0.2.8", duration: "forever" });
  clock.set(40 * 86_400_000 - 1);
  expect(await site.status()).toBe(429);
  clock.set(40 * 86_400_000);
  expect([await site.status(), await site.status("/", { ip: "192.0.2.8" })]).toEqual([200, 429]);
});

test("an object that fails gives 503 under onError deny", async () => {
  const site = createSite({ policies: { site: perHour(1, { onError: "deny" }) }, rules: { policy: "site" } });
  site.bindings.KEYS.getByName = () => ({ run: () => Promise.reject(new Error("down")) });
  const response = await site.send();
  expect([response.status, response.headers.get("Retry-After"), site.reached]).toEqual([503, "1", []]);
});
