import { describe, expect, test } from "vitest";
import { createTestLimiter } from "../../src/testing/index.ts";

const MONTHLY = { algorithm: "fixed-window", period: "month" };
const policies = {
  quota: { ...MONTHLY, limit: 10, plans: { Pro: { limit: 100 }, trial: "5/month" } },
  burst: { limit: 60, period: "1m", plans: { team: { limit: 600 } } },
  plain: "7/hour",
};
const QUOTA = { policy: "quota", key: "org" };
const at = (now) => createTestLimiter({ policies, now: new Date(now) });
const endOf = (weir, { resetMs }) => new Date(weir.clock.now() + resetMs).toISOString();

describe("the rate that applies", () => {
  test("is the stored rate's, the stored plan's, the check's plan's or the policy's own, in that order", async () => {
    const weir = at("2026-03-10");
    const limit = async (plan) => (await weir.check({ ...QUOTA, plan })).limit;
    expect([await limit(undefined), await limit(" PRO "), await limit("team")]).toEqual([10, 100, 10]);
    await weir.setPlan({ key: "org", plan: "trial" });
    expect(await limit("pro")).toBe(5);
    await weir.setPlan({ key: "org", plan: "team" });
    expect(await limit("pro")).toBe(10);
    await weir.setRate({ ...QUOTA, rate: "42/month" });
    expect(await weir.check({ ...QUOTA, plan: "pro" })).toMatchObject({ limit: 42, used: 6 });
  });

  test("returns to the plan and the billing day that trials interrupted", async () => {
    const weir = at("2026-03-10");
    await weir.setPlan({ key: "org", plan: "pro", anchor: "2026-01-25" });
    await weir.setPlan({ key: "org", plan: "team", duration: "5d" });
    expect(
      await weir.setPlan({ key: "org", plan: "trial", anchor: "2026-01-20", duration: "1d" }),
    ).toMatchObject({
      plan: { name: "trial", after: "pro" },
      anchor: { from: "2026-01-20", after: "2026-01-25" },
    });
    await weir.check(QUOTA);
    await weir.clock.advance("2d");
    const decision = await weir.check(QUOTA);
    expect(decision).toMatchObject({ limit: 100, used: 2 });
    expect(endOf(weir, decision)).toBe("2026-03-25T00:00:00.000Z");
    await weir.clock.advance("300d");
    expect((await weir.listOverrides()).keys).toMatchObject([{ plan: { name: "pro", endsAtMs: null } }]);
  });

  test("changes at once with the plan, and when a trial ends, and usage carries over", async () => {
    const weir = at("2026-03-10");
    await weir.check({ ...QUOTA, cost: 10 });
    const report = await weir.setPlan({ key: "org", plan: "pro", duration: "1d" });
    expect(report).toMatchObject({
      plan: { name: "pro" },
      buckets: [{ limit: 100, used: 10, remaining: 90 }],
    });
    await weir.check({ ...QUOTA, cost: 20 });
    await weir.clock.advance("1d");
    const after = await weir.inspect({ key: "org" });
    expect([after.plan, after.buckets]).toMatchObject([undefined, [{ limit: 10, used: 30, remaining: 0 }]]);
  });

  test("stays that of the last check for a settle or a charge that names no plan", async () => {
    const weir = at("2026-03-10");
    await weir.check({ ...QUOTA, plan: "pro", cost: 50, id: "job" });
    expect(await weir.settle({ ...QUOTA, id: "job", cost: 20 })).toEqual({ settled: true, remaining: 80 });
    expect(await weir.charge({ ...QUOTA, cost: 5 })).toMatchObject({ limit: 100, used: 25 });
  });
});

describe("a billing month", () => {
  test("from the 31st ends on the last day of a short month, and returns to the 31st", async () => {
    const weir = at("2028-01-31T10:00Z");
    await weir.setPlan({ key: "org", anchor: "2027-12-31" });
    const ends = [];
    while (ends.length < 3) {
      const decision = await weir.check({ ...QUOTA, cost: 10 });
      expect(decision.allowed).toBe(true);
      ends.push(endOf(weir, decision).slice(0, 10));
      await weir.clock.advance(decision.resetMs - 1);
      expect(await weir.check(QUOTA)).toMatchObject({ allowed: false, retryAfterMs: 1 });
      await weir.clock.advance(1);
    }
    expect(ends).toEqual(["2028-02-29", "2028-03-31", "2028-04-30"]);
  });

  test("keeps its usage when the anchor changes, and its day when the plan or the rate does", async () => {
    const weir = at("2026-03-10");
    await weir.check({ ...QUOTA, cost: 8 });
    await weir.setPlan({ key: "org", anchor: "2026-01-15" });
    await weir.setPlan({ key: "org", plan: "pro" });
    await weir.setRate({ ...QUOTA, rate: "50/month" });
    const decision = await weir.check(QUOTA);
    expect([decision.used, endOf(weir, decision)]).toEqual([9, "2026-03-15T00:00:00.000Z"]);
  });

  test("is not reset in mid-cycle by a call that leaves the check's anchor out", async () => {
    const weir = at("2026-03-20");
    await weir.check({ ...QUOTA, cost: 9, anchor: "2026-01-15" });
    await weir.check(QUOTA);
    await weir.clock.advance("20d");
    expect(await weir.check(QUOTA)).toMatchObject({ allowed: false, used: 10 });
  });
});

test.each([
  [{ timeZone: " asia/shanghai " }, "1d", "2026-03-08T16:00:00.000Z", 24],
  [{ timeZone: "America/New York" }, "1d", "2026-03-09T04:00:00.000Z", 23],
  [{ timeZone: "Asia/Kolkata" }, "1h", "2026-03-08T12:30:00.000Z", 1],
  [{ anchor: "2026-03-02" }, "1w", "2026-03-09T00:00:00.000Z", 168],
  [{ anchor: "2027-01-01 09:30+02:00" }, "1d", "2026-03-09T07:30:00.000Z", 24],
  [{ anchor: new Date("2026-01-01T13:00Z"), timeZone: "UTC" }, "12h", "2026-03-08T13:00:00.000Z", 12],
])("a window with %j and a period of %s ends at %s", async (calendar, period, end, hours) => {
  const weir = at("2026-03-08T12:00Z");
  const policy = { name: "w", algorithm: "fixed-window", limit: 1, period, ...calendar };
  const decision = await weir.check({ policy, key: "k" });
  expect([endOf(weir, decision), decision.periodMs / 3_600_000]).toEqual([end, hours]);
});

test("used passes the limit, and a charge counts once for its id whatever blocks say", async () => {
  const weir = at("2026-03-10");
  await weir.block({ key: "org", duration: "1s" });
  const charge = { ...QUOTA, cost: 13, id: "call" };
  expect(await weir.charge(charge)).toMatchObject({ allowed: true, used: 13, limit: 10, remaining: 0 });
  expect(await weir.charge(charge)).toMatchObject({ used: 13, replayed: true });
  await expect(weir.charge({ ...charge, cost: 1 })).rejects.toMatchObject({ status: 409 });
  await weir.clock.advance("1s");
  expect(await weir.check({ ...QUOTA, cost: 0 })).toMatchObject({ reason: "limited", used: 13 });
  expect((await weir.inspect({ key: "org" })).buckets).toMatchObject([{ used: 13 }]);
});

test.each([
  [{ plan: "gold" }, /plan: expected a plan that a policy lists \("pro", "trial", "team"\), got "gold"/],
  [{ anchor: "2026-02-30" }, /anchor: expected an ISO date.*"2026-02-30"/],
  [{ anchor: "01/02/2026" }, /anchor: expected an ISO date/],
  [{ anchor: 1767225600 }, /anchor: expected an ISO date/],
  [{ anchor: new Date(Number.NaN) }, /anchor: expected an ISO date/],
  [{ policy: { name: "w", ...MONTHLY, limit: 1, timeZone: "Mars/Base" } }, /policy.timeZone: .*"Mars\/Base"/],
  [{ policy: { name: "w", ...MONTHLY, limit: 1, timeZone: "CST" } }, /policy.timeZone: .*"CST"/],
])("%j is a 400 that names it, and spends nothing", async (mistake, message) => {
  const weir = at("2026-03-10");
  const failure = { status: 400, message: expect.stringMatching(message) };
  await expect(weir.check({ ...QUOTA, ...mistake })).rejects.toMatchObject(failure);
  await expect(weir.charge({ ...QUOTA, cost: 1, ...mistake })).rejects.toMatchObject(failure);
  await expect(weir.checkAll({ checks: [QUOTA, { ...QUOTA, ...mistake }] })).rejects.toMatchObject(failure);
  if (!mistake.policy) await expect(weir.setPlan({ key: "org", ...mistake })).rejects.toMatchObject(failure);
  expect(await weir.inspect({ key: "org" })).toEqual({ key: "org", buckets: [], rates: [], blocks: [] });
});

test.each([
  [{ plans: { pro: { algorithm: "smooth" } } }, /p.plans.pro.algorithm: expected "token-bucket"/],
  [{ plans: { pro: { limit: 5 }, PRO: {} } }, /p.plans.PRO: differs from an earlier plan/],
  [{ plans: { pro: { lease: "1s" } } }, /p.plans.pro.lease: unknown field/],
  [{ plans: { low: { limit: 2 } }, overdraft: 5 }, /overdraft: expected at most the burst of plan "low"/],
  [{ plans: ["pro"] }, /p.plans: expected a table/],
  [{ timeZone: "UTC" }, /p.timeZone: applies only to algorithm "fixed-window"/],
  [{ algorithm: "concurrency" }, /p.period: a limit on concurrency has none/],
])("a policy with %j is refused", (fields, message) => {
  expect(() => createTestLimiter({ policies: { p: { limit: 9, period: "1m", ...fields } } })).toThrow(
    message,
  );
});

describe("the plan that was last named", () => {
  async function paying() {
    const weir = at("2026-03-10");
    await weir.topUp({ ...QUOTA, permits: 50 });
    const chargeIsPro = async () =>
      expect(await weir.charge({ ...QUOTA, cost: 30 })).toMatchObject({ limit: 100, remaining: 120 });
    return { weir, chargeIsPro };
  }

  test.each(["25d", "400d"])("applies to a charge that names none, %s later", async (later) => {
    const { weir, chargeIsPro } = await paying();
    await weir.check({ ...QUOTA, plan: "pro" });
    await weir.clock.advance(later);
    await chargeIsPro();
  });

  test("applies again when the key's own rate is cleared", async () => {
    const { weir, chargeIsPro } = await paying();
    await weir.setRate({ ...QUOTA, rate: "500/month" });
    await weir.check({ ...QUOTA, plan: "pro", cost: 0 });
    expect((await weir.setRate({ ...QUOTA, rate: null })).rate).toMatchObject({ limit: 100 });
    await chargeIsPro();
  });

  test("outlasts a reset and a trial", async () => {
    const { weir, chargeIsPro } = await paying();
    await weir.check({ ...QUOTA, plan: "pro" });
    await weir.reset({ key: "org" });
    await weir.setPlan({ key: "org", plan: "trial", duration: "1d" });
    await weir.clock.advance("1d");
    await chargeIsPro();
  });

  test("may have been named under another policy", async () => {
    const { weir, chargeIsPro } = await paying();
    await weir.check({ policy: "burst", key: "org", plan: "pro" });
    await chargeIsPro();
  });

  test("is none after a check that names none", async () => {
    const { weir } = await paying();
    for (const plan of ["pro", undefined]) await weir.check({ ...QUOTA, plan });
    await weir.clock.advance("25d");
    expect(await weir.charge({ ...QUOTA, cost: 1 })).toMatchObject({ limit: 10 });
  });

  test("lasts through the next month with its anchor, if the key has no top-ups", async () => {
    const weir = at("2026-03-20");
    await weir.check({ ...QUOTA, plan: "pro", anchor: "2026-01-15" });
    await weir.clock.advance("50d");
    const decision = await weir.charge({ ...QUOTA, cost: 1 });
    expect([decision.limit, endOf(weir, decision)]).toEqual([100, "2026-05-15T00:00:00.000Z"]);
    await weir.clock.advance("40d");
    expect(await weir.charge({ ...QUOTA, cost: 1 })).toMatchObject({ limit: 10 });
  });
});

describe("null removes only what it names", () => {
  test("so the billing day outlasts the plan", async () => {
    const weir = at("2026-03-10");
    await weir.setPlan({ key: "org", plan: "pro", anchor: "2026-01-15" });
    const { plan, anchor } = await weir.setPlan({ key: "org", plan: null });
    expect([plan, anchor?.from]).toEqual([undefined, "2026-01-15"]);
  });

  test("so what a trial interrupted comes back", async () => {
    const weir = at("2026-03-10");
    await weir.setPlan({ key: "org", plan: "pro", anchor: "2026-01-15" });
    await weir.setPlan({ key: "org", plan: "trial", anchor: "2026-01-20", duration: "1d" });
    await weir.check(QUOTA);
    const clear = () => weir.setPlan({ key: "org", plan: null, anchor: null });
    expect(await clear()).toMatchObject({
      plan: { name: "pro", endsAtMs: null },
      anchor: { from: "2026-01-15", endsAtMs: null },
      buckets: [{ limit: 100, used: 1 }],
    });
    const { plan, anchor, buckets } = await clear();
    expect([plan, anchor, buckets]).toMatchObject([undefined, undefined, [{ limit: 10, used: 1 }]]);
  });
});

test.each([
  [{ period: "1d", timeZone: "Asia/Shanghai" }, "2026-03-08T16:00:00.000Z"],
  [{ period: "1d", timeZone: "UTC" }, "2026-03-09T00:00:00.000Z"],
  [{ period: "1d", anchor: "2026-01-01T06:00" }, "2026-03-09T06:00:00.000Z"],
  [{ period: "1d" }, "2026-03-08T14:37:00.000Z"],
  [{ period: "month", timeZone: "Asia/Shanghai" }, "2026-03-15T14:37:00.000Z"],
])("under a key's billing instant, a window with %j ends at %s", async (calendar, end) => {
  const weir = at("2026-03-08T12:00Z");
  const policy = { name: "w", algorithm: "fixed-window", limit: 1, ...calendar };
  const anchor = "2026-01-15T14:37Z";
  await weir.setPlan({ key: "stored", anchor });
  expect(endOf(weir, await weir.check({ policy, key: "stored" }))).toBe(end);
  expect(endOf(weir, await weir.check({ policy, key: "named", anchor }))).toBe(end);
});
