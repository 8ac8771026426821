import { expect, test } from "vitest";
import { Waiters } from "../../src/limiter/waiters.ts";
import { Timers } from "../../src/testing/timers.ts";

test("a waiter has a timer until it has woken, even if its time runs out while the wake is on its way", async () => {
  const timers = new Timers(0);
  let deliverWake = () => {};
  const promise = new Promise<void>((resolve) => {
    deliverWake = resolve;
  });
  const waiters = new Waiters({
    after: (durationMs, action) => timers.set(durationMs, action),
    handoff: () => ({ promise, resolve() {} }),
  });
  const waiting = waiters.wait(750);
  waiters.wakeAll();
  timers.fireNext();
  expect(timers.nextAtMs).toBeLessThan(Infinity);
  deliverWake();
  await waiting;
  expect(timers.nextAtMs).toBe(Infinity);
});
