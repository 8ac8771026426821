import { describe, expect, test } from "vitest";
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

/** Fails the first calls of one operation before they reach the object. */
function failing(failedOp, count) {
  let left = count;
  return (send, [{ op }]) => (op === failedOp && left-- > 0 ? Promise.reject(new Error("down")) : send());
}

describe("a release that fails", () => {
  const LONG = { streams: { ...policies.streams, limit: 1, maxHold: "1h" } };

  test.each([1, 5])("%i times is tried again by withSlot", (failures) => {
    const { worker, play, wait } = networkWith(LONG);
    const weir = worker({ intercept: failing("endSlot", failures) });
    return play(async () => {
      await weir.client.withSlot(STREAM, () => {});
      if (failures > 1) await wait(25_000);
      expect((await weir.peek(STREAM)).used).toBe(0);
    });
  });

  test("is not tried again later under the caller's own id, which other work may hold by then", () => {
    const { worker, play, wait } = networkWith(LONG);
    const weir = worker({ intercept: failing("endSlot", 4) });
    const named = { ...STREAM, id: "nightly" };
    return play(async () => {
      await weir.client.withSlot(named, () => {});
      await weir.check(named);
      await wait(30_000);
      expect((await weir.peek(STREAM)).used).toBe(1);
    });
  });

  test("is tried again when another key has refused the request", () => {
    const { worker, play, wait } = networkWith(LONG);
    const weir = worker({ intercept: failing("handIn", 1) });
    return play(async () => {
      const { allowed } = await weir.checkAll({ checks: [STREAM, { policy: "api", key: "other", cost: 3 }] });
      await wait(1000);
      expect([allowed, (await weir.peek(STREAM)).used]).toEqual([false, 0]);
    });
  });
});

describe.each([
  ["the API's acquire", (weir) => weir],
  ["the client's acquire", (weir) => weir.client],
])("waiting for a slot with %s", (_name, through) => {
  function setUp(limit = 1) {
    const network = createNetwork(
      { policies: { streams: { ...policies.streams, limit, maxHold: "1h" } } },
      5,
    );
    const served = [];
    async function job(weir, name, { workMs = 200, maxWaitMs = 30_000, signal = undefined } = {}) {
      const { allowed, id } = await through(weir).acquire({ ...STREAM, maxWaitMs }, signal);
      if (!allowed) return false;
      served.push(name);
      await network.wait(workMs);
      return (await weir.release({ ...STREAM, id })).released;
    }
    return { ...network, served, job };
  }

  test("fifty are served in the order of their coming, for a few calls each", async () => {
    const { worker, play, wait, calls, served, job } = setUp();
    const weir = worker();
    await play(() => times(50, (index) => wait(30 * index).then(() => job(weir, index))));
    expect(served).toEqual(Array.from({ length: 50 }, (_, index) => index));
    expect(calls.length).toBeLessThan(50 * 10);
  });

  test("one who has waited for maxWait is refused, and one who leaves holds nobody up", async () => {
    const { worker, play, wait, nowMs, served, job } = setUp();
    const [weir, visitor] = [worker(), new AbortController()];
    await play(async () => {
      const first = job(weir, "first", { workMs: 5000 });
      await wait(100);
      const leaver = job(weir, "leaver", { signal: visitor.signal }).catch(() => {});
      const patient = job(weir, "patient");
      expect(await job(weir, "hasty", { maxWaitMs: 2000 })).toBe(false);
      expect(Math.round(nowMs() / 100)).toBe(21);
      visitor.abort();
      await Promise.all([first, leaver, patient]);
    });
    expect(served).toEqual(["first", "patient"]);
  });

  test("slots that come free together are taken together", async () => {
    const { worker, play, nowMs, served, job } = setUp(40);
    const weir = worker();
    await play(async () => {
      await times(120, (index) => job(weir, index, { workMs: 2000 }));
      expect([served.length, nowMs() < 9000]).toEqual([120, true]);
    });
  });
});

test("a line in a busy isolate does not starve a waiter in another", async () => {
  const { worker, play, wait } = createNetwork(
    { policies: { streams: { ...policies.streams, limit: 1 } } },
    5,
  );
  const [busy, quiet] = [worker(), worker()];
  async function job(weir, maxWaitMs) {
    const { allowed, id } = await weir.acquire({ ...STREAM, maxWaitMs });
    if (allowed) await wait(200).then(() => weir.release({ ...STREAM, id }));
    return allowed;
  }
  const served = await play(() =>
    Promise.all([
      times(200, () => job(busy, 120_000)),
      times(5, (index) => wait(1000 + 6123 * index).then(() => job(quiet, 6000))),
    ]),
  );
  expect(served.flat()).toEqual(Array(205).fill(true));
});

test("twenty short jobs under withSlot all have their turn within five seconds", async () => {
  const { worker, play, wait } = createNetwork(
    { policies: { streams: { ...policies.streams, limit: 1 } } },
    5,
  );
  const { client } = worker();
  const request = { ...STREAM, maxWaitMs: 5000 };
  const done = await play(() =>
    times(20, (index) => client.withSlot(request, () => wait(50).then(() => index))),
  );
  expect(done).toHaveLength(20);
});
