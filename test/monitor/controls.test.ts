import { parse as parseToml } from "smol-toml";
import { describe, expect, test } from "vitest";
import { START_MS, useControlledClock } from "../support/clock.ts";
import { newSite, statusesOf, until } from "./support.ts";

const clock = useControlledClock();
const perSecond = (limit) => ({ rate: { limit, period: "1s" } });

describe("bans", () => {
  test("a range is banned at once, in any spelling, and ends by itself", async () => {
    const front = newSite().front();
    await front.call("ban", { address: " 192.0.2.77 / 24 ", duration: "10 Min" });
    expect(await front.call("ban", { address: "2001:DB8:0:1::/64", duration: "forever" })).toEqual({
      bans: [
        { address: "192.0.2.0/24", endsAtMs: START_MS + 600_000 },
        { address: "2001:db8:0:1::/64", endsAtMs: null },
      ],
    });
    const addresses = ["192.0.2.255", "::ffff:192.0.2.1", "192.0.3.0", "2001:db8:0:1::9", "2001:db8:0:2::9"];
    const statuses = () => Promise.all(addresses.map((address) => front.status(address)));
    clock.set(599_999);
    expect(await statuses()).toEqual([403, 403, 200, 403, 200]);
    clock.set(600_000);
    expect(await statuses()).toEqual([200, 200, 200, 403, 200]);
    expect(await front.call("unban", { address: "2001:db8:0:1:0:0:0:5/64" })).toEqual({ bans: [] });
    expect(await statuses()).toEqual([200, 200, 200, 200, 200]);
  });

  test("a vast ban, and an unban that lets nobody in, come with a warning", async () => {
    const front = newSite({ settings: { deny: "198.51.100.0/24" } }).front();
    const ban = async (address) => (await front.call("ban", { address, duration: "1h" })).warning;
    const unban = async (address) => (await front.call("unban", { address })).warning;
    expect(await ban(" IP: 203.0.113.10")).toBeUndefined();
    expect(await front.status("203.0.113.10")).toBe(403);
    expect(await ban("203.0.113.66/2")).toMatch(/^192.0.0.0\/2 is 1,073,741,824 addresses/);
    expect(await unban("ip:203.0.113.10")).toBe("It stays banned as part of 192.0.0.0/2.");
    expect(await unban("203.0.113.10")).toMatch(/no ban on exactly 203.0.113.10.*part of 192.0.0.0\/2/);
    expect(await unban("192.0.0.0/2")).toBeUndefined();
    expect(await unban("192.0.0.0/2")).toMatch(/none was lifted\.$/);
    expect(await unban("198.51.100.7")).toMatch(/SETTINGS.deny/);
    expect(await ban("0.0.0.0/0")).toMatch(/all of IPv4/);
  });

  test("a ban wins over the allow list", async () => {
    const front = newSite({ settings: { allow: "192.0.2.0/24" } }).front();
    await front.call("ban", { address: "192.0.2.7", duration: "1h" });
    expect(await front.status()).toBe(403);
  });

  test("1,000 bans all hold, and one more is refused until one ends", async () => {
    const site = newSite();
    const addresses = Array.from({ length: 1000 }, (_, index) => `10.0.${index >> 8}.${index & 255}`);
    await site.monitor.inside(async (object) => {
      for (const address of addresses) await object.ban(address, 3_600_000);
    });
    const front = site.front();
    const ban = (address, duration = "1h") => front.call("ban", { address, duration });
    expect(await ban("192.0.2.7")).toMatchObject({
      status: 400,
      detail: expect.stringContaining("1000 bans"),
    });
    expect((await ban(addresses[0], "1s")).bans).toHaveLength(1000);
    expect(new Set(await Promise.all(addresses.map((address) => front.status(address))))).toEqual(
      new Set([403]),
    );
    clock.set(1000);
    expect((await ban("192.0.2.7")).bans).toHaveLength(1000);
  });
});

describe("the brake", () => {
  test("it holds all addresses to one rate with 503, but for the allow list, and ends by itself", async () => {
    const front = newSite({ settings: { allow: "198.51.100.0/24" } }).front();
    expect(await front.call("brake", perSecond(10))).toMatchObject({
      brake: { rate: { limit: 10, period: "1s" }, endsAtMs: START_MS + 3_600_000 },
    });
    expect(await statusesOf(front, 20, "198.51.100.1")).toEqual({ 200: 20 });
    expect(await statusesOf(front, 6, "192.0.2.1")).toEqual({ 200: 6 });
    expect(await statusesOf(front, 6, "192.0.2.2")).toEqual({ 200: 4, 503: 2 });
    expect((await front.visit()).headers.get("Retry-After")).toBe("1");
    expect(await statusesOf(front, 20, "198.51.100.1")).toEqual({ 200: 20 });
    clock.set(3_599_999);
    expect(await statusesOf(front, 20)).toEqual({ 200: 10, 503: 10 });
    clock.set(3_600_000);
    expect(await statusesOf(front, 20)).toEqual({ 200: 20 });
    expect((await front.call("stats")).brake).toBeNull();
  });

  test("nobody is told to wait beyond its end", async () => {
    const front = newSite().front();
    await front.call("brake", { rate: { limit: 1, period: "1h" }, duration: "6s" });
    expect(await front.status()).toBe(200);
    expect((await front.visit()).headers.get("Retry-After")).toBe("6");
    clock.set(4000);
    expect((await front.visit()).headers.get("Retry-After")).toBe("2");
  });

  test("a visitor whom a rule refuses spends none of it, and one whom it refuses spends nothing", async () => {
    const front = newSite({
      policies: { site: { limit: 2, period: "1h" } },
      rules: { policy: "site" },
    }).front();
    await front.call("brake", perSecond(3));
    expect(await statusesOf(front, 10, "192.0.2.1")).toEqual({ 200: 2, 429: 8 });
    expect([await front.status(), await front.status()]).toEqual([200, 503]);
    await front.call("brake", { rate: null });
    await until(async () => (await front.call("peek", { policy: "site", key: "ip:192.0.2.7" })).allowed);
    expect([await front.status(), await front.status()]).toEqual([200, 429]);
  });

  test("one isolate holds a large one exactly, and asks nobody while it has room", async () => {
    const site = newSite({
      policies: { site: { limit: 600, period: "1m", overdraft: 50 } },
      rules: { policy: "site" },
    });
    const front = site.front();
    await front.call("brake", perSecond(200));
    expect(await statusesOf(front, 11)).toEqual({ 200: 11 });
    expect([...site.askedKeys]).toEqual([]);
    expect(await statusesOf(front, 250)).toEqual({ 200: 189, 503: 61 });
  });

  test.each(["sliding-window", "token-bucket", "fixed-window"])(
    "a high rate is split over objects that together allow exactly that rate: %s",
    async (algorithm) => {
      const site = newSite();
      const front = site.front();
      await front.call("brake", { rate: { algorithm, limit: 10, period: "10ms" } });
      expect(await statusesOf(front, 200)).toEqual({ 200: 10, 503: 190 });
      expect(site.askedKeys.size).toBe(4);
    },
  );
});

test("a new isolate learns the bans and the brake from a monitor that has crashed", async () => {
  const site = newSite();
  await site.front().call("brake", perSecond(5));
  await site.front().call("ban", { address: "192.0.2.1", duration: "1h" });
  await site.monitor.crash();
  const front = site.front();
  expect(await statusesOf(front, 15, "192.0.2.1")).toEqual({ 403: 15 });
  expect(await statusesOf(site.front(), 8)).toEqual({ 200: 5, 503: 3 });
});

test("a new isolate spends nothing on a banned address, and an idle one lets in an address that is no longer banned", async () => {
  const site = newSite({ policies: { site: "5/hour" }, rules: { policy: "site" } });
  const [admin, other] = [site.front(), site.front()];
  await admin.call("ban", { address: "192.0.2.7", duration: "1h" });
  expect(await statusesOf(other, 15)).toEqual({ 403: 15 });
  await admin.call("unban", { address: "192.0.2.7" });
  clock.set(5000);
  expect(await statusesOf(other, 7)).toEqual({ 200: 5, 429: 2 });
});

describe("an idle isolate", () => {
  const VISITORS = { limit: 600, period: "1m", overdraft: 50 };
  const HOUR_MS = 3_600_000;

  /** It has heard from the monitor, and an address was banned after that. */
  async function idleFront(site) {
    const { front, monitor } = newSite({ policies: { site }, rules: { policy: "site" } });
    const idle = front();
    await idle.call("get-config");
    await front().call("ban", { address: "192.0.2.7", duration: "1d" });
    clock.set(HOUR_MS);
    return { idle, monitor };
  }

  test("lets an overdraft's worth of a banned flood go ahead of the news, and no more", async () => {
    const { idle } = await idleFront(VISITORS);
    expect(await statusesOf(idle, 80)).toEqual({ 200: 50, 403: 30 });
  });

  test("lets nothing go ahead under an exact policy", async () => {
    const { idle } = await idleFront({ ...VISITORS, overdraft: undefined });
    expect(await statusesOf(idle, 80)).toEqual({ 403: 80 });
  });

  test("hears of the ban with the report on a lone request", async () => {
    const { idle, monitor } = await idleFront(VISITORS);
    expect(await idle.status()).toBe(200);
    await until(async () => (await monitor.stub().history(60_000)).summary.totals.allowed === 1);
    // The reply to the report left before the reply to this.
    await monitor.stub().history(0);
    expect(await idle.status()).toBe(403);
  });
});

describe("set-policy", () => {
  const WINDOW = { algorithm: "sliding-window", limit: 3, period: "1d" };
  const siteWith = (site = WINDOW, rule = {}) =>
    newSite({ policies: { site }, rules: { policy: "site", ...rule } });
  const CHECK = { policy: "site", key: "ada" };

  test("a raise holds in another Worker within 5 s, outlasts a crash and ends by itself, and usage carries over", async () => {
    const site = siteWith();
    const [admin, other] = [site.front(), site.front()];
    expect(await statusesOf(other, 4)).toEqual({ 200: 3, 429: 1 });
    expect(
      await admin.call("set-policy", { policy: " Site ", change: { limit: "10" }, duration: "1 Hour" }),
    ).toEqual({
      changes: [
        {
          policy: "site",
          change: { limit: 10 },
          endsAtMs: START_MS + 3_600_000,
          rate: { ...WINDOW, limit: 10, scope: "overall" },
          shadow: false,
          toml: 'site = { algorithm = "sliding-window", limit = 10, period = "1d" }',
        },
      ],
    });
    clock.set(5000);
    expect(await statusesOf(other, 2)).toEqual({ 200: 2 });
    await site.monitor.crash();
    expect(await statusesOf(site.front(), 6)).toEqual({ 200: 5, 429: 1 });
    clock.set(3_600_000);
    expect(await other.call("peek", { policy: "site", key: "ip:192.0.2.7" })).toMatchObject({
      allowed: false,
      limit: 3,
      used: 10,
    });
    expect((await other.call("get-config")).changes).toEqual([]);
  });

  test("a new isolate's first operation of each kind is under the change, and counts once", async () => {
    const site = siteWith();
    await site.front().call("set-policy", { policy: "site", change: { limit: 20 } });
    const first = (operation, body = {}) => site.front().call(operation, { ...CHECK, ...body });
    expect(await first("check")).toMatchObject({ limit: 20, used: 1 });
    expect(await first("check", { id: "job" })).toMatchObject({ limit: 20, used: 2 });
    expect(await first("settle", { id: "job", cost: 2 })).toMatchObject({ remaining: 17 });
    expect(await first("acquire")).toMatchObject({ limit: 20, used: 4 });
    expect(await first("charge", { cost: 1 })).toMatchObject({ limit: 20, used: 5 });
    expect(await first("peek")).toMatchObject({ limit: 20, used: 5 });
    expect(await first("get-rate")).toMatchObject({ rate: { limit: 20 } });
    const checks = [CHECK, { ...CHECK, key: "bob" }];
    expect((await site.front().call("check-all", { checks, parallel: true })).decisions).toMatchObject([
      { limit: 20, used: 6 },
      { limit: 20, used: 1 },
    ]);
  });

  test("a block warns of the policies under which shadow mode keeps it from refusing", async () => {
    const site = siteWith();
    const front = site.front();
    const block = async (policy?, key = "ip:192.0.2.7") =>
      (await front.call("block", { key, policy, duration: "1h" })).warning;
    expect(await block()).toBeUndefined();
    await front.call("set-policy", { policy: "site", change: { shadow: true } });
    expect(await front.status()).toBe(200);
    for (const policy of [undefined, "SITE"])
      expect(await block(policy)).toMatch(/^Shadow mode.*under "site"/);
    expect(await block("another")).toBeUndefined();
    expect((await site.front().call("block", { key: "ada", duration: "1h" })).warning).toMatch(/^Shadow/);
    expect(await block("site", "192.0.2.8")).toMatch(/^Shadow mode.* as ip:192.0.2.8\.$/);
  });

  test("shadow lets everybody through and goes on counting, until null ends it", async () => {
    const front = siteWith().front();
    await front.call("set-policy", { policy: "site", change: { shadow: true } });
    expect(await statusesOf(front, 5)).toEqual({ 200: 5 });
    for (const operation of ["stats", "get-config"])
      expect((await front.call(operation)).changes).toMatchObject([
        { shadow: true, endsAtMs: START_MS + 86_400_000 },
      ]);
    expect(await front.call("set-policy", { policy: "SITE", change: null })).toEqual({ changes: [] });
    expect(await front.status()).toBe(429);
  });

  test.each([
    [{ limit: 100, period: "1m", burst: 20 }, { limit: 50 }, { limit: 50, burst: 10 }],
    [{ limit: 100, period: "1m", burst: 20 }, "100/second", { period: "1s", burst: 1200 }],
    [
      { limit: 100, period: "1m", burst: 20 },
      { algorithm: "Sliding Window" },
      { algorithm: "sliding-window" },
    ],
    ["100/minute", { limit: 300 }, { limit: 300, period: "1m", burst: 300 }],
    [{ limit: 100, period: "1m", overdraft: 50 }, { limit: 10 }, { limit: 10 }],
    [{ algorithm: "concurrency", limit: 3, maxHold: "5m" }, { limit: 9 }, { limit: 9, maxHold: "5m" }],
    [
      { limit: 5, period: "1m", blockFor: "1h", plans: { "pro.v2": { limit: 50 } } },
      { limit: 9 },
      { limit: 9 },
    ],
  ])("%j with %j has %j, and so has its line when it is deployed", async (policy, change, rate) => {
    const { changes } = await siteWith(policy).front().call("set-policy", { policy: "site", change });
    expect(changes).toMatchObject([{ rate }]);
    const deployed = newSite({ policies: parseToml(changes[0].toml) }).front();
    expect((await deployed.call("get-config")).policies[0].rate).toEqual(changes[0].rate);
  });

  const HOUR_MS = 3_600_000;
  const changer = (front) => async (change, duration?) =>
    (await front.call("set-policy", { policy: "site", change, duration })).changes;

  test("a second change is laid over the first and keeps its end, and null ends one field", async () => {
    const site = siteWith();
    const change = changer(site.front());
    await change({ limit: 2000 }, "6h");
    clock.set(HOUR_MS);
    const endsAtMs = START_MS + 6 * HOUR_MS;
    expect(await changer(site.front())({ shadow: true })).toMatchObject([
      { change: { limit: 2000, shadow: true }, endsAtMs, rate: { limit: 2000 }, shadow: true },
    ]);
    expect(await change({ limit: null })).toMatchObject([{ endsAtMs, rate: { limit: 3 }, shadow: true }]);
    expect(await change({ shadow: " NULL" })).toEqual([]);
  });

  test("changes that are made at once all hold", async () => {
    const site = siteWith();
    const changes = [{ limit: 9 }, { shadow: true }, { period: "1h" }];
    await Promise.all(changes.map((one) => changer(site.front())(one)));
    expect((await site.front().call("get-config")).changes).toMatchObject([
      { change: { limit: 9, shadow: true, period: "1h" } },
    ]);
  });

  test("a duration is only that of the fields that come with it", async () => {
    const site = siteWith();
    const front = site.front();
    await changer(front)({ shadow: true }, "1h");
    await changer(front)({ limit: 1 }, "forever");
    expect(await changer(front)({ period: "2d" }, "6h")).toMatchObject([
      {
        endsAtMs: null,
        endsSooner: [
          { fields: ["shadow"], endsAtMs: START_MS + HOUR_MS },
          { fields: ["period"], endsAtMs: START_MS + 6 * HOUR_MS },
        ],
      },
    ]);
    await site.monitor.crash();
    const seen = [];
    for (const atMs of [HOUR_MS - 1, HOUR_MS, 6 * HOUR_MS]) {
      clock.set(atMs);
      const { limit, periodMs, shadow } = await front.call("peek", CHECK);
      seen.push([limit, periodMs / HOUR_MS, shadow]);
    }
    expect(seen).toEqual([
      [1, 48, true],
      [1, 48, undefined],
      [1, 24, undefined],
    ]);
  });

  test("a new algorithm ends the old one's fields, and no field may outlast the algorithm that it needs", async () => {
    const front = siteWith().front();
    const change = changer(front);
    await change({ algorithm: "token-bucket", burst: 9 }, "1h");
    expect(
      await front.call("set-policy", { policy: "site", change: { burst: 8 }, duration: "2h" }),
    ).toMatchObject({
      status: 400,
      detail: expect.stringMatching(/^duration: the fields that last longer.*burst/),
    });
    expect((await change({ algorithm: "smooth" }))[0].change).toEqual({ algorithm: "smooth" });
  });

  test("a change that no longer fits is replaced whole", async () => {
    const site = siteWith({ limit: 3, period: "1m" });
    await changer(site.front())({ burst: 9, shadow: true });
    expect(await changer(site.front({ policies: { site: WINDOW } }))({ limit: 5 })).toMatchObject([
      { rate: { limit: 5 }, shadow: false },
    ]);
  });

  test("a change states the rates that it gives the plans", async () => {
    const front = siteWith({ limit: 3, period: "1m", plans: { pro: { limit: 50 } } }).front();
    expect(await changer(front)({ period: "1h" })).toMatchObject([
      { plans: { pro: { limit: 50, period: "1h" } } },
    ]);
  });

  test("a key's state is under the change as soon as that is made, and a shard's under its share", async () => {
    const site = siteWith({ limit: 100, period: "1d" }, { key: "global", shards: 4 });
    const front = site.front();
    await front.call("check", { ...CHECK, cost: 40 });
    await front.visit();
    await changer(front)({ limit: 1000 });
    const bucketsOf = async (key) => (await site.front().call("inspect", { key })).buckets;
    expect(await bucketsOf("ada")).toMatchObject([{ limit: 1000, used: 40, remaining: 960 }]);
    const shard = [...site.askedKeys].find((key) => key.startsWith("global:"));
    expect(await bucketsOf(shard)).toMatchObject([{ used: 1, remaining: 249 }]);
  });

  test("set-rate scales a burst as set-policy does, and a spell at a low rate does not lose the ratio", async () => {
    const front = siteWith({ limit: 100, period: "1m", burst: 10 }).front();
    const bursts = [];
    for (const rate of [
      "200/minute",
      "1/minute",
      { limit: 200 },
      "100/second",
      { limit: 200, period: "1m", burst: 100 },
      { limit: 400 },
    ])
      bursts.push((await front.call("set-rate", { ...CHECK, rate })).rate?.burst);
    expect(bursts).toEqual([20, 1, 20, 600, 100, 200]);
    expect(await changer(front)("200/minute")).toMatchObject([{ rate: { burst: 20 } }]);
  });

  test("a change is laid over what is deployed later, or says why it no longer fits, and can be ended", async () => {
    const site = siteWith({ limit: 3, period: "1m" });
    await site.front().call("set-policy", { policy: "site", change: { burst: 9 } });
    const deploy = (policies) => site.front({ policies, rules: [] });
    const changesUnder = async (policies) => (await deploy(policies).call("get-config")).changes;
    expect(await changesUnder({ site: "5/hour" })).toMatchObject([{ rate: { limit: 5, burst: 9 } }]);
    expect(await changesUnder({ site: WINDOW })).toMatchObject([{ fault: expect.stringContaining("burst") }]);
    expect(await deploy({ site: WINDOW }).call("check", CHECK)).toMatchObject({ allowed: true, limit: 3 });
    expect(await deploy({}).call("set-policy", { policy: "site", change: null })).toEqual({ changes: [] });
  });

  test.each([
    [{ policy: "sight", change: { limit: 5 } }, /^policy: expected a configured policy \("site"\)/],
    [{ policy: "sight", change: null }, /^policy: expected a configured policy/],
    [{ policy: "site" }, /^change: /],
    [{ policy: "site", change: {} }, /^change: expected a rate field or shadow/],
    [{ policy: "site", change: { limit: 0 } }, /^change.limit: /],
    [{ policy: "site", change: { blockFor: "1h" } }, /^change.blockFor: unknown field/],
    [{ policy: "site", change: { warmup: "1s" } }, /^change.warmup: applies only to/],
    [{ policy: "site", change: { algorithm: "concurrency" } }, /^change.algorithm: only a deploy/],
    [{ policy: "site", change: { limit: 2 } }, /shards: 4 is too many/],
    [{ policy: "site", change: { limit: 50 }, duration: 60 }, /^duration: /],
  ])("%j is refused with its cause, and changes nothing", async (body, detail) => {
    const front = siteWith({ limit: 100, period: "1m" }, { key: "global", shards: 4 }).front();
    expect(await front.call("set-policy", body)).toMatchObject({
      status: 400,
      detail: expect.stringMatching(detail),
    });
    expect((await front.call("get-config")).changes).toEqual([]);
  });
});

test("an isolate takes changes from a monitor whose storage was deleted", async () => {
  const site = newSite();
  const front = site.front();
  for (const address of ["192.0.2.1", "192.0.2.2"]) await front.call("ban", { address, duration: "1h" });
  await site.monitor.inside((_object, { storage }) => storage.deleteAll());
  await site.monitor.crash();
  clock.set(1000);
  await front.call("ban", { address: "192.0.2.7", duration: "1h" });
  expect([await front.status(), await front.status("192.0.2.1")]).toEqual([403, 200]);
});

test("bans stored in an unknown format are neither guessed at nor overwritten", async () => {
  const site = newSite();
  const front = site.front();
  await front.call("ban", { address: "192.0.2.7", duration: "1h" });
  await site.monitor.inside((_object, { storage }) => storage.kv.put("controls", { version: 2 }));
  await site.monitor.crash();
  expect(await front.call("unban", { address: "192.0.2.7" })).toMatchObject({ status: 503 });
  expect(await front.status()).toBe(403);
});

test.each([
  ["ban", { address: "192.0.2", duration: "1h" }, /^address: /],
  ["ban", { address: "192.0.2.0/33", duration: "1h" }, /^address: /],
  ["ban", { address: "192.0.2.7" }, /^duration: /],
  ["brake", {}, /^rate: /],
  ["brake", perSecond(0), /^rate.limit: /],
  ["brake", { rate: { limit: 1, period: "1s", scope: "per-client" } }, /^rate.scope: /],
  ["stats", { duration: "25h" }, /^duration: .* to 1d/],
])("%s %j is refused with its cause", async (operation, body, detail) => {
  expect(await newSite().front().call(operation, body)).toMatchObject({
    status: 400,
    detail: expect.stringMatching(detail),
  });
});

test.each([
  ["by its setting", { settings: { monitor: false } }, {}],
  ["for want of a binding", {}, { MONITOR: undefined }],
])(
  "with the monitor off %s, its operations answer 409 and the proxy works",
  async (_why, options, bindings) => {
    const front = newSite(options, bindings).front();
    expect(await front.call("stats")).toMatchObject({ status: 409 });
    expect(await front.call("brake", perSecond(1))).toMatchObject({ status: 409 });
    expect(await statusesOf(front, 2)).toEqual({ 200: 2 });
  },
);
