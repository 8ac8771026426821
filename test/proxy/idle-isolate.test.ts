import { expect, test } from "vitest";
import { newSite, statusesOf } from "../monitor/support.ts";
import { useControlledClock } from "../support/clock.ts";

const clock = useControlledClock();

/** An isolate last heard news at 0 s. Another makes a change at 4 s, and it is now 12 s. */
async function idleAfter(operation, body, options = {}) {
  const site = newSite(options);
  const idle = site.front();
  await idle.call("get-config");
  clock.set(4000);
  await site.front().call(operation, body);
  clock.set(12_000);
  return idle;
}

test("of 100 requests at once from a banned address, one goes ahead of the news", async () => {
  const idle = await idleAfter("ban", { address: "192.0.2.7", duration: "1h" });
  expect(await statusesOf(idle, 100)).toEqual({ 200: 1, 403: 99 });
});

test("of 100 requests at once, one goes ahead of the news of the brake", async () => {
  const idle = await idleAfter("brake", { rate: "5/hour" });
  expect(await statusesOf(idle, 100)).toEqual({ 200: 6, 503: 94 });
});

test("no block begins under a limit that has since been raised", async () => {
  const policies = { site: { limit: 1, period: "1h", blockFor: "1h" } };
  const site = newSite({ policies, rules: { policy: "site" } });
  const idle = site.front();
  expect(await idle.status()).toBe(200);
  await site.front().call("set-policy", { policy: "site", change: { limit: 9 } });
  clock.set(12_000);
  expect(await idle.status()).toBe(200);
});
