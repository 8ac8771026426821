import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { createLimiter } from "../../src/index.ts";
import { useControlledClock } from "../support/clock.ts";
import { crash, NO_STORAGE, newKey, storageOf } from "../support/objects.ts";

useControlledClock();
const weir = createLimiter(env.KEYS, { timeout: "30s" });
const VISITORS = { name: "p", limit: 600, period: "1m", burst: 300, overdraft: 50 };

/** Takes permits in checks of 10, and returns the key's storage, with what is used before and after a crash. */
async function spend(policy, permits, key = newKey()) {
  const used = async () => (await weir.peek({ policy, key })).used;
  for (let spent = 0; spent < permits; spent += 10) {
    await weir.check({ policy, key, cost: 10 });
    await used();
  }
  const [storage, before] = [await storageOf(key), await used()];
  await crash(key);
  return { storage, before, after: await used() };
}

test("what is back within ten seconds leaves no row and no alarm, and is all that a crash forgets", async () => {
  expect(await spend(VISITORS, 100)).toEqual({ storage: NO_STORAGE, before: 100, after: 0 });
});

test("one permit more is stored with all the rest", async () => {
  const { storage, before, after } = await spend({ ...VISITORS, limit: 599 }, 100);
  expect([before, after]).toEqual([100, 100]);
  expect(storage.alarmAtMs).toBeGreaterThan(0);
});

test("a window of ten seconds is not stored either", async () => {
  const policy = { name: "p", algorithm: "sliding-window", limit: 600, period: "10s", overdraft: 50 };
  expect((await spend(policy, 30)).storage).toEqual(NO_STORAGE);
});

test.each([
  ["a policy with no overdraft", { ...VISITORS, overdraft: undefined }],
  ["a longer window", { ...VISITORS, algorithm: "sliding-window", period: "11s", burst: undefined }],
])("%s is stored at once", async (_name, policy) => {
  expect(await spend(policy, 20)).toMatchObject({ before: 20, after: 20 });
});

test("so is a key whose stored rate may end", async () => {
  const key = newKey();
  await weir.setRate({ policy: VISITORS, key, rate: { limit: 6000 }, duration: "1s" });
  expect(await spend(VISITORS, 30, key)).toMatchObject({ before: 30, after: 30 });
});
