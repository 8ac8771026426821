import { expect, test } from "vitest";
import { createNetwork, times } from "./network.ts";

const STREAM = { policy: "streams", key: "k" };
const policies = { streams: { algorithm: "concurrency", limit: 3, maxHold: "9s" }, api: "2/hour" };
const networkWith = (more = {}) => createNetwork({ policies: { ...policies, ...more } }, 100);

test("a slot is named, repeats under its id, and is free for any isolate as soon as it is released", () => {
  const { worker, play } = networkWith();
  const [one, other] = [worker(), worker()];
  return play(async () => {
    const [{ id }] = await times(3, () => one.check(STREAM));
    expect(await one.check({ ...STREAM, id })).toMatchObject({ allowed: true, replayed: true, id, used: 3 });
    const refusal = await other.check({ ...STREAM, maxWaitMs: 60_000 });
    expect(refusal).toMatchObject({ reason: "limited", retryAfterMs: 1000, resetMs: 1000, periodMs: 9000 });
    expect(await one.release({ ...STREAM, id })).toEqual({ released: true, remaining: 1 });
    expect(await one.release({ ...STREAM, id })).toEqual({ released: false, remaining: 1 });
    expect(await other.check({ ...STREAM, maxWaitMs: 60_000 })).toMatchObject({ allowed: true, waitMs: 0 });
  });
});

test("a slot runs out unless it is renewed, and its id then frees or holds nobody else's", () => {
  const { worker, play, wait } = networkWith({ streams: { ...policies.streams, limit: 1 } });
  const weir = worker();
  const slot = { ...STREAM, id: "first" };
  return play(async () => {
    await weir.check(slot);
    await wait(8000);
    expect((await weir.renew(slot)).renewed).toBe(true);
    await wait(8000);
    expect((await weir.check(STREAM)).allowed).toBe(false);
    await wait(1000);
    expect((await weir.check(STREAM)).allowed).toBe(true);
    const late = [await weir.renew(slot), await weir.release(slot), await weir.check(slot)];
    expect(late).toMatchObject([{ renewed: false }, { released: false, remaining: 0 }, { allowed: false }]);
  });
});

test.each(["k", "another key"])("slots and a rate on %s are all or nothing", (key) => {
  const { worker, play } = networkWith();
  const weir = worker();
  return play(async () => {
    const both = () => weir.checkAll({ checks: [STREAM, { policy: "api", key }] });
    expect([await both(), await both(), await both()].map(({ allowed }) => allowed)).toEqual([
      true,
      true,
      false,
    ]);
    expect((await weir.peek(STREAM)).used).toBe(2);
  });
});

test("withSlot keeps its slot through work that is longer than maxHold, and through its failure", async () => {
  const { worker, play, wait } = networkWith();
  let [open, most] = [0, 0];
  async function work(signal) {
    most = Math.max(most, ++open);
    await wait(30_000);
    open--;
    throw new Error(signal.aborted ? "lost" : "failed");
  }
  const outcomes = await play(() =>
    times(9, () =>
      worker()
        .client.withSlot({ ...STREAM, maxWaitMs: 45_000 }, work)
        .catch((error) => error.status ?? error.message),
    ),
  );
  expect([most, outcomes.toSorted()]).toEqual([3, [...Array(3).fill(429), ...Array(6).fill("failed")]]);
});

test("withSlot aborts its signal when it cannot renew in time", async () => {
  const { worker, play, wait, nowMs } = networkWith();
  const isRenewing = (commands) => commands[0].op === "renewSlot";
  const { client } = worker({
    intercept: (send, commands) => (isRenewing(commands) ? Promise.reject(new Error("down")) : send()),
  });
  let abortedAtMs = 0;
  await play(() =>
    client.withSlot(STREAM, (signal) => {
      signal.onabort = () => (abortedAtMs = nowMs());
      return wait(20_000);
    }),
  );
  expect(abortedAtMs).toBe(9000);
});

test("a slot whose answer is lost is released, and so is one that the Worker granted by itself", () => {
  const { worker, play, wait } = networkWith({ streams: { ...policies.streams, limit: 1, maxHold: "1h" } });
  const loseChecks = (send, [{ op }]) =>
    op.startsWith("check") ? send().then(() => Promise.reject(new Error("lost"))) : send();
  const weir = worker({ intercept: loseChecks });
  return play(async () => {
    const { id, ...decision } = await weir.check(STREAM);
    expect([decision, await weir.check(STREAM)]).toMatchObject([
      { allowed: true, degraded: true },
      { allowed: false },
    ]);
    await wait(1000);
    expect((await worker().peek(STREAM)).used).toBe(0);
    expect((await weir.release({ ...STREAM, id })).released).toBe(true);
    expect((await weir.check(STREAM)).allowed).toBe(true);
  });
});

test("a rate has no slots, and slots take no charge", () => {
  const { worker, play } = networkWith();
  const { client } = worker();
  return play(async () => {
    await expect(client.release({ policy: "api", key: "k", id: 1 })).rejects.toThrow(/use settle/);
    await expect(client.withSlot({ policy: "api", key: "k" }, () => 1)).rejects.toThrow(/has no slots/);
    await expect(client.charge({ ...STREAM, cost: 1 })).rejects.toThrow(/limits concurrency/);
    await expect(client.setRate({ ...STREAM, rate: "5/month" })).rejects.toThrow(/cannot change between/);
    const { rate } = await client.setRate({ ...STREAM, rate: { limit: 5 } });
    expect((await client.setRate({ ...STREAM, rate })).rate).toMatchObject({ limit: 5, maxHold: "9s" });
  });
});
