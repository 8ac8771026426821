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
