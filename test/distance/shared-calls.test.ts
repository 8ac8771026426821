import { expect, test } from "vitest";
import { plainHost } from "../../src/limiter/host.ts";
import { createNetwork, times } from "./network.ts";

const policies = { api: { limit: 100, period: "1h", onError: "allow" } };
const CHECK = { policy: "api", key: "k" };
const never = () => new Promise(() => {});
const sizesOf = (calls) => calls.map(({ commands, atMs }) => [atMs, commands.length]);

test("a flood on a healthy object 300 ms away gets exactly the limit, and a block gets through it", () => {
  const { worker, play, nowMs } = createNetwork({ policies }, 150);
  const weir = worker();
  return play(async () => {
    const flood = times(4000, () => weir.check(CHECK));
    const block = weir.block({ key: "k", duration: "1h" });
    const decisions = await flood;
    expect(decisions.filter(({ allowed }) => allowed).length).toBeLessThanOrEqual(100);
    expect(decisions.filter(({ degraded }) => degraded)).toEqual([]);
    expect(nowMs()).toBe(350);
    expect((await block).blocks).toHaveLength(1);
    // One round trip makes the block, and the other files it in the directory.
    expect(nowMs()).toBe(600);
  });
});

test("a full batch leaves at once, and any other within 50 ms", async () => {
  const { worker, play, calls } = createNetwork({ policies }, 150);
  const weir = worker();
  const decisions = await play(() => times(203, () => weir.check(CHECK)));
  expect(decisions.filter(({ allowed }) => allowed)).toHaveLength(100);
  expect(sizesOf(calls)).toEqual([
    [0, 1],
    [0, 1],
    [0, 1],
    [0, 128],
    [50, 72],
  ]);
});

test("on a crowded key, a call joins those in flight only after a gap", async () => {
  const { worker, play, wait, calls } = createNetwork({ policies }, 0);
  const delaysMs = [40, 5, 40];
  const weir = worker({ intercept: (send) => wait(delaysMs.shift() ?? 0).then(send) });
  const checkAt = (atMs) => wait(atMs).then(() => weir.check(CHECK));
  await play(() => Promise.all([0, 0, 0, 1, 10, 20].map(checkAt)));
  expect(sizesOf(calls).slice(3)).toEqual([[20, 3]]);
});

test("time spent gathering is not taken from the deadline", async () => {
  const { worker, play } = createNetwork({ policies, settings: { timeout: "301ms" } }, 150);
  const weir = worker();
  expect((await play(() => times(10, () => weir.check(CHECK)))).filter(({ degraded }) => degraded)).toEqual(
    [],
  );
});

test("a call that fails affects only its own checks", async () => {
  const { worker, play, calls } = createNetwork({ policies });
  const weir = worker({
    intercept: (send) => (calls.length === 2 ? Promise.reject(new Error("broken")) : send()),
  });
  const decisions = await play(() => times(5, () => weir.check(CHECK)));
  expect(decisions.map(({ degraded }) => Boolean(degraded))).toEqual([false, true, false, false, false]);
});

test("calls that never end are given up at their deadline, and do not wedge the key", () => {
  const { worker, play, nowMs } = createNetwork({ policies });
  const weir = worker({ intercept: (send) => (nowMs() < 100 ? never() : send()) });
  return play(async () => {
    expect((await times(10, () => weir.check(CHECK))).every(({ degraded }) => degraded)).toBe(true);
    expect(nowMs()).toBe(2050);
    expect(await weir.check(CHECK)).not.toHaveProperty("degraded");
  });
});

test("beyond 4,096 unanswered checks, one is refused as overloaded whatever onError says", async () => {
  const { worker, play } = createNetwork({ policies }, 150);
  const weir = worker();
  const decisions = await play(() => times(5000, () => weir.check(CHECK)));
  expect(decisions.filter(({ allowed }) => allowed)).toHaveLength(100);
  expect(decisions.slice(0, 4096).some(({ degraded }) => degraded)).toBe(false);
  expect(decisions.at(-1)).toMatchObject({ reason: "overloaded" });
});

test("a request that waits for another has a timer until it wakes, or the runtime would kill it as hung", async () => {
  const { worker, play, time, wait } = createNetwork({ policies });
  let [timers, waiting, fewestSpare] = [0, 0, Infinity];
  const plain = plainHost(time, Math.random);
  const host = {
    ...plain,
    after(durationMs, action) {
      let isPending = true;
      const end = () => {
        if (isPending) timers--;
        isPending = false;
      };
      timers++;
      const cancel = plain.after(durationMs, () => [end(), action()]);
      return () => [end(), cancel()];
    },
    // As in workerd, a request wakes a little after another has settled its promise.
    handoff() {
      const handoff = plain.handoff();
      const wake = async () => {
        await wait(1);
        fewestSpare = Math.min(fewestSpare, timers - waiting);
      };
      return { ...handoff, promise: handoff.promise.finally(wake) };
    },
  };
  const weir = worker({ host, intercept: never });
  await play(async () => {
    // These cost nothing, so no timer is set to pay for them later.
    const free = { ...CHECK, cost: 0 };
    await times(3, () => void weir.check(free));
    waiting = 5;
    await times(5, () => weir.check(free).then(() => waiting--));
  });
  expect(fewestSpare).toBe(0);
});
