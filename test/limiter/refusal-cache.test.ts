import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { createLimiter } from "../../src/index.ts";
import { useControlledClock } from "../support/clock.ts";
import { newKey, watchedNamespace } from "../support/objects.ts";

const clock = useControlledClock();
const options = {
  timeout: "30s",
  policies: {
    slow: { limit: 3, period: "3h" },
    fast: { limit: 3, period: "900ms" },
    other: { limit: 9, period: "1h" },
  },
};
const anotherWorker = createLimiter(env.KEYS, options);

/** A Worker that has just been refused 2 permits, with 1 left. */
async function refused(policy, intercept) {
  const namespace = watchedNamespace(intercept);
  const weir = createLimiter(namespace, options);
  const check = { policy, key: newKey(), cost: 2 };
  await weir.check(check);
  expect(await weir.check(check)).toMatchObject({ reason: "limited" });
  namespace.calls.length = 0;
  return { weir, check, calls: namespace.calls };
}

test("repeats a refusal, with a true `retryAfterMs`, until that has passed", async () => {
  const { weir, check, calls } = await refused("fast");
  clock.set(299);
  expect(await weir.check(check)).toEqual(await anotherWorker.peek(check));
  expect(calls).toHaveLength(0);
  clock.set(300);
  expect(await weir.check(check)).toMatchObject({ allowed: true });
});

test("shows another Worker's change within a second", async () => {
  const { weir, check } = await refused("slow");
  await anotherWorker.reset({ key: check.key });
  clock.set(999);
  expect(await weir.check(check)).toMatchObject({ allowed: false });
  clock.set(1000);
  expect(await weir.check(check)).toMatchObject({ allowed: true });
});

test.each([
  ["another cost", { cost: 3 }],
  ["another policy", { policy: "other" }],
  ["another client", { client: "a" }],
  ["an id", { id: "a" }],
  ["another wait", { maxWaitMs: 1 }],
])("does not answer a check with %s", async (_name, difference) => {
  const { weir, check, calls } = await refused("slow");
  await weir.check({ ...check, ...difference });
  expect(calls).toHaveLength(1);
});

test("does not answer for an inline policy whose rate has changed", async () => {
  const { weir, check } = await refused({ name: "inline", limit: 3, period: "1h" });
  expect(await weir.check({ ...check, policy: { ...check.policy, limit: 4 } })).toMatchObject({
    allowed: true,
  });
});

test.each([
  ["a grant", (weir, { key }) => weir.check({ policy: "other", key })],
  ["a reset", (weir, { key }) => weir.reset({ key, policy: "other" })],
  ["a new rate", (weir, { key }) => weir.setRate({ policy: "other", key, rate: null })],
  ["a settlement", (weir, { key }) => weir.settle({ policy: "other", key, id: "a", cost: 0 })],
])("is dropped by %s for that key", async (_name, change) => {
  const { weir, check, calls } = await refused("slow");
  await change(weir, check);
  await weir.check(check);
  expect(calls).toHaveLength(2);
});

test("does not keep a refusal that a change overtook on its way back", async () => {
  let beforeAnswer = null;
  const { weir, check } = await refused("slow", async (send) => {
    const [answer, action] = [await send(), beforeAnswer];
    beforeAnswer = null;
    await action?.();
    return answer;
  });
  clock.set(1000);
  beforeAnswer = () => weir.reset({ key: check.key });
  expect(await weir.check(check)).toMatchObject({ allowed: false });
  expect(await weir.check(check)).toMatchObject({ allowed: true });
});
