import { AsyncLocalStorage } from "node:async_hooks";
import { describe, expect, test } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { plainHost } from "../../src/limiter/host.ts";
import { shardOf } from "../../src/rules/shards.ts";
import { createNetwork, times } from "./network.ts";

const ALGORITHMS = ["token-bucket", "sliding-window", "fixed-window"];
const CHECK = { policy: "p", key: "k" };
const LEG_MS = 100;
const TERM_MS = 10_000;

/** The policy refills too slowly to matter, unless `fields` say otherwise. */
function networkWith(fields, more = {}) {
  const policy = { limit: 1000, period: "366d", ...fields };
  const network = createNetwork({ policies: { p: policy, plain: "1000/day" }, ...more }, LEG_MS);
  const timed = async (action) => {
    const startMs = network.nowMs();
    return { ...(await action()), waitedMs: network.nowMs() - startMs };
  };
  const inTurn = async (count, action) => {
    const results = [];
    while (results.length < count) results.push(await timed(action));
    return results;
  };
  const bucket = async () =>
    (await network.worker().inspect({ key: "k" })).buckets.find(({ policy }) => policy === "p");
  return { ...network, timed, inTurn, bucket };
}

const granted = (decisions) => decisions.filter(({ allowed }) => allowed).length;
const isUpdatingLeases = (commands) => commands.some(({ op }) => op === "updateLeases");

describe("a lease", () => {
  const LEASE = { lease: "10s" };

  test("is not taken by a lone check, or by checks that are a term apart", async () => {
    const { worker, play, wait, calls } = networkWith(LEASE);
    const weir = worker();
    await play(() => times(5, (index) => wait(index * TERM_MS).then(() => weir.check(CHECK))));
    expect(calls).toHaveLength(5);
  });

  test("answers repeated checks with no wait, says so, and what is unused goes back", () => {
    const { worker, play, wait, inTurn, bucket } = networkWith(LEASE);
    const weir = worker();
    return play(async () => {
      const decisions = await inTurn(6, () => weir.check(CHECK));
      expect(decisions.map(({ waitedMs }) => waitedMs)).toEqual([200, 200, 200, 0, 0, 0]);
      expect(decisions.map(({ remaining }) => remaining)).toEqual([999, 998, 997, 996, 995, 994]);
      expect(decisions.map(({ estimated }) => estimated)).toEqual([
        ...Array(3).fill(undefined),
        true,
        true,
        true,
      ]);
      expect(await weir.peek(CHECK)).toMatchObject({ remaining: 994, estimated: true });
      expect(await bucket()).toMatchObject({ remaining: 981, leased: 16 });
      await wait(TERM_MS);
      expect(await bucket()).toMatchObject({ remaining: 994 });
    });
  });

  test("is renewed ahead of need, so a steady stream over eight isolates stops waiting", async () => {
    const { worker, play, wait, timed, calls } = networkWith({ ...LEASE, limit: 1000, period: "1s" });
    const isolates = Array.from({ length: 8 }, () => worker());
    const decisions = await play(() =>
      times(8 * 40 * 20, (index) =>
        wait(25 * (index >> 3)).then(() => timed(() => isolates[index % 8].check(CHECK))),
      ),
    );
    expect(granted(decisions)).toBe(decisions.length);
    expect(decisions.slice(8 * 40).filter(({ waitedMs }) => waitedMs > 0)).toEqual([]);
    expect(calls.length / decisions.length).toBeLessThan(0.04);
  });

  test("comes with a page after a long pause, so that the page's parts do not wait", () => {
    const { worker, play, wait, timed } = networkWith(LEASE);
    const weir = worker();
    const load = async () => [
      await timed(() => weir.check(CHECK)),
      ...(await times(20, () => timed(() => weir.check(CHECK)))),
    ];
    return play(async () => {
      await load();
      for (const [pauseMs, waits] of [
        [5000, 0],
        [30_000, 1],
        [120_000, 21],
      ]) {
        await wait(pauseMs);
        expect((await load()).filter(({ waitedMs }) => waitedMs > 0)).toHaveLength(waits);
      }
    });
  });

  test.each(ALGORITHMS)("admits exactly the limit of a %s, once the terms have ended", (algorithm) => {
    const { worker, play, wait, inTurn } = networkWith({ ...LEASE, algorithm, limit: 300 });
    const [idle, ...flooded] = Array.from({ length: 4 }, () => worker());
    const flood = async () =>
      granted(await times(900, (at) => wait(at).then(() => flooded[at % 3].check(CHECK))));
    return play(async () => {
      const first = granted(await inTurn(5, () => idle.check(CHECK))) + (await flood());
      expect(first).toBeLessThan(300);
      await wait(TERM_MS + 1000);
      expect(first + (await flood())).toBe(300);
    });
  });

  test.each(ALGORITHMS)(
    "refuses nobody at half the rate of a %s that is shorter than the term",
    async (algorithm) => {
      const { worker, play, wait } = networkWith({ ...LEASE, algorithm, limit: 100, period: "1s" });
      const isolates = Array.from({ length: 8 }, () => worker());
      const decisions = await play(() =>
        times(1000, (at) => wait(20 * at).then(() => isolates[at % 8].check(CHECK))),
      );
      expect(granted(decisions)).toBe(1000);
    },
  );

  test.each([
    [100, "20s", 240],
    [50, "5s", 125],
  ])(
    "starts no block under %i in %s for a check every %i ms, and does for a flood",
    (limit, period, gapMs) => {
      const { worker, play, wait } = networkWith({
        ...LEASE,
        algorithm: "sliding-window",
        limit,
        period,
        blockFor: "1h",
      });
      const weir = worker();
      const stream = (gapMs) => times(600, (at) => wait(gapMs * at).then(() => weir.check(CHECK)));
      return play(async () => {
        expect((await stream(gapMs)).filter(({ reason }) => reason === "blocked")).toEqual([]);
        await wait(60_000);
        expect((await stream(5)).at(-1).reason).toBe("blocked");
      });
    },
  );

  test.each(ALGORITHMS)("leaves half of a %s unlent, however many isolates ask", (algorithm) => {
    const { worker, play, inTurn, bucket } = networkWith({ ...LEASE, algorithm, limit: 300, lease: "20s" });
    return play(async () => {
      const decisions = await times(30, () => {
        const weir = worker();
        return inTurn(5, () => weir.check(CHECK));
      });
      expect(granted(decisions.flat())).toBe(150);
      const { leased } = await bucket();
      expect(leased).toBeGreaterThan(0);
      expect(leased).toBeLessThanOrEqual(150);
    });
  });

  test("is waited for by the checks that it caused to be refused, if their answer overtakes it", async () => {
    const { worker, play, wait } = networkWith({ ...LEASE, limit: 100 });
    const bringsLease = (commands) =>
      commands.some(({ leaseUpdates }) => leaseUpdates?.[0]?.renewal?.wanted > 0);
    const weir = worker({
      intercept: (send, commands) => send().finally(() => bringsLease(commands) && wait(3 * LEG_MS)),
    });
    expect(granted(await play(() => times(101, () => weir.check(CHECK))))).toBe(100);
  });

  test("is lost with its isolate, and no more than that", () => {
    const { worker, play, wait, inTurn, bucket } = networkWith(LEASE);
    const weir = worker({
      intercept: (send, commands) => (isUpdatingLeases(commands) ? new Promise(() => {}) : send()),
    });
    return play(async () => {
      await inTurn(5, () => weir.check(CHECK));
      await wait(60_000);
      expect(await bucket()).toMatchObject({ remaining: 981 });
    });
  });

  test.each(["call", "answer"])("is handed in again when the %s is lost", (lost) => {
    const { worker, play, wait, inTurn, bucket } = networkWith(LEASE);
    let losses = 2;
    const intercept = async (send, commands) => {
      if (!isUpdatingLeases(commands) || losses-- <= 0) return send();
      if (lost === "answer") await send();
      throw new Error("lost");
    };
    const weir = worker({ intercept });
    return play(async () => {
      await inTurn(5, () => weir.check(CHECK));
      await wait(20_000);
      expect([losses, (await bucket()).remaining]).toEqual([-1, 995]);
    });
  });

  test.each([{ id: "job" }, { maxWaitMs: 1000 }, { cost: 0 }])(
    "is not used for a check with %j",
    (fields) => {
      const { worker, play, inTurn, timed } = networkWith(LEASE);
      const weir = worker();
      return play(async () => {
        await inTurn(4, () => weir.check(CHECK));
        expect(await timed(() => weir.check({ ...CHECK, ...fields }))).toMatchObject({
          allowed: true,
          waitedMs: 200,
        });
      });
    },
  );

  test("is not used for an attempt, which may be given back", async () => {
    const { worker, play, inTurn } = networkWith(LEASE, { rules: [{ policy: "p", countStatus: 401 }] });
    const weir = worker();
    const visits = await play(() => inTurn(6, () => weir.visit("192.0.2.7")));
    expect(visits.map(({ waitedMs }) => waitedMs)).toEqual(Array(6).fill(200));
  });

  test("goes back at once when the isolate's other checks need it", () => {
    const { worker, play, inTurn } = networkWith({ ...LEASE, limit: 40 });
    const weir = worker();
    const checks = [CHECK, { ...CHECK, policy: "plain" }];
    return play(async () => {
      await inTurn(4, () => weir.check(CHECK));
      expect(granted(await inTurn(40, () => weir.checkAll({ checks })))).toBe(36);
    });
  });

  test.each([false, true])("serves several keys together, all or nothing, with parallel = %s", (parallel) => {
    const { worker, play, wait, inTurn, bucket } = networkWith({ ...LEASE, limit: 100 });
    const weir = worker();
    const checks = [CHECK, { policy: "p", key: "other", cost: 4 }];
    return play(async () => {
      const answers = await inTurn(40, () => weir.checkAll({ checks, parallel }));
      expect([granted(answers), answers[4].waitedMs]).toEqual([25, 0]);
      await wait(2 * TERM_MS);
      expect((await bucket()).remaining).toBe(75);
    });
  });

  test.each([
    ["block", { key: "k", duration: "1h" }],
    ["setRate", { ...CHECK, rate: { limit: 1, period: "366d" } }],
  ])("yields to %s at once in the isolate that did it, and within a term elsewhere", (operation, request) => {
    const { worker, play, wait, inTurn } = networkWith(LEASE);
    const [near, far] = [worker(), worker()];
    return play(async () => {
      for (const weir of [near, far]) await inTurn(4, () => weir.check(CHECK));
      await near[operation](request);
      expect([(await near.check(CHECK)).allowed, (await far.check(CHECK)).allowed]).toEqual([false, true]);
      await wait(TERM_MS);
      expect((await far.check(CHECK)).allowed).toBe(false);
    });
  });

  test("is kept apart for each client", () => {
    const { worker, play, inTurn } = networkWith({ ...LEASE, limit: 20, scope: "per-client" });
    const weir = worker();
    return play(async () => {
      await inTurn(4, () => weir.check({ ...CHECK, client: "a" }));
      expect(granted(await inTurn(30, () => weir.check({ ...CHECK, client: "b" })))).toBe(20);
    });
  });
});

describe("an overdraft", () => {
  const OVERDRAFT = { limit: 100, overdraft: 30 };

  test("lets a first request go at once, with one call that counts it", () => {
    const { worker, play, wait, timed, calls, bucket } = networkWith({ ...OVERDRAFT, lease: "10s" });
    return play(async () => {
      const decision = await timed(() => worker().check(CHECK));
      expect(decision).toMatchObject({ allowed: true, waitedMs: 0, remaining: 99, estimated: true });
      await wait(60_000);
      expect(calls.map(({ atMs }) => atMs)).toEqual([750]);
      expect((await bucket()).remaining).toBe(99);
    });
  });

  describe.each([{}, { lease: "10s" }])("with %j", (more) => {
    test.each(ALGORITHMS)(
      "gives a %s that one isolate sees exactly its limit, however calls overtake",
      (algorithm) => {
        const { worker, play, wait } = networkWith({ ...OVERDRAFT, ...more, algorithm });
        const weir = worker({
          intercept: (send, commands) => wait(isUpdatingLeases(commands) ? 700 : 0).then(send),
        });
        const flood = async () =>
          granted(await times(400, (index) => wait(5 * index).then(() => weir.check(CHECK))));
        return play(async () => {
          const first = await flood();
          await wait(3_600_000);
          expect(first + (await flood())).toBe(100);
        });
      },
    );

    test("admits at most so much more for each isolate, and counts every permit", () => {
      const { worker, play, wait, bucket } = networkWith({ ...OVERDRAFT, ...more });
      const isolates = Array.from({ length: 5 }, () => worker());
      return play(async () => {
        const total = granted(await times(2000, (at) => wait(at).then(() => isolates[at % 5].check(CHECK))));
        expect(total).toBeGreaterThan(100);
        expect(total).toBeLessThanOrEqual(100 + 5 * 30);
        await wait(2 * TERM_MS);
        await worker().setRate({ ...CHECK, rate: { limit: 1000, period: "366d" } });
        expect((await bucket()).remaining).toBe(1000 - total);
      });
    });
  });

  test("is told of with one more call when a page's parts trickle in, and its lease is left to run out", async () => {
    const { worker, play, wait, calls } = networkWith({ lease: "10s", overdraft: 30 });
    const weir = worker({ intercept: (send) => wait(2 * LEG_MS).then(send) });
    const page = (parts) => times(parts, (index) => wait(index * 25).then(() => weir.check(CHECK)));
    await play(async () => {
      await page(25);
      await wait(6000);
      await page(10);
    });
    // These are the call that brings a lease, and the one that hands it in.
    expect(calls.map(({ commands }) => commands[0].leaseUpdates[0].renewal?.wanted > 0)).toEqual([
      true,
      false,
    ]);
  });

  test("is told of within a second, even behind a call that is slow", async () => {
    const { worker, play, wait, calls } = networkWith({ overdraft: 30 }, { settings: { timeout: "5s" } });
    const weir = worker({ intercept: (send) => wait(4000).then(send) });
    await play(() => times(11, (index) => wait(index * 10).then(() => weir.check(CHECK))));
    expect(calls).toHaveLength(2);
    expect(calls[1].atMs).toBeLessThan(1200);
  });

  test("tells of a page and its parts in one call, and of a larger page before it runs out", async () => {
    const { worker, play, wait, timed, calls } = networkWith({ limit: 300, overdraft: 50 });
    const weir = worker();
    const page = (parts, gapMs) =>
      times(parts, (index) => wait(index * gapMs).then(() => timed(() => weir.check(CHECK))));
    await play(() => page(11, 50));
    expect(calls).toHaveLength(1);
    const waitsMs = (await play(() => page(80, 10))).map(({ waitedMs }) => waitedMs);
    expect(Math.max(...waitsMs)).toBe(0);
  });

  test("is found by whatever the same isolate asks or changes next", () => {
    const { worker, play, wait, bucket } = networkWith(OVERDRAFT);
    const weir = worker();
    return play(async () => {
      await weir.check(CHECK);
      expect(await weir.peek(CHECK)).toMatchObject({ used: 1 });
      await weir.check(CHECK);
      expect((await weir.inspect({ key: "k" })).buckets[0]).toMatchObject({ used: 2 });
      await weir.check(CHECK);
      await weir.reset({ key: "k" });
      await wait(5000);
      expect((await bucket())?.used ?? 0).toBe(0);
    });
  });

  test("on a key that everybody shares does not let in a flood that is spread thinly", async () => {
    const { worker, play, wait } = networkWith({ ...OVERDRAFT, algorithm: "sliding-window", period: "1s" });
    const isolates = Array.from({ length: 1000 }, () => worker());
    // Each isolate sees a request every 2 s, by when the window that it last heard of is over.
    const decisions = await play(() =>
      times(10_000, (at) => wait(2 * at).then(() => isolates[at % 1000].check({ ...CHECK, key: "global" }))),
    );
    expect(granted(decisions.slice(5000))).toBeLessThanOrEqual(11 * 100);
    expect(granted(decisions.slice(5000))).toBeGreaterThan(9 * 100);
  });

  test("on a key that everybody shares is drawn again once that has had room for a minute", () => {
    const { worker, play, wait, inTurn } = networkWith({ ...OVERDRAFT, period: "1s" });
    const weir = worker();
    const check = () => weir.check({ ...CHECK, key: "global" });
    const waitsMs = async () => (await inTurn(2, check)).map(({ waitedMs }) => waitedMs);
    return play(async () => {
      await times(200, check);
      await wait(50_000);
      expect(await waitsMs()).toEqual([200, 200]);
      await wait(11_000);
      expect(await waitsMs()).toEqual([200, 0]);
    });
  });

  test("is not drawn on a key that the isolate knows to be blocked", () => {
    const { worker, play, wait, inTurn } = networkWith(OVERDRAFT);
    const [near, far] = [worker(), worker()];
    return play(async () => {
      await near.block({ key: "k", duration: "1d" });
      expect([(await near.check(CHECK)).allowed, (await far.check(CHECK)).allowed]).toEqual([false, true]);
      await wait(3_600_000);
      expect(granted(await inTurn(3, () => far.check(CHECK)))).toBe(0);
    });
  });

  test("can be drawn again once a spent bucket has refilled", () => {
    const { worker, play, wait, timed } = networkWith({ ...OVERDRAFT, period: "1m" });
    const weir = worker();
    return play(async () => {
      await times(200, () => weir.check(CHECK));
      await wait(61_000);
      expect(await timed(() => weir.check(CHECK))).toMatchObject({
        allowed: true,
        waitedMs: 0,
        remaining: 99,
      });
    });
  });

  test("runs out while the object is down, and is counted when it is back", () => {
    const { worker, play, wait, inTurn, bucket } = networkWith({ ...OVERDRAFT, onError: "deny" });
    let isDown = true;
    const weir = worker({ intercept: (send) => (isDown ? Promise.reject(new Error("down")) : send()) });
    return play(async () => {
      expect(granted(await inTurn(50, () => weir.check(CHECK)))).toBe(30);
      await wait(20_000);
      isDown = false;
      await weir.check(CHECK);
      expect((await bucket()).remaining).toBe(69);
    });
  });

  test("is shared out among the shards of a global rule", () => {
    const policy = parseConfig({}, { policies: { p: { ...OVERDRAFT, period: "1s" } } }).policies.find("p");
    const overdrafts = [0, 0.25, 0.5, 0.75].map(
      (draw) => shardOf(policy, "global", 4, draw).policy.overdraft,
    );
    expect(overdrafts).toEqual([8, 8, 7, 7]);
  });
});

describe("an overdraft beside an exact global limit", () => {
  const siteWith = (limit) =>
    networkWith(
      {},
      {
        policies: { p: { limit: 100, period: "366d", overdraft: 30 }, all: { limit, period: "366d" } },
        rules: [{ policy: "p" }, { policy: "all", key: "global" }],
      },
    );
  const usedOf = async (weir, policy, key) => (await weir.peek({ policy, key })).used;

  test("makes a request wait for one round trip, and not for two", async () => {
    const { worker, play } = siteWith(1000);
    const weir = worker();
    expect(await play(() => weir.visit("192.0.2.7"))).toEqual({ refusedBy: undefined, atMs: 2 * LEG_MS });
  });

  test("spends nothing on the requests that the global limit refuses", () => {
    const { worker, play } = siteWith(5);
    const weir = worker();
    return play(async () => {
      const visits = await times(60, () => weir.visit("192.0.2.7"));
      expect(visits.filter(({ refusedBy }) => !refusedBy)).toHaveLength(5);
      expect(await usedOf(weir, "p", "ip:192.0.2.7")).toBe(5);
    });
  });

  test("shields the global limit from one address's flood", () => {
    const { worker, play, wait, calls } = siteWith(1000);
    const weir = worker();
    return play(async () => {
      const visits = await times(1000, () => weir.visit("192.0.2.7"));
      expect(visits.filter(({ refusedBy }) => !refusedBy)).toHaveLength(100);
      await wait(1000);
      const asked = calls.filter(({ key }) => key === "global").flatMap(({ commands }) => commands);
      expect(asked.filter(({ op }) => op === "check").length).toBeLessThanOrEqual(100 + 30);
      expect(await usedOf(weir, "all", "global")).toBe(100);
    });
  });
});

test("no work outlives its request by 30 s, under the longest lease and steady traffic", async () => {
  const { worker, play, wait, time, nowMs } = networkWith({ limit: 1e6, lease: "20s", overdraft: 30 });
  const requests = new AsyncLocalStorage();
  let longestMs = 0;
  const host = {
    ...plainHost(time, Math.random),
    waitUntil(work) {
      const startMs = requests.getStore();
      work.finally(() => {
        longestMs = Math.max(longestMs, nowMs() - startMs);
      });
    },
  };
  const weir = worker({ host });
  await play(() =>
    times(3000, (at) => wait(20 * at).then(() => requests.run(nowMs(), () => weir.check(CHECK)))),
  );
  expect(longestMs).toBeGreaterThanOrEqual(20_000);
  expect(longestMs).toBeLessThan(25_000);
});
