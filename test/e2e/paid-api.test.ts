import { expect, onTestFinished, test } from "vitest";
import { Runtime, weir } from "../../harness/runtime.ts";
import { createClient } from "../../src/client/index.ts";

const QUOTA = { policy: "quota", key: "org" };
const POLICIES = {
  quota: { algorithm: "fixed-window", limit: 10, period: "month", plans: { pro: { limit: 100 } } },
  vendor: { limit: 2, period: "1s", burst: 1 },
};

test("fifty parallel top-ups, each sent twice, add their sum, through a new month, a new plan and kill -9", async () => {
  const runtime = await Runtime.start(await weir({ POLICIES, SETTINGS: { timeout: "30s" } }));
  onTestFinished(() => runtime.stop());
  const payments = Array.from({ length: 50 }, (_, index) => ({
    ...QUOTA,
    permits: 1000 + index,
    id: `pay-${index}`,
  }));
  const sum = payments.reduce((total, { permits }) => total + permits, 0);
  const pay = async (all) =>
    (await Promise.all(all.map((one) => runtime.call("top-up", one)))).filter(({ added }) => added);
  expect(await pay([...payments, ...payments])).toHaveLength(50);

  await runtime.call("set-plan", { key: "org", plan: "pro" });
  expect(await runtime.call("check", { ...QUOTA, cost: 107 })).toMatchObject({
    used: 107,
    remaining: sum - 7,
  });
  // This anchor starts a new billing month a moment from now.
  await runtime.call("set-plan", { key: "org", anchor: new Date(Date.now() + 2000) });
  await runtime.restart();
  expect(await pay(payments)).toEqual([]);
  await expect
    .poll(() => runtime.call("peek", QUOTA), { timeout: 20_000 })
    .toMatchObject({ used: 0, remaining: sum + 93 });
  expect((await runtime.call("list-overrides")).keys).toMatchObject([
    { key: "org", topUps: [{ permits: sum - 7 }] },
  ]);
});

test("only an admin may pause a configured policy, and real objects move those who wait", async () => {
  const runtime = await Runtime.start(await weir({ POLICIES, SETTINGS: { timeout: "30s" } }));
  onTestFinished(() => runtime.stop());
  const handle = createClient({ url: runtime.url, token: "local-api-token" }).limiter("vendor");
  await expect(handle.pause("1s")).rejects.toMatchObject({ status: 403 });

  const vendor = { policy: "vendor", key: "vendor" };
  await runtime.call("charge", { ...vendor, cost: 20 });
  const first = await runtime.call("check", { ...vendor, maxWaitMs: 60_000 });
  await runtime.call("pause", { ...vendor, duration: "10m" });
  await runtime.restart();
  const moved = await runtime.call("peek", { ...vendor, id: first.id });
  expect([moved.paused, moved.replayed, moved.waitMs > 500_000]).toEqual([true, true, true]);
});
