import { expect, onTestFinished, test } from "vitest";
import { bundleRelease } from "../../harness/release.ts";
import { Runtime, weir } from "../../harness/runtime.ts";

test("a rollback, and the deploy after it, erase nothing that was used or paid for", async () => {
  const quota = { algorithm: "fixed-window", limit: 10, period: "month", plans: { pro: { limit: 100 } } };
  const current = await weir({
    POLICIES: { quota: { ...quota, onError: "deny" } },
    SETTINGS: { timeout: "30s" },
  });
  const released = { ...current, script: await bundleRelease() };
  const runtime = await Runtime.start(current);
  onTestFinished(() => runtime.stop());
  const bucket = { policy: "quota", key: "k" };
  const topUp = { ...bucket, permits: 50, id: "order" };
  const charge = { ...bucket, cost: 120, id: "job" };

  await runtime.call("set-plan", { key: "k", plan: "pro", anchor: new Date().toISOString() });
  await runtime.call("top-up", topUp);
  await runtime.call("charge", charge);
  for (const [round, release] of [released, current].entries()) {
    await runtime.restart([release]);
    expect(await runtime.call("top-up", topUp)).toMatchObject({ added: false });
    expect(await runtime.call("charge", charge)).toMatchObject({ replayed: true });
    const decision = await runtime.call("check", bucket);
    expect(decision).toMatchObject({ allowed: true, limit: 100, used: 121 + round, remaining: 29 - round });
  }
});
