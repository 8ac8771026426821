import { beforeAll, expect, onTestFinished, test } from "vitest";
import { checkOut, RELEASED_COMMIT } from "../../harness/release.ts";
import { Runtime, weir } from "../../harness/runtime.ts";

/* The first release knows no plans, calendars, slots or top-ups. It must fail on them, and never guess. */

const MONTHLY = { algorithm: "fixed-window", limit: 10, period: "month", onError: "deny" };
const OLD_POLICIES = { quota: MONTHLY };
const POLICIES = {
  quota: { ...MONTHLY, plans: { small: { limit: 1 } } },
  daily: { ...MONTHLY, period: "1d", timeZone: "Asia/Shanghai" },
  streams: { algorithm: "concurrency", limit: 1, onError: "deny" },
};
const QUOTA = { policy: "quota", key: "k" };

let releasedScript: string;
beforeAll(async () => {
  const checkout = await checkOut(RELEASED_COMMIT);
  releasedScript = await checkout.bundle("src/index.ts").finally(checkout.remove);
});

const SETTINGS = { timeout: "30s" };
const todays = (options) => weir({ POLICIES, SETTINGS }, options);
const released = async (options) => ({
  ...(await weir({ POLICIES: OLD_POLICIES, SETTINGS }, options)),
  script: releasedScript,
});

async function start(...workers) {
  const runtime = await Runtime.start(...(await Promise.all(workers)));
  onTestFinished(() => runtime.stop());
  return runtime;
}

test("an old object fails each new kind of check, and still decides the old kinds", async () => {
  const runtime = await start(todays({ name: "new", objectsOf: "old" }), released({ name: "old" }));
  const news = [{ plan: "small" }, { anchor: "2026-01-15" }, { policy: "daily" }, { policy: "streams" }];
  const decisions = await Promise.all(
    [...news, {}].map((more) => runtime.call("check", { ...QUOTA, ...more })),
  );
  expect(decisions).toMatchObject([
    ...news.map(() => ({ allowed: false, reason: "unavailable", degraded: true })),
    { allowed: true, used: 1, remaining: 9 },
  ]);
  const rate = { limit: 5, period: "1d", timeZone: "UTC" };
  for (const [operation, body] of [
    ["top-up", { ...QUOTA, permits: 1 }],
    ["set-plan", { key: "k", plan: "small" }],
    ["set-rate", { ...QUOTA, rate }],
  ])
    await expect(runtime.call(operation, body)).rejects.toThrow(/503.*older release/);
  expect(await runtime.call("set-rate", { ...QUOTA, rate: "5/month" })).toMatchObject({ applied: true });
});

test("an old Worker spends a new object's top-ups, and a rollback erases none", async () => {
  const runtime = await start(released({ name: "old", objectsOf: "new" }), todays({ name: "new" }));
  await runtime.call("top-up", { ...QUOTA, permits: 5 }, runtime.urlOf("new"));
  expect(await runtime.call("check", { ...QUOTA, cost: 12 })).toMatchObject({ allowed: true, remaining: 3 });
  await runtime.call("check", { ...QUOTA, key: "plain" });

  await runtime.restart([await released({ name: "new" })]);
  expect(await runtime.call("check", QUOTA)).toMatchObject({ allowed: false, degraded: true });
  expect(await runtime.call("check", { ...QUOTA, key: "plain" })).toMatchObject({
    allowed: true,
    remaining: 8,
  });
  await runtime.restart([await todays({ name: "new" })]);
  expect(await runtime.call("peek", QUOTA)).toMatchObject({ used: 12, remaining: 3 });
});
