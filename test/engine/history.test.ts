import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { usageCsv } from "../../src/operations/usage-csv.ts";
import { createTestLimiter } from "../../src/testing/index.ts";

const MONTHLY = { algorithm: "fixed-window", limit: 100, period: "month" };
const policies = {
  quota: { ...MONTHLY, history: "400d", plans: { pro: { limit: 1000 } } },
  plain: MONTHLY,
  seats: { ...MONTHLY, history: "400d", scope: "per-client" },
  tokyo: { ...MONTHLY, history: "400d", timeZone: "Asia/Tokyo" },
  api: "10/second",
};
const QUOTA = { policy: "quota", key: "org" };
const day = (atMs) => new Date(atMs).toISOString().slice(5, 10);

function setUp(now = "2026-01-01") {
  const weir = createTestLimiter({ policies, now: new Date(now) });
  const goTo = (date) => weir.clock.advance(`${Date.parse(date) - weir.clock.now()}ms`);
  /** Every window, the present one first. */
  async function windows(request = QUOTA) {
    const { history, ...present } = await weir.usage(request);
    return [present, ...history].map((one) => `${day(one.startsAtMs)} ${day(one.endsAtMs)} ${one.used}`);
  }
  return { weir, goTo, windows };
}

describe("usage", () => {
  test("a key that has used nothing has a window all the same, and is on no list", async () => {
    const { weir } = setUp("2026-01-10");
    await weir.check({ ...QUOTA, cost: 101 });
    await weir.check({ ...QUOTA, cost: 0 });
    expect(await weir.usage(QUOTA)).toEqual({
      startsAtMs: Date.UTC(2026, 0, 1),
      endsAtMs: Date.UTC(2026, 1, 1),
      plan: null,
      limit: 100,
      used: 0,
      fromTopUps: 0,
      overage: 0,
      remaining: 100,
      topUps: [],
      history: [],
    });
    expect(await weir.listUsage({ policy: "quota" })).toEqual({ keys: [], cursor: null });
  });

  test("a window is kept with its last plan, what top-ups paid and what nothing covered", async () => {
    const { weir, goTo } = setUp();
    await weir.check({ ...QUOTA, cost: 90 });
    await weir.setPlan({ key: "org", plan: "pro" });
    await weir.topUp({ ...QUOTA, permits: 50 });
    await weir.charge({ ...QUOTA, cost: 1000 });
    await goTo("2026-02-02");
    await weir.setPlan({ key: "org", plan: null });
    const { history, ...present } = await weir.usage(QUOTA);
    expect(present).toMatchObject({ plan: null, limit: 100, used: 0 });
    expect(history).toMatchObject([{ plan: "pro", limit: 1000, used: 1090, fromTopUps: 50, overage: 40 }]);
  });

  test("a policy with no history has its present window", async () => {
    const { weir, goTo, windows } = setUp();
    const plain = { policy: "plain", key: "org" };
    await weir.topUp({ ...plain, permits: 5 });
    await weir.charge({ ...plain, cost: 107 });
    expect(await weir.usage(plain)).toMatchObject({ used: 107, fromTopUps: 5, overage: 2, remaining: 0 });
    await goTo("2026-02-01");
    expect(await windows(plain)).toEqual(["02-01 03-01 0"]);
  });

  test.each([
    [2500, 1600],
    [1600, 2500],
    [1600, 0],
  ])(
    "a job of %i that is settled at %i after midnight is billed in its own month",
    async (estimate, cost) => {
      const { weir, goTo, windows } = setUp("2026-01-31T23:50:00Z");
      await weir.setRate({ ...QUOTA, rate: { limit: 5000 } });
      await weir.check({ ...QUOTA, cost: 1 });
      await weir.check({ ...QUOTA, cost: estimate, id: "job" });
      await goTo("2026-02-01T00:10:00Z");
      await weir.check({ ...QUOTA, cost: 7 });
      await weir.settle({ ...QUOTA, id: "job", cost });
      expect(await windows()).toEqual(["02-01 03-01 7", `01-01 02-01 ${cost + 1}`]);
    },
  );

  test("what another key's refusal gives back is not billed", async () => {
    const { weir } = setUp();
    await weir.checkAll({ checks: [QUOTA, { policy: "api", key: "other", cost: 11 }] });
    expect(await weir.usage(QUOTA)).toMatchObject({ used: 0 });
    expect((await weir.listUsage({ policy: "quota" })).keys).toEqual([]);
  });

  test("a reservation is billed in the window in which it is due, even if a pause moves it", async () => {
    const { weir, goTo, windows } = setUp("2026-01-31T23:50:00Z");
    await weir.check({ ...QUOTA, cost: 90 });
    await weir.check({ ...QUOTA, cost: 20, maxWaitMs: 3_600_000 });
    const other = { ...QUOTA, key: "paused" };
    await weir.pause({ ...other, duration: "1m" });
    await weir.check({ ...other, cost: 5, maxWaitMs: 3_600_000 });
    await weir.pause({ ...other, duration: "20m" });
    await goTo("2026-02-05");
    await weir.check(QUOTA);
    await goTo("2026-03-05");
    expect(await windows()).toEqual(["03-01 04-01 0", "02-01 03-01 21", "01-01 02-01 90"]);
    expect(await windows(other)).toEqual(["03-01 04-01 0", "02-01 03-01 5"]);
  });

  test("a reset frees the limit, and neither erases the bill nor makes overage", async () => {
    const { weir, goTo, windows } = setUp();
    await weir.check({ ...QUOTA, cost: 30 });
    await goTo("2026-02-01");
    await weir.check({ ...QUOTA, cost: 100 });
    await weir.reset({ key: "org" });
    await weir.check({ ...QUOTA, cost: 60 });
    expect(await weir.usage(QUOTA)).toMatchObject({ used: 160, overage: 0, remaining: 40 });
    expect(await windows()).toEqual(["02-01 03-01 160", "01-01 02-01 30"]);
  });

  test("a new anchor moves the window's end, and going back bills nothing twice", async () => {
    const { weir, goTo, windows } = setUp("2026-01-10");
    await weir.check({ ...QUOTA, cost: 10 });
    await weir.setPlan({ key: "org", anchor: "2026-01-20" });
    await goTo("2026-01-25");
    await weir.check({ ...QUOTA, cost: 5 });
    await weir.setPlan({ key: "org", anchor: null });
    await weir.check({ ...QUOTA, cost: 1 });
    expect(await windows()).toEqual(["01-20 02-01 6", "01-01 01-20 10"]);
  });

  test.each(["5/minute", { algorithm: "token-bucket", limit: 500, period: "1h" }])(
    "a stored rate of %j slows a key down, and its month goes on",
    async (rate) => {
      const { weir, goTo } = setUp();
      await weir.check({ ...QUOTA, cost: 50 });
      await weir.setRate({ ...QUOTA, rate, duration: "1d" });
      await goTo("2026-01-01T12:00:00Z");
      await weir.check({ ...QUOTA, cost: 3 });
      await goTo("2026-02-01");
      expect((await weir.usage(QUOTA)).history).toMatchObject([{ limit: 100, used: 53 }]);
    },
  );

  test("a trial that ends while the key is idle is the plan only of the window that it outlasted", async () => {
    const { weir, goTo } = setUp("2026-01-25");
    await weir.setPlan({ key: "org", plan: "pro", duration: "14d" });
    await weir.check(QUOTA);
    await goTo("2026-02-02");
    await weir.check(QUOTA);
    await goTo("2026-04-01");
    expect((await weir.usage(QUOTA)).history.map(({ plan }) => plan)).toEqual([null, "pro"]);
  });

  test("the plan and the anchor that checks named last through idle months", async () => {
    const { weir, goTo, windows } = setUp("2026-01-20");
    await weir.check({ ...QUOTA, plan: "pro", anchor: "2026-01-15" });
    await goTo("2026-06-20");
    await weir.charge({ ...QUOTA, cost: 500 });
    expect(await windows()).toEqual(["06-15 07-15 500", "01-15 02-15 1"]);
    expect(await weir.usage(QUOTA)).toMatchObject({ plan: "pro", overage: 0 });
  });

  test("a policy that gains history keeps what it had counted, and one that loses it finishes its window", async () => {
    const { weir, goTo, windows } = setUp();
    const without = { policy: { name: "inline", ...MONTHLY }, key: "org" };
    const kept = { policy: { ...without.policy, history: "90d" }, key: "org" };
    await weir.check({ ...without, cost: 40 });
    await weir.check({ ...kept, cost: 1 });
    await weir.check({ ...without, cost: 2 });
    await goTo("2026-02-01");
    await weir.check({ ...without, cost: 9 });
    await goTo("2026-03-01");
    expect(await windows(kept)).toEqual(["03-01 04-01 0", "01-01 02-01 43"]);
    await goTo("2026-05-02");
    expect(await windows(kept)).toEqual(["05-01 06-01 0"]);
  });

  test("whatever changes, the windows never overlap, and add up to what was granted", async () => {
    const cost = fc.integer({ min: 1, max: 80 });
    const step = fc.oneof(
      fc.record({ op: fc.constantFrom("check", "charge"), cost, trueCost: fc.nat(120) }),
      fc.record({ op: fc.constant("wait"), duration: fc.constantFrom("1m", "10h", "9d", "33d") }),
      fc.record({ op: fc.constant("setPlan"), plan: fc.constantFrom("pro", null) }),
      fc.record({ op: fc.constant("setPlan"), anchor: fc.constantFrom("2026-01-09", "2026-01-31", null) }),
      fc.record({
        op: fc.constant("setRate"),
        rate: fc.constantFrom("60/minute", "200/day", "300/year", { limit: 7 }, null),
        duration: fc.constantFrom("2d", "forever"),
      }),
      fc.record({ op: fc.constantFrom("reset", "topUp") }),
    );
    const property = fc.asyncProperty(fc.array(step, { minLength: 5, maxLength: 12 }), async (steps) => {
      const { weir } = setUp();
      let [granted, bought] = [0, 0];
      for (const [at, { op, trueCost, ...fields }] of steps.entries()) {
        const id = `id-${at}`;
        if (op === "wait") await weir.clock.advance(fields.duration);
        else if (op === "setPlan" || op === "reset") await weir[op]({ key: "org", ...fields });
        else if (op === "setRate") await weir.setRate({ ...QUOTA, ...fields });
        else if (op === "topUp") bought += 40 * (await weir.topUp({ ...QUOTA, permits: 40, id })).added;
        else if ((await weir[op]({ ...QUOTA, ...fields, id })).allowed)
          granted += trueCost * (await weir.settle({ ...QUOTA, id, cost: trueCost })).settled;
      }
      const { history, topUps, ...present } = await weir.usage(QUOTA);
      const all = [present, ...history];
      const sum = (items, field) => items.reduce((total, item) => total + item[field], 0);
      expect(sum(all, "used")).toBe(granted);
      expect(sum(all, "fromTopUps") + sum(topUps, "permits")).toBe(bought);
      for (const [at, earlier] of history.entries())
        expect(earlier.endsAtMs).toBeLessThanOrEqual(all[at].startsAtMs);
    });
    await fc.assert(property, { seed: 25, numRuns: Number(process.env.RUNS ?? 400) });
  });
});

describe("list-usage", () => {
  test("each key is in its own window around the instant, over as many pages as it takes", async () => {
    const { weir, goTo } = setUp("2026-01-20");
    const keys = Array.from({ length: 250 }, (_, n) => `org/${String(n).padStart(3, "0")} `);
    for (const [n, key] of keys.entries())
      await weir.charge({ ...QUOTA, key, cost: n + 1, anchor: n % 2 ? "2026-01-18" : undefined });
    await goTo("2026-01-31T23:59:59Z");
    const pages = [await weir.listUsage({ policy: "Quota" })];
    await goTo("2026-02-01");
    while (pages.at(-1).cursor)
      pages.push(await weir.listUsage({ policy: "quota", cursor: pages.at(-1).cursor }));
    const listed = pages.flatMap((page) => page.keys);
    expect(listed.map(({ key, used }) => [key, used])).toEqual(keys.map((key, n) => [key, n + 1]));
    expect(listed.slice(0, 2).map(({ endsAtMs }) => day(endsAtMs))).toEqual(["02-01", "02-18"]);
    expect((await weir.listUsage({ policy: "quota", at: "2026-01-15" })).keys).toHaveLength(50);
  });

  test("each client has an entry", async () => {
    const { weir, goTo } = setUp();
    const seats = { policy: "seats", key: "org" };
    for (const client of ["ada", "bob", "ada"]) await weir.check({ ...seats, client });
    await goTo("2026-02-01");
    await weir.check({ ...seats, client: "bob" });
    const { keys } = await weir.listUsage({ policy: "seats", at: new Date("2026-01-15") });
    expect(keys.map(({ client, used }) => `${client} ${used}`)).toEqual(["ada 2", "bob 1"]);
    expect(await weir.usage({ ...seats, client: "ada" })).toMatchObject({ used: 0, history: [{ used: 2 }] });
  });

  test("a date is read in the policy's zone", async () => {
    const { weir } = setUp("2026-01-31T10:00:00Z");
    await weir.check({ policy: "tokyo", key: "org" });
    const count = async (at) => (await weir.listUsage({ policy: "tokyo", at })).keys.length;
    const times = [
      " 2026-01-31 23:00 ",
      "2026-02-01",
      "2026-01-31T16:00Z",
      Date.UTC(2026, 0, 2),
      "1767312000000",
    ];
    expect(await Promise.all(times.map(count))).toEqual([1, 0, 0, 1, 1]);
  });

  test("keys stay text in a spreadsheet", () => {
    const window = { startsAtMs: 0, endsAtMs: 1, plan: null, limit: 5, used: 4, fromTopUps: 0, overage: 0 };
    const keys = ["=1+1", " @SUM(A1)", "-5", "a,b", 'say "hi"', "two\nlines", "a=b"];
    const rest = ',"","",1970-01-01T00:00:00.000Z,1970-01-01T00:00:00.001Z,5,4,0,0\r\n';
    const cells = [`"'=1+1"`, `"' @SUM(A1)"`, `"'-5"`, '"a,b"', '"say ""hi"""', '"two\nlines"', '"a=b"'];
    expect(usageCsv(keys.map((key) => ({ key, ...window })))).toBe(
      `key,client,plan,startsAt,endsAt,limit,used,fromTopUps,overage\r\n${cells.join(rest)}${rest}`,
    );
  });
});

describe("revoke-top-up", () => {
  const left = async (weir) => (await weir.usage(QUOTA)).topUps.map(({ id, permits }) => `${id} ${permits}`);

  test("it takes what is left of that one, once", async () => {
    const { weir } = setUp();
    for (const id of ["a", "b", "c"]) await weir.topUp({ ...QUOTA, permits: 50, id });
    await weir.check({ ...QUOTA, cost: 170 });
    const revoke = async (id) => (await weir.revokeTopUp({ ...QUOTA, id })).revoked;
    expect([await revoke("a"), await revoke("b"), await revoke("b")]).toEqual([0, 30, 0]);
    expect(await weir.topUp({ ...QUOTA, permits: 50, id: "b" })).toMatchObject({ added: false });
    expect(await left(weir)).toEqual(["c 50"]);
    expect(await weir.usage(QUOTA)).toMatchObject({ used: 170, fromTopUps: 70, overage: 0, remaining: 50 });
  });

  test("neither a refund nor an upgrade brings it back", async () => {
    const { weir } = setUp();
    for (const id of ["a", "b"]) await weir.topUp({ ...QUOTA, permits: 50, id });
    await weir.check({ ...QUOTA, cost: 190, id: "job" });
    await weir.revokeTopUp({ ...QUOTA, id: "a" });
    await weir.settle({ ...QUOTA, id: "job", cost: 120 });
    expect(await left(weir)).toEqual(["b 50"]);
    await weir.setPlan({ key: "org", plan: "pro" });
    expect(await left(weir)).toEqual(["b 50"]);
  });

  test("a refund that overtakes its payment stops it, with a warning", async () => {
    const { weir } = setUp();
    expect(await weir.revokeTopUp({ ...QUOTA, id: "a" })).toMatchObject({
      revoked: 0,
      warning: expect.stringContaining("no top-up"),
    });
    expect(await weir.topUp({ ...QUOTA, permits: 5, id: "a" })).toMatchObject({ added: false });
  });

  test("one that was stored together with others is taken from those", async () => {
    const { weir } = setUp();
    for (let n = 0; n < 102; n++) await weir.topUp({ ...QUOTA, permits: 10, id: n });
    expect((await left(weir)).slice(0, 2)).toEqual(["null 20", "2 10"]);
    expect(await weir.revokeTopUp({ ...QUOTA, id: 0 })).toMatchObject({
      revoked: 10,
      topUps: [{ permits: 1010 }],
    });
  });
});

test.each([
  ["usage", { policy: "api", key: "org" }, "policy: only a fixed window"],
  ["usage", { policy: "quota" }, "key:"],
  ["usage", { ...QUOTA, plan: "gold" }, "plan:"],
  ["listUsage", { policy: "plain" }, "policy: .*history"],
  ["listUsage", { policy: "quota", at: "15/01/2026" }, "at:"],
  ["listUsage", { policy: "quota", at: 1767312000 }, "at: .*milliseconds"],
  ["listUsage", { policy: "quota", at: "2026-02-30" }, "at:"],
  ["listUsage", { policy: "quota", cursor: "org" }, "cursor:"],
  ["revokeTopUp", QUOTA, "id:"],
  [
    "check",
    { key: "k", policy: { name: "n", limit: 1, period: "1d", history: "9d" } },
    "policy.history: .*fixed",
  ],
  [
    "check",
    { key: "k", policy: { name: "n", ...MONTHLY, period: "59m", history: "1d" } },
    "policy.history: .*hour",
  ],
  [
    "check",
    { key: "k", policy: { name: "n", ...MONTHLY, period: "1h", history: "500d" } },
    "policy.history: .*10000",
  ],
  [
    "check",
    { key: "k", policy: { name: "n", ...MONTHLY, lease: "5s", history: "9d" } },
    "policy.history: .*lease",
  ],
  [
    "check",
    { key: "k", policy: { name: "n", ...MONTHLY, overdraft: 5, history: "9d" } },
    "policy.history: .*overdraft",
  ],
])("%s of %j is a 400 that names the field", async (method, request, message) => {
  await expect(setUp().weir[method](request)).rejects.toMatchObject({
    status: 400,
    message: expect.stringMatching(`^${message}`),
  });
});
