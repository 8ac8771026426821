import { env } from "cloudflare:workers";
import { describe, expect, test } from "vitest";
import { createLimiter } from "../../src/index.ts";
import { useControlledClock } from "../support/clock.ts";
import { crash, newKey, watchedNamespace } from "../support/objects.ts";

const clock = useControlledClock();
const DAY_MS = 86_400_000;
const options = {
  timeout: "30s",
  policies: {
    five: { limit: 5, period: "1h" },
    two: { limit: 2, period: "1h" },
    ten: { limit: 10, period: "1d" },
    quick: { limit: 1, period: "50ms" },
    trial: { limit: 1, period: "1h", shadow: true },
    strict: { limit: 1, period: "1s", blockFor: "1m" },
    each: { limit: 1, period: "1h", scope: "per-client" },
  },
};
const weir = createLimiter(env.KEYS, options);
const fails = (promise, status, message) =>
  expect(promise).rejects.toMatchObject({
    name: "WeirError",
    status,
    message: expect.stringMatching(message),
  });

describe("check", () => {
  test("answers with the whole decision", async () => {
    const key = newKey();
    await weir.check({ policy: "two", key, cost: 2 });
    clock.set(600_000);
    expect(await weir.check({ policy: "two", key })).toStrictEqual({
      allowed: false,
      reason: "limited",
      policy: "two",
      key,
      limit: 2,
      periodMs: 3_600_000,
      used: 2,
      remaining: 0,
      resetMs: 3_000_000,
      retryAfterMs: 1_200_000,
      waitMs: 0,
    });
  });

  test("restating an inline policy does not refill it", async () => {
    const key = newKey();
    const allowed = [];
    for (const period of ["1m", "60s", "1 MIN", "60000ms"]) {
      allowed.push((await weir.check({ policy: { name: "inline", limit: 3, period }, key })).allowed);
    }
    expect(allowed).toEqual([true, true, true, false]);
  });

  test("a configured name matches in any case, and an integer key is its digits", async () => {
    await weir.check({ policy: " FIVE ", key: 20261225 });
    expect(await weir.peek({ policy: "five", key: "20261225" })).toMatchObject({
      policy: "five",
      remaining: 4,
    });
  });

  test("inline and stored names match in any case too", async () => {
    const key = newKey();
    await weir.check({ policy: { name: "Exports", limit: 1, period: "1h" }, key });
    await weir.setRate({
      policy: "EXPORTS",
      key,
      rate: { algorithm: "token-bucket", limit: 3, period: "1h" },
    });
    expect(await weir.check({ policy: "exports", key })).toMatchObject({ remaining: 1 });
    expect(await weir.inspect({ key })).toMatchObject({
      buckets: [{ policy: "Exports" }],
      rates: [{ policy: "Exports" }],
    });
  });

  test("an unknown name is a 404, and an inline policy may not use a configured one", async () => {
    await fails(weir.check({ policy: "nine", key: newKey() }), 404, /"nine" is not configured/);
    await fails(
      weir.check({ policy: { name: "Five", limit: 9, period: "1s" }, key: "k" }),
      400,
      /^policy.name/,
    );
  });

  test("clients have a bucket each only under that scope", async () => {
    const key = newKey();
    const passes = async (policy, client) => (await weir.check({ policy, key, client })).allowed;
    expect([await passes("each", "a"), await passes("each", "b"), await passes("each", "a")]).toEqual([
      true,
      true,
      false,
    ]);
    expect([await passes("two", "a"), await passes("two", "b"), await passes("two", "c")]).toEqual([
      true,
      true,
      false,
    ]);
  });

  test("a shadow policy counts, and neither refuses nor delays", async () => {
    const key = newKey();
    expect(await weir.check({ policy: "trial", key })).toMatchObject({ allowed: true, remaining: 0 });
    expect(await weir.check({ policy: "trial", key })).toMatchObject({
      allowed: true,
      wouldRefuse: true,
      retryAfterMs: 0,
    });
    const checks = [
      { policy: "trial", key, maxWaitMs: 3_600_000 },
      { policy: "five", key },
    ];
    expect(await weir.checkAll({ checks })).toMatchObject({
      allowed: true,
      waitMs: 0,
      decisions: [{}, { remaining: 4 }],
    });
  });

  test("blockFor starts with a refusal, and further refusals do not extend it", async () => {
    const check = { policy: "strict", key: newKey() };
    await weir.check(check);
    expect(await weir.peek(check)).toMatchObject({ reason: "limited", retryAfterMs: 1000 });
    expect(await weir.check(check)).toMatchObject({ reason: "limited", retryAfterMs: 60_000 });
    await crash(check.key);
    clock.set(59_999);
    expect(await weir.check({ ...check, cost: 0 })).toMatchObject({
      reason: "blocked",
      remaining: 0,
      retryAfterMs: 1,
    });
    clock.set(60_000);
    expect(await weir.check(check)).toMatchObject({ allowed: true });
  });
});

describe("checkAll", () => {
  test("is one call and all or nothing within a key", async () => {
    const key = newKey();
    const namespace = watchedNamespace();
    const checks = [
      { policy: "five", key, cost: 3 },
      { policy: "two", key, cost: 2 },
      { policy: "five", key, cost: 3 },
    ];
    expect(await createLimiter(namespace, options).checkAll({ checks })).toMatchObject({
      allowed: false,
      decisions: [{ remaining: 5 }, { remaining: 2 }, { reason: "cost-exceeds-limit" }],
    });
    expect(namespace.calls).toHaveLength(1);
    expect((await weir.inspect({ key })).buckets).toEqual([]);
  });

  test("rolls back across keys, ids included, and decides every check", async () => {
    const [first, spent, last] = [newKey(), newKey(), newKey()];
    await weir.check({ policy: "two", key: spent, cost: 2 });
    const checks = [
      { policy: "five", key: first, id: "x" },
      { policy: "two", key: spent },
      { policy: "five", key: last },
    ];
    expect(await weir.checkAll({ checks })).toMatchObject({
      allowed: false,
      retryAfterMs: 1_800_000,
      decisions: [{ key: first, remaining: 5 }, { reason: "limited" }, { key: last, remaining: 5 }],
    });
    expect(await weir.check(checks[0])).toEqual(expect.not.objectContaining({ replayed: true }));
  });

  test("gives back what it took when a later check fails", async () => {
    const key = newKey();
    await fails(
      weir.checkAll({
        checks: [
          { policy: "five", key },
          { policy: "nine", key: newKey() },
        ],
      }),
      404,
      /nine/,
    );
    expect(await weir.peek({ policy: "five", key })).toMatchObject({ remaining: 5 });
  });

  test("refuses two definitions of one name for one key", async () => {
    const check = (key, period) => ({ policy: { name: "inline", limit: 3, period }, key });
    await fails(
      weir.checkAll({ checks: [check("a", "1s"), check("a", "1h")] }),
      400,
      /^checks\[1\].policy: .*own name/,
    );
    expect(
      await weir.checkAll({ checks: [check("a", "1s"), check("a", "1000ms"), check("b", "1h")] }),
    ).toMatchObject({ allowed: true });
  });

  test("may wait only on a single key", async () => {
    const key = newKey();
    await weir.check({ policy: "quick", key });
    const waiting = { policy: "quick", key, maxWaitMs: 100 };
    await fails(weir.checkAll({ checks: [waiting, { policy: "five", key: "other" }] }), 400, /same key/);
    expect(await weir.checkAll({ checks: [waiting, { policy: "five", key }] })).toMatchObject({
      allowed: true,
      waitMs: 50,
    });
  });
});

describe("acquire", () => {
  test("answers once the permits are due", async () => {
    const check = { policy: "quick", key: newKey() };
    expect([await weir.acquire(check), await weir.acquire(check)]).toMatchObject([
      { waitMs: 0 },
      { allowed: true, waitMs: 50 },
    ]);
  });

  test("gives the permits back on an abort", async () => {
    const check = { policy: "two", key: newKey(), cost: 2, maxWaitMs: 3_600_000 };
    await weir.check(check);
    const controller = new AbortController();
    const acquired = weir.acquire(check, controller.signal);
    controller.abort(new Error("gave up"));
    await expect(acquired).rejects.toThrow("gave up");
    expect(await weir.peek(check)).toMatchObject({ waitMs: 3_600_000 });
  });
});

describe("ids", () => {
  const setUp = async (cost) => {
    const bucket = { policy: "five", key: newKey(), id: "op-1" };
    await weir.check({ ...bucket, cost });
    return bucket;
  };

  test("a repeat gets the same grant and spends nothing, also after a crash", async () => {
    const bucket = await setUp(1);
    await crash(bucket.key);
    expect(await weir.check(bucket)).toMatchObject({ allowed: true, replayed: true, remaining: 4 });
    await fails(weir.check({ ...bucket, cost: 2 }), 409, /^id: already used with cost 1/);
    expect(await weir.check({ ...bucket, policy: "two" })).not.toHaveProperty("replayed");
  });

  test("a repeated reservation waits only for what is left, and lasts a period past it", async () => {
    const check = { ...(await setUp(5)), id: "op-2", maxWaitMs: 3_600_000 };
    expect(await weir.check(check)).toMatchObject({ waitMs: 720_000 });
    clock.set(20_000);
    expect(await weir.check(check)).toMatchObject({ replayed: true, waitMs: 700_000 });
    clock.set(720_000 + 899_999);
    expect(await weir.check(check)).toMatchObject({ replayed: true, waitMs: 0 });
    clock.set(720_000 + 3_600_000);
    expect(await weir.check(check)).not.toHaveProperty("replayed");
  });

  test("settle lowers a cost, once", async () => {
    const bucket = await setUp(4);
    expect(await weir.settle({ ...bucket, cost: 1 })).toEqual({ settled: true, remaining: 4 });
    expect(await weir.settle({ ...bucket, cost: 0 })).toEqual({ settled: false, remaining: 4 });
    expect(await weir.settle({ ...bucket, id: "unknown", cost: 0 })).toEqual({
      settled: false,
      remaining: 4,
    });
  });

  test("settle may leave debt", async () => {
    const bucket = await setUp(1);
    expect(await weir.settle({ ...bucket, cost: 7 })).toEqual({ settled: true, remaining: 0 });
    expect(await weir.check({ ...bucket, id: undefined, cost: 0 })).toMatchObject({
      reason: "limited",
      retryAfterMs: 2 * 720_000,
    });
  });

  test("an id that was undone pays again", async () => {
    const bucket = await setUp(2);
    await weir.settle({ ...bucket, cost: 0 });
    expect(await weir.check({ ...bucket, cost: 2 })).toMatchObject({ allowed: true, remaining: 3 });
  });
});

describe("stored rates", () => {
  test("an upgrade takes effect at once, with usage carried over", async () => {
    const bucket = { policy: "ten", key: newKey() };
    await weir.check({ ...bucket, cost: 10 });
    expect(await weir.check(bucket)).toMatchObject({ allowed: false });
    expect(await weir.setRate({ ...bucket, rate: { limit: 15, period: "1d" } })).toEqual({
      applied: true,
      rate: { algorithm: "token-bucket", limit: 15, period: "1d", burst: 15, scope: "overall" },
    });
    expect(await weir.check(bucket)).toMatchObject({ allowed: true, limit: 15, remaining: 4 });
  });

  test("a first rate is a sliding window, and ifAbsent never overwrites it", async () => {
    const bucket = { policy: "mine", key: newKey() };
    const rate = { algorithm: "sliding-window", limit: 5, period: "2s", scope: "overall" };
    expect(await weir.getRate(bucket)).toEqual({ rate: null });
    expect(await weir.setRate({ ...bucket, rate: { limit: 5, period: "2s" }, ifAbsent: true })).toEqual({
      applied: true,
      rate,
    });
    await crash(bucket.key);
    expect(await weir.setRate({ ...bucket, rate: { limit: 9, period: "1s" }, ifAbsent: true })).toEqual({
      applied: false,
      rate,
    });
    await fails(
      weir.setRate({ ...bucket, rate: { limit: 9, period: "1s", burst: 2 } }),
      400,
      /^rate.burst: .*sliding-window/,
    );
    expect(await weir.setRate({ ...bucket, rate: null })).toEqual({ applied: true, rate: null });
    await fails(weir.check(bucket), 404, /no rate stored/);
  });

  test("an omitted algorithm and scope stay, and an answer can be sent back", async () => {
    const bucket = { policy: "mine", key: newKey() };
    await weir.setRate({
      ...bucket,
      rate: { algorithm: "smooth", scope: "per-client", limit: 1, period: "1s", warmup: "4s" },
    });
    const { rate } = await weir.setRate({ ...bucket, rate: { limit: 2, period: "1500ms" } });
    expect(rate).toEqual({
      algorithm: "smooth",
      scope: "per-client",
      limit: 2,
      period: "1500ms",
      warmup: "4s",
      coldFactor: 3,
    });
    expect(await weir.setRate({ ...bucket, rate })).toEqual({ applied: true, rate });
  });

  test("reset wipes usage, and a duration ends the rate", async () => {
    const bucket = { policy: "five", key: newKey() };
    await weir.check({ ...bucket, cost: 5 });
    await weir.setRate({ ...bucket, rate: { limit: 8, period: "1h" }, reset: true, duration: "10m" });
    expect(await weir.peek(bucket)).toMatchObject({ limit: 8, remaining: 8 });
    clock.set(600_000);
    expect(await weir.peek(bucket)).toMatchObject({ limit: 5 });
  });
});

describe("admin", () => {
  test("long blocks hold, through a restart", async () => {
    const [timed, forever] = [newKey(), newKey()];
    await weir.block({ key: timed, policy: "FIVE", duration: "40d" });
    await weir.block({ key: forever, duration: "forever" });
    await Promise.all([crash(timed), crash(forever)]);
    clock.set(39 * DAY_MS);
    expect(await weir.check({ policy: "five", key: timed })).toMatchObject({
      reason: "blocked",
      retryAfterMs: DAY_MS,
    });
    expect(await weir.check({ policy: "two", key: timed })).toMatchObject({ allowed: true });
    expect(await weir.check({ policy: "two", key: forever })).toMatchObject({
      reason: "blocked",
      retryAfterMs: null,
    });
    await weir.unblock({ key: forever });
    expect(await weir.check({ policy: "two", key: forever })).toMatchObject({ allowed: true });
  });

  test("reset forgets usage and blocks, and keeps stored rates", async () => {
    const key = newKey();
    await weir.setRate({ policy: "five", key, rate: { limit: 6, period: "1h" } });
    for (const policy of ["five", "strict", "strict"]) await weir.check({ policy, key });
    const rates = [{ policy: "five", rate: { limit: 6 }, endsAtMs: null }];
    expect(await weir.inspect({ key })).toMatchObject({
      buckets: [
        { policy: "five", remaining: 5 },
        { policy: "strict", remaining: 0 },
      ],
      rates,
      blocks: [{ policy: "strict", endsAtMs: Date.now() + 60_000 }],
    });
    expect(await weir.reset({ key, policy: "strict" })).toMatchObject({
      buckets: [{ policy: "five" }],
      blocks: [],
    });
    expect(await weir.reset({ key })).toMatchObject({ key, buckets: [], rates, blocks: [] });
  });
});

describe("bounds", () => {
  test.each([
    [100, (index) => ({ policy: { name: `p${index}`, limit: 1, period: "1h" } }), /at most 100 policies/],
    [1000, (index) => ({ policy: "each", client: `c${index}` }), /at most 1000 clients/],
  ])("a key holds %i, and makes room as they go idle", async (bound, checkOf, message) => {
    const key = newKey();
    await Promise.all(Array.from({ length: bound }, (_, index) => weir.check({ key, ...checkOf(index) })));
    await fails(weir.check({ key, ...checkOf(bound) }), 400, message);
    await crash(key);
    expect(await weir.check({ key, ...checkOf(0) })).toMatchObject({ reason: "limited" });
    clock.set(3_600_000);
    expect(await weir.check({ key, ...checkOf(bound) })).toMatchObject({ allowed: true });
  });
});
