import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { createLimiter } from "../../src/index.ts";
import { createTestLimiter } from "../../src/testing/index.ts";

const policies = {
  quota: { limit: 10, period: "1h", plans: { pro: { limit: 100 } } },
  logins: { limit: 1, period: "1h", blockFor: "1h" },
};

test("the list has each kind of override while it lasts, and no block that a policy started", async () => {
  const weir = createTestLimiter({ policies });
  const listed = async (policy?) => (await weir.listOverrides({ policy })).keys.map(({ key }) => key);
  await weir.setPlan({ key: "a", plan: "pro" });
  await weir.topUp({ policy: "quota", key: "b", permits: 1 });
  await weir.setRate({ policy: "logins", key: "c", rate: "5/hour", duration: "1m" });
  await weir.block({ key: "d", duration: "forever" });
  for (const _ of [1, 2]) await weir.check({ policy: "logins", key: "e" });
  expect([await listed(), await listed("Quota"), await listed("logins")]).toEqual([
    ["a", "b", "c", "d"],
    ["a", "b", "d"],
    ["c", "d"],
  ]);
  expect((await weir.listOverrides()).keys[0]).toEqual({
    key: "a",
    rates: [],
    blocks: [],
    plan: { name: "pro", endsAtMs: null },
  });

  await weir.check({ policy: "quota", key: "b", cost: 11 });
  await weir.clock.advance("1m");
  await weir.unblock({ key: "d" });
  expect(await listed()).toEqual(["a"]);
});

test("real objects list every key once, over several pages", async () => {
  const weir = createLimiter(env.KEYS, { policies, timeout: "30s" });
  const keys = Array.from({ length: 130 }, (_, index) => `listed/ü${String(index).padStart(3, "0")}`);
  await Promise.all(keys.map((key) => weir.setPlan({ key, plan: "pro" })));
  await weir.setPlan({ key: keys.pop(), plan: null });
  const first = await weir.listOverrides({ cursor: null });
  const second = await weir.listOverrides({ cursor: first.cursor });
  expect([[...first.keys, ...second.keys].map(({ key }) => key), second.cursor]).toEqual([keys, null]);
});
