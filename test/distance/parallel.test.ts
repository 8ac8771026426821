import { expect, test } from "vitest";
import { plainHost } from "../../src/limiter/host.ts";
import { createNetwork, times } from "./network.ts";

const LEG_MS = 50;
const policies = {
  many: { limit: 9, period: "1h" },
  one: { limit: 1, period: "1h" },
  user: { limit: 5, period: "1h", blockFor: "1h" },
  strict: { limit: 9, period: "1h", onError: "deny" },
  trial: { limit: 1, period: "1h", shadow: true },
};
const [a, b, c] = ["a", "b", "c"].map((key) => ({ policy: "many", key }));
const [one, user, strict, trial] = ["one", "user", "strict", "trial"].map((key) => ({ policy: key, key }));
const inParallel = (...checks) => ({ checks, parallel: true });
const described = (calls) => calls.map(({ key, commands: [{ op, peek }] }) => `${peek ? "peek" : op} ${key}`);

function story(name, tell) {
  test(name, () => {
    const network = createNetwork({ policies }, LEG_MS);
    return network.play(() => tell(network.worker(), network));
  });
}

story("three keys take one round trip in parallel, and three in turn", async (weir, { nowMs, calls }) => {
  const { decisions } = await weir.client.checkAll(inParallel(a, b, c, a));
  expect(decisions.map(({ key, remaining }) => key + remaining)).toEqual(["a7", "b8", "c8", "a7"]);
  expect([nowMs(), described(calls)]).toEqual([2 * LEG_MS, ["check a", "check b", "check c"]]);
  await weir.client.checkAll({ checks: [a, b, c] });
  expect(nowMs()).toBe(8 * LEG_MS);
});

story("a refusal gives back what the keys before and after it granted", async (weir) => {
  await weir.check(one);
  expect(await weir.checkAll(inParallel(a, one, b))).toMatchObject({
    allowed: false,
    decisions: [{ allowed: true, remaining: 9 }, { reason: "limited" }, { allowed: true, remaining: 9 }],
  });
  for (const { key } of [a, b]) expect((await weir.inspect({ key })).buckets).toEqual([]);
});

story("a shadow policy's refusal gives nothing back", async (weir) => {
  await weir.check(trial);
  expect(await weir.checkAll(inParallel(a, trial))).toMatchObject({
    allowed: true,
    decisions: [{ remaining: 8 }, { wouldRefuse: true }],
  });
});

story("an error gives back a grant that arrives after it", async (weir, { worker, wait }) => {
  await weir.check({ ...a, id: "job" });
  const slow = worker({ intercept: (send, _commands, key) => (key === "b" ? wait(500).then(send) : send()) });
  await expect(slow.checkAll(inParallel({ ...a, id: "job", cost: 2 }, b))).rejects.toMatchObject({
    status: 409,
  });
  await wait(1000);
  expect((await weir.peek(b)).remaining).toBe(9);
});

story("an object that fails is left to onError, and the others follow that", async (weir, { worker }) => {
  const cutOff = worker({
    intercept: (send, _commands, key) => (key === "a" ? send() : Promise.reject(new Error("down"))),
  });
  expect(await cutOff.checkAll(inParallel(a, strict))).toMatchObject({
    allowed: false,
    decisions: [{ remaining: 9 }, { reason: "unavailable" }],
  });
  expect(await cutOff.checkAll(inParallel(a, b))).toMatchObject({ allowed: true });
  expect((await weir.peek(a)).remaining).toBe(8);
});

story("the giving back outlives a caller that disconnects", async (weir, { worker, time, nowMs, calls }) => {
  await weir.check(one);
  const kept = [];
  const host = { ...plainHost(time, () => 0), waitUntil: (work) => kept.push(work) };
  worker({ host }).checkAll(inParallel(a, one));
  // The runtime keeps alive only what was handed to it before the first answer.
  await new Promise((resolve) => time.after(1, resolve));
  await Promise.all(kept);
  expect([nowMs(), described(calls).at(-1)]).toEqual([6 * LEG_MS, "handIn a"]);
});

story("grants that come back start no block, even on the last key", async (weir, { worker }) => {
  await worker().check(one);
  await times(6, () => worker().checkAll(inParallel(one, user)));
  expect(await weir.inspect({ key: "user" })).toMatchObject({ buckets: [], blocks: [] });
});

story("grants that stand are confirmed, and then start a block", async (weir, { wait, nowMs }) => {
  await weir.checkAll(inParallel(a, { ...user, cost: 5 }));
  expect(nowMs()).toBe(2 * LEG_MS);
  await wait(2 * LEG_MS);
  await weir.check(user);
  expect(await weir.check(user)).toMatchObject({ reason: "blocked" });
});

story("a refusal that is cached spares the other keys", async (weir, { calls }) => {
  await weir.check(one);
  await weir.checkAll(inParallel(a, one));
  calls.length = 0;
  expect(await weir.checkAll(inParallel(a, one))).toMatchObject({
    decisions: [{ allowed: true, remaining: 9 }, { reason: "limited" }],
  });
  expect(described(calls)).toEqual(["peek a"]);
});

story("one key needs no confirming and may wait, and several may not", async (weir, { calls, wait }) => {
  expect(await weir.checkAll(inParallel({ ...user, maxWaitMs: 10 }, user))).toMatchObject({ allowed: true });
  await wait(1000);
  expect(described(calls)).toEqual(["check user"]);
  await expect(weir.checkAll(inParallel({ ...a, maxWaitMs: 10 }, b))).rejects.toThrow(/maxWaitMs/);
  await expect(weir.checkAll({ checks: [a], parallel: "yes" })).rejects.toThrow(
    /^parallel: expected true or false/,
  );
});
