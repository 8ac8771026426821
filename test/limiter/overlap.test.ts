import { describe, expect, test } from "vitest";
import { createLimiter } from "../../src/index.ts";
import { useControlledClock } from "../support/clock.ts";
import { crash, newKey, watchedNamespace } from "../support/objects.ts";

/* Rates that replace each other, on real objects that crash in between. */

const clock = useControlledClock();
const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
const workerWith = (policy) => createLimiter(watchedNamespace(), { policies: { p: policy }, timeout: "30s" });

describe.each([
  [{ algorithm: "fixed-window" }, 5],
  [{ algorithm: "sliding-window" }, 5],
  [{ scope: "per-client" }, 8],
  [{ period: "2h" }, 5],
])("old and new Workers alternate, and the new one has %o", (change, granted) => {
  const versions = (more) =>
    [{}, change].map((own) => workerWith({ limit: 5, period: "1h", ...own, ...more }));

  test(`they grant ${granted} between them`, async () => {
    const [workers, key] = [versions({}), newKey()];
    const allowed = [];
    for (let count = 0; count < 14; count++) {
      // With an id, a check is never answered from the cache.
      allowed.push((await workers[count % 2].check({ policy: "p", key, client: "a", id: count })).allowed);
      if (count === 4) await crash(key);
    }
    expect(allowed.filter(Boolean)).toHaveLength(granted);
  });

  test.each([0, 1])("a block that Worker %i started stands", async (first) => {
    const [workers, check] = [
      versions({ blockFor: "3h" }),
      { policy: "p", key: newKey(), client: "a", cost: 5 },
    ];
    for (let count = 0; count < 2; count++) await workers[first].check(check);
    clock.set(2.5 * HOUR_MS);
    for (const index of [1 - first, first])
      expect(await workers[index].check(check)).toMatchObject({ reason: "blocked" });
  });
});

describe("a stored rate that ends", () => {
  test.each([
    { algorithm: "fixed-window", period: "month" },
    { algorithm: "sliding-window", period: "30d" },
    { algorithm: "token-bucket", period: "30d" },
  ])("leaves a spent quota spent: %o", async (quota) => {
    const [weir, bucket] = [workerWith({ limit: 5, ...quota }), { policy: "p", key: newKey() }];
    await weir.check({ ...bucket, cost: 5 });
    await weir.setRate({ ...bucket, rate: "1/minute", duration: "10m" });
    clock.set(9 * MINUTE_MS);
    expect(await weir.check(bucket)).toMatchObject({ allowed: true, limit: 1 });
    await crash(bucket.key);
    clock.set(20 * MINUTE_MS);
    expect(await weir.check(bucket)).toMatchObject({ allowed: false, limit: 5 });
  });

  test.each(["its duration", "being cleared"])(
    "by %s is followed at once by the policy's own",
    async (how) => {
      const [weir, key] = [workerWith("1/hour"), newKey()];
      const policy = { name: "inline", limit: 100, period: "1m" };
      await weir.setRate({
        policy: "inline",
        key,
        rate: { algorithm: "token-bucket", limit: 10_000, period: "1d" },
        duration: "1m",
      });
      await weir.check({ policy, key, cost: 10_000 });
      if (how === "being cleared") await weir.setRate({ policy: "inline", key, rate: null });
      await crash(key);
      clock.set(5 * HOUR_MS);
      expect(await weir.check({ policy, key })).toMatchObject({ allowed: true, remaining: 99 });
    },
  );
});

test("a rate that is stored under an inline policy's name keeps its algorithm and its usage", async () => {
  const [weir, key] = [workerWith("1/hour"), newKey()];
  const policy = { name: "quota", algorithm: "fixed-window", limit: 10_000, period: "month" };
  await weir.check({ policy, key, cost: 9000 });
  const { rate } = await weir.setRate({ policy: "quota", key, rate: { limit: 20_000, period: "month" } });
  expect(rate.algorithm).toBe("fixed-window");
  expect(await weir.peek({ policy, key })).toMatchObject({ remaining: 11_000 });
});

test("a place that was left outlasts a crash", async () => {
  const [weir, check] = [workerWith("1/minute"), { policy: "p", key: newKey(), maxWaitMs: HOUR_MS }];
  for (const id of ["now", "leaves", "stays"]) await weir.check({ ...check, id });
  await weir.settle({ policy: "p", key: check.key, id: "leaves", cost: 0 });
  await crash(check.key);
  expect([await weir.check(check), await weir.check(check)]).toMatchObject([
    { waitMs: MINUTE_MS },
    { waitMs: 3 * MINUTE_MS },
  ]);
});
