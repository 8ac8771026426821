import { describe, expect, test } from "vitest";
import { createNetwork, times } from "./network.ts";

const VENDOR = { policy: "vendor", key: "vendor" };
const LEG_MS = 100;
const RATES = {
  "token-bucket": { limit: 2, period: "1s", burst: 1 },
  "sliding-window": { limit: 1, period: "500ms" },
  "fixed-window": { limit: 1, period: "500ms" },
  smooth: { limit: 2, period: "1s", maxBurst: 0 },
};
const networkWith = (algorithm = "token-bucket", more = {}) =>
  createNetwork(
    { policies: { vendor: { algorithm, ...RATES[algorithm] }, site: "5/second" }, ...more },
    LEG_MS,
  );

describe.each(Object.keys(RATES))("under a %s", (algorithm) => {
  const WAITS = {
    "a handle": (worker) => worker.client.limiter("vendor").acquire(),
    "the operation": (worker) => worker.acquire(VENDOR),
  };
  // At 550 ms the pause arrives after the second waiter's time has come, and before that waiter has asked.
  test.each(Object.keys(WAITS).flatMap((name) => [250, 550].map((atMs) => [name, atMs])))(
    "eight waiters of %s keep out of a pause at %d ms, and follow in order and at the rate",
    async (name, atMs) => {
      const { worker, play, wait, nowMs } = networkWith(algorithm);
      const wentAtMs = await play(async () => {
        const waiters = times(8, (index) =>
          wait(index)
            .then(() => WAITS[name](worker()))
            .then(nowMs),
        );
        const newcomer = wait(2000)
          .then(() => WAITS[name](worker()))
          .then(nowMs);
        await wait(atMs);
        await worker().client.limiter("vendor").pause("5s");
        return [...(await waiters), await newcomer];
      });
      const [pausedAtMs, resumedAtMs] = [atMs + 2 * LEG_MS, atMs + LEG_MS + 5000];
      const later = wentAtMs.filter((ms) => ms > pausedAtMs);
      expect(later.length).toBeGreaterThanOrEqual(8);
      expect(later[0]).toBeGreaterThanOrEqual(resumedAtMs);
      expect(later[0]).toBeLessThan(resumedAtMs + 1000);
      const gapsMs = later.slice(1, -1).map((ms, index) => ms - later[index]);
      expect(gapsMs.filter((ms) => ms < 499 || ms > 501)).toEqual([]);
      expect(later.at(-1)).toBeGreaterThan(later.at(-2));
    },
  );
});

test("it refuses what cannot wait, only grows, and is lifted by unblock", () => {
  const { worker, play } = networkWith();
  const weir = worker();
  return play(async () => {
    const { endsAtMs } = await weir.pause({ ...VENDOR, duration: "5s" });
    expect(await weir.pause({ ...VENDOR, duration: "1s" })).toEqual({ endsAtMs });
    expect(await weir.check(VENDOR)).toMatchObject({
      reason: "limited",
      paused: true,
      retryAfterMs: 4600,
      remaining: 0,
    });
    expect((await weir.inspect({ key: "vendor" })).pauses).toEqual([{ policy: "vendor", endsAtMs }]);
    await weir.unblock({ key: "vendor" });
    expect((await weir.check(VENDOR)).allowed).toBe(true);
  });
});

test.each(["client", "operation"])(
  "a waiter of the %s that a pause takes past its maxWaitMs is refused, and gives back",
  (kind) => {
    const { worker, play, wait } = networkWith();
    const weir = worker();
    return play(async () => {
      await weir.check(VENDOR);
      const waiter = (kind === "client" ? weir.client : weir).acquire({ ...VENDOR, maxWaitMs: 2000 });
      await wait(50);
      await worker().pause({ ...VENDOR, duration: "1m" });
      expect(await waiter).toMatchObject({ allowed: false, reason: "limited", paused: true });
      expect((await weir.peek(VENDOR)).used).toBe(0);
    });
  },
);

test("a proxied request that a pause holds is counted by its other limits when it goes ahead", async () => {
  const rules = [{ policy: "site" }, { policy: "vendor", key: "global", maxWait: "30s" }];
  const { worker, play, wait } = networkWith("token-bucket", { rules });
  const weir = worker();
  await play(async () => {
    await weir.check({ ...VENDOR, key: "global" });
    const visit = weir.visit("192.0.2.1");
    await wait(250);
    await worker().pause({ ...VENDOR, key: "global", duration: "5s" });
    await wait(3000);
    expect((await weir.peek({ policy: "site", key: "ip:192.0.2.1" })).used).toBe(1);
    const { refusedBy, atMs } = await visit;
    expect([refusedBy, atMs > 5550]).toEqual([undefined, true]);
  });
});
