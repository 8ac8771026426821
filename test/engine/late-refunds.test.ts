import { expect, test } from "vitest";
import { createTestLimiter } from "../../src/testing/index.ts";

const QUOTA = { policy: "quota", key: "org" };

test("a refund to top-ups for an earlier window leaves this window's usage as it is", async () => {
  const weir = createTestLimiter({
    policies: { quota: { algorithm: "fixed-window", limit: 10, period: "1m" } },
  });
  await weir.topUp({ ...QUOTA, permits: 20 });
  await weir.check({ ...QUOTA, cost: 16, id: "earlier" });
  await weir.clock.advance("1m");
  await weir.check({ ...QUOTA, cost: 15, id: "later" });

  await weir.settle({ ...QUOTA, cost: 12, id: "earlier" });
  expect(await weir.peek(QUOTA)).toMatchObject({ used: 15, remaining: 13 });
  await weir.settle({ ...QUOTA, cost: 12, id: "later" });
  expect(await weir.peek(QUOTA)).toMatchObject({ used: 12, remaining: 16 });
});

test("a higher settle after its window's end leaves the next window's usage as it is", async () => {
  const weir = createTestLimiter({
    policies: { quota: { algorithm: "fixed-window", limit: 10, period: "1m" } },
  });
  await weir.check({ ...QUOTA, cost: 2, id: "earlier" });
  await weir.clock.advance("1m");
  await weir.check(QUOTA);
  expect(await weir.settle({ ...QUOTA, cost: 9, id: "earlier" })).toEqual({ settled: true, remaining: 9 });
});

test("a settle that comes several windows late still reaches the top-ups that its window drew on", async () => {
  const weir = createTestLimiter({
    policies: { quota: { algorithm: "fixed-window", limit: 10, period: "1m" } },
  });
  await weir.topUp({ ...QUOTA, permits: 20 });
  await weir.check({ ...QUOTA, cost: 10, id: "earlier" });
  for (let minute = 0; minute < 14; minute++) {
    await weir.check({ ...QUOTA, cost: minute === 0 ? 6 : 11 });
    await weir.clock.advance("1m");
  }
  await weir.settle({ ...QUOTA, cost: 1, id: "earlier" });
  expect((await weir.inspect({ key: "org" })).topUps).toMatchObject([{ permits: 7 }]);
});
