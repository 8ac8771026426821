import { describe, expect, test } from "vitest";
import { createNetwork, times } from "./network.ts";

const HOUR_MS = 3_600_000;

describe("checks of several keys that overlap", () => {
  const policies = { user: { limit: 5, period: "1h", blockFor: "1h" }, one: { limit: 1, period: "1h" } };
  const [user, a, b] = [
    { policy: "user", key: "user" },
    { policy: "one", key: "a" },
    { policy: "one", key: "b" },
  ];

  test("start no block with permits that are then rolled back", () => {
    const { worker, play } = createNetwork({ policies }, 50);
    const [weir, admin] = [worker(), worker()];
    return play(async () => {
      await admin.check(a);
      const answers = await times(6, () => weir.checkAll({ checks: [user, a] }));
      expect(answers.some(({ allowed }) => allowed)).toBe(false);
      expect(await admin.inspect({ key: "user" })).toMatchObject({ buckets: [], blocks: [] });
    });
  });

  test("start one with permits that stand", () => {
    const { worker, play } = createNetwork({ policies }, 50);
    const weir = worker();
    return play(async () => {
      for (let count = 0; count < 6; count++) await weir.checkAll({ checks: [user, { ...a, key: count }] });
      expect(await weir.check(user)).toMatchObject({ reason: "blocked" });
    });
  });

  test("advise no more than the wait turns out to be, and the whole wait once that is known", () => {
    const { worker, play, wait } = createNetwork({ policies }, 50);
    const [first, second] = [worker(), worker()];
    return play(async () => {
      const crossed = await Promise.all([
        first.checkAll({ checks: [a, b] }),
        second.checkAll({ checks: [b, a] }),
      ]);
      expect(crossed).toMatchObject(Array(2).fill({ allowed: false, retryAfterMs: 1 }));
      await wait(1);
      expect(await first.checkAll({ checks: [a, b] })).toMatchObject({ allowed: true });
      expect((await second.check(a)).retryAfterMs).toBeGreaterThan(HOUR_MS - 1000);
    });
  });

  test("make no further call for a bucket that has room to spare", async () => {
    const { worker, play, calls } = createNetwork({ policies: { many: { limit: 9, period: "1h" } } });
    await play(() =>
      worker().checkAll({
        checks: [
          { ...a, policy: "many" },
          { ...b, policy: "many" },
        ],
      }),
    );
    expect(calls).toHaveLength(2);
  });
});

describe("the refusal cache", () => {
  const policies = {
    site: { limit: 1, period: "1h" },
    bytes: { limit: 1000, period: "1s" },
    fast: { limit: 1, period: "900ms" },
  };
  const ADDRESS = "192.0.2.7";

  test.each([
    [
      "under a response-bytes rule",
      [{ policy: "site" }, { policy: "bytes", cost: "response-bytes" }],
      (weir) => weir.visit(ADDRESS),
    ],
    [
      "that is blocked, with maxWait",
      [{ policy: "site", maxWait: "1h" }],
      (weir) => weir.block({ key: `ip:${ADDRESS}`, duration: "1m" }),
    ],
    ["whose queue is full", [{ policy: "site", maxWait: "1m" }], (weir) => weir.visit(ADDRESS)],
  ])("answers a flood on a key %s", async (_name, rules, prepare) => {
    const { worker, play, wait, calls } = createNetwork({ policies, rules });
    const weir = worker();
    await play(async () => {
      await prepare(weir);
      calls.length = 0;
      for (let count = 0; count < 300; count++) {
        expect(await weir.visit(ADDRESS)).toMatchObject({ refusedBy: "site" });
        await wait(9);
      }
    });
    expect(calls).toHaveLength(3);
  });

  test("stops refusing a check that may wait as soon as its wait would be short enough", () => {
    const { worker, play, wait } = createNetwork({ policies }, 0);
    const [weir, check] = [worker(), { policy: "fast", key: "k", maxWaitMs: 500 }];
    return play(async () => {
      await times(2, () => weir.check(check));
      await wait(399);
      expect(await weir.check(check)).toMatchObject({ allowed: false, retryAfterMs: 501 });
      await wait(1);
      expect(await weir.check(check)).toMatchObject({ allowed: true, waitMs: 500 });
    });
  });

  test("does not outlast the object's refusal, however long the answer took to come", () => {
    const { worker, play, wait } = createNetwork({ policies }, 200);
    const [weir, check] = [worker(), { policy: "fast", key: "k" }];
    return play(async () => {
      // The object grants at 200 ms and refuses at 600 ms, with 500 ms to go. The refusal arrives at 800 ms.
      await weir.check(check);
      expect(await weir.check(check)).toMatchObject({ retryAfterMs: 500 });
      await wait(300);
      expect(await weir.check(check)).toMatchObject({ allowed: true });
    });
  });
});
