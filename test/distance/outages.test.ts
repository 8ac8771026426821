import { readFileSync } from "node:fs";
import { parse } from "smol-toml";
import { describe, expect, test } from "vitest";
import { createNetwork, times } from "./network.ts";

const QUOTA = { algorithm: "fixed-window", limit: 100, period: "month" };
const CHECK = { policy: "p", key: "k" };
const DAY_MS = 86_400_000;
const granted = (decisions) => decisions.filter(({ allowed }) => allowed).length;
const failWith =
  (message, fields = {}) =>
  () =>
    Promise.reject(Object.assign(new Error(message), fields));

/** `fault.is` says what happens to the calls of every isolate that `isolate` makes. */
function stage(policy, options = { policies: { p: policy } }) {
  const network = createNetwork(options, 10);
  const fault = { is: undefined };
  const faults = {
    down: failWith("down"),
    stalled: () => new Promise(() => {}),
    slow: (send) => send().finally(() => network.wait(3000)),
    slowToArrive: (send) => network.wait(3000).then(send),
    answerLost: (send) => send().then(failWith("lost")),
  };
  const isolate = () =>
    network.worker({ intercept: (send) => (fault.is ? (faults[fault.is] ?? fault.is)(send) : send()) });
  const inTurn = async (count, action) => {
    const results = [];
    while (results.length < count) results.push(await action(results.length));
    return results;
  };
  const figures = () => network.worker().peek({ ...CHECK, cost: 0 });
  return { ...network, fault, isolate, inTurn, figures, weir: isolate() };
}

describe.each(["down", "stalled"])("while the object is %s", (kind) => {
  test("a quota that the isolate heard was spent stays spent", () => {
    const { weir, play, wait, fault, inTurn } = stage(QUOTA);
    return play(async () => {
      await weir.check({ ...CHECK, cost: 100 });
      await wait(DAY_MS);
      fault.is = kind;
      const decisions = await inTurn(300, () => weir.check(CHECK));
      expect(granted(decisions)).toBe(0);
      expect(decisions[0]).toMatchObject({ reason: "limited", used: 100, degraded: true });
    });
  });

  test("what was left is granted, and is counted before the next decision", () => {
    const { weir, play, fault, inTurn } = stage(QUOTA);
    return play(async () => {
      await weir.check({ ...CHECK, cost: 60 });
      fault.is = kind;
      expect(granted(await inTurn(300, () => weir.check(CHECK)))).toBe(40);
      fault.is = undefined;
      const decisions = await times(20, () => weir.check(CHECK));
      expect(
        new Set(decisions.map(({ allowed, used, degraded }) => `${allowed} ${used} ${degraded}`)),
      ).toEqual(new Set(["false 100 undefined"]));
    });
  });
});

describe("an isolate goes on from what it heard", () => {
  test.each([
    ["a stored plan", (weir) => weir.setPlan({ key: "k", plan: "pro" }), 199],
    ["a stored rate", (weir) => weir.setRate({ ...CHECK, rate: { limit: 7, period: "month" } }), 6],
    ["a top-up", (weir) => weir.topUp({ ...CHECK, permits: 50 }), 149],
    ["a block", (weir) => weir.block({ key: "k", duration: "1d" }), 0],
    ["a pause", (weir) => weir.pause({ ...CHECK, duration: "1h" }), 0],
    ["a charge", (weir) => weir.charge({ ...CHECK, cost: 90 }), 9],
  ])("of %s", (_name, change, left) => {
    const { weir, worker, play, wait, fault, inTurn } = stage({ ...QUOTA, plans: { pro: { limit: 200 } } });
    return play(async () => {
      await change(worker());
      await weir.check(CHECK);
      await wait(2000);
      fault.is = "down";
      expect(granted(await inTurn(300, () => weir.check(CHECK)))).toBe(left);
    });
  });

  test.each([
    ["settle", { id: "job", cost: 30 }, 70],
    ["reset", {}, 100],
    ["topUp", { permits: 5 }, 5],
  ])("of its own %s", (operation, fields, left) => {
    const { weir, play, fault, inTurn } = stage(QUOTA);
    return play(async () => {
      await weir.check({ ...CHECK, cost: 100, id: "job" });
      await weir[operation]({ ...CHECK, ...fields });
      fault.is = "down";
      expect(granted(await inTurn(300, () => weir.check(CHECK)))).toBe(left);
    });
  });

  test("and a block ends on time, and the quota renews on the key's own billing day", () => {
    const { weir, worker, play, wait, fault } = stage(QUOTA);
    return play(async () => {
      await worker().setPlan({ key: "k", anchor: "2029-12-10" });
      await weir.check({ ...CHECK, cost: 99 });
      await worker().block({ key: "k", duration: "1m" });
      await weir.check(CHECK);
      fault.is = "down";
      await wait(61_000);
      expect(granted(await times(5, () => weir.check(CHECK)))).toBe(1);
      await wait(9 * DAY_MS);
      expect(granted(await times(200, () => weir.check(CHECK)))).toBe(100);
    });
  });

  test.each(["block", "pause"])("and keeps the top-ups that a %s hid", (operation) => {
    const { weir, worker, play, wait, fault, inTurn } = stage(QUOTA);
    return play(async () => {
      await worker().topUp({ ...CHECK, permits: 50 });
      await weir.check({ ...CHECK, cost: 110 });
      await worker().check({ ...CHECK, cost: 15 });
      await worker()[operation]({ ...CHECK, duration: "5s" });
      expect(await weir.check(CHECK)).toMatchObject({ allowed: false, remaining: 0 });
      fault.is = "down";
      await wait(6000);
      expect(granted(await inTurn(100, () => weir.check(CHECK)))).toBe(25);
    });
  });

  test.each(["block", "pause"])("and one client's wait under a %s stops no other client", (operation) => {
    const { weir, worker, play, wait, fault } = stage({ ...QUOTA, scope: "per-client" });
    const [spent, other] = ["spent", "other"].map((client) => ({ ...CHECK, client }));
    return play(async () => {
      await weir.check({ ...spent, cost: 100 });
      await worker()[operation]({ ...CHECK, duration: "5s" });
      await weir.check(spent);
      await wait(20_000);
      fault.is = "down";
      expect([(await weir.check(spent)).allowed, (await weir.check(other)).allowed]).toEqual([false, true]);
    });
  });

  test("and not from its count in an earlier outage", () => {
    const { weir, worker, play, fault } = stage(QUOTA);
    return play(async () => {
      fault.is = "down";
      await weir.check(CHECK);
      fault.is = undefined;
      await worker().check({ ...CHECK, cost: 90 });
      await weir.check(CHECK);
      fault.is = "down";
      expect(granted(await times(50, () => weir.check(CHECK)))).toBe(8);
    });
  });

  test.each([{ lease: "10s" }, { overdraft: 30 }])("under %j too", (more) => {
    const { weir, play, wait, fault, inTurn, figures } = stage({ ...QUOTA, ...more });
    return play(async () => {
      const before = granted(await inTurn(20, () => weir.check(CHECK)));
      await wait(30_000);
      fault.is = "down";
      expect(before + granted(await inTurn(300, () => weir.check(CHECK)))).toBe(100);
      fault.is = undefined;
      await wait(30_000);
      expect((await figures()).used).toBe(100);
    });
  });
});

test("a lease that ends in an outage is handed in after it", () => {
  const { weir, play, wait, fault, inTurn, figures } = stage({ ...QUOTA, lease: "3s" });
  return play(async () => {
    await inTurn(5, () => weir.check(CHECK));
    fault.is = "down";
    await wait(300_000);
    fault.is = undefined;
    await weir.check({ ...CHECK, key: "another" });
    await wait(1000);
    expect((await figures()).used).toBe(5);
  });
});

test("an overdraft that was drawn as an outage began is counted after it", () => {
  const { weir, play, wait, fault, figures } = stage({ ...QUOTA, overdraft: 30 });
  return play(async () => {
    fault.is = "down";
    await weir.check({ ...CHECK, cost: 19 });
    await wait(8000);
    fault.is = undefined;
    await wait(30_000);
    expect((await figures()).used).toBe(19);
  });
});

test("an overdraft is counted after a long outage, when the isolate next serves anybody", () => {
  const { weir, play, wait, fault, figures } = stage({ ...QUOTA, overdraft: 30 });
  return play(async () => {
    fault.is = "down";
    await weir.check({ ...CHECK, cost: 19 });
    await wait(300_000);
    fault.is = undefined;
    await weir.check({ ...CHECK, key: "another" });
    await wait(1000);
    expect((await figures()).used).toBe(19);
  });
});

test("a quota that was spent in an outage is not overdrawn after it", () => {
  const { weir, play, wait, fault, inTurn } = stage({ ...QUOTA, overdraft: 30 });
  return play(async () => {
    fault.is = "down";
    expect(granted(await inTurn(300, () => weir.check(CHECK)))).toBe(100);
    fault.is = undefined;
    await wait(30_000);
    expect(granted(await inTurn(5, () => weir.check(CHECK)))).toBe(0);
  });
});

test("a crowd's overdrafts do not push out what is to be billed", () => {
  const policies = { p: QUOTA, visitors: { limit: 600, period: "1m", overdraft: 50 } };
  const { weir, play, wait, fault, figures } = stage(undefined, { policies });
  return play(async () => {
    fault.is = "down";
    await weir.check({ ...CHECK, cost: 7 });
    await times(10_000, (at) => weir.check({ policy: "visitors", key: `visitor ${at}` }));
    await wait(500);
    fault.is = undefined;
    expect((await weir.peek(CHECK)).used).toBe(7);
    expect((await figures()).used).toBe(7);
  });
});

test("a debt is paid with no further request, though it comes just after another was paid", () => {
  const { weir, play, wait, fault, figures } = stage(QUOTA);
  return play(async () => {
    for (const pauseMs of [4000, 30_000]) {
      fault.is = "down";
      await weir.check(CHECK);
      fault.is = undefined;
      await wait(pauseMs);
    }
    expect((await figures()).used).toBe(2);
  });
});

test("a settle that is paid after an outage, and brings spent top-ups back, lists its key again", () => {
  const { weir, play, wait, fault } = stage(QUOTA);
  const listed = async () => (await weir.listOverrides({})).keys.map(({ key }) => key);
  return play(async () => {
    await weir.topUp({ ...CHECK, permits: 50 });
    await weir.check({ ...CHECK, cost: 150, id: "job" });
    expect(await listed()).toEqual([]);
    fault.is = "down";
    await expect(weir.settle({ ...CHECK, id: "job", cost: 120 })).rejects.toMatchObject({ status: 503 });
    fault.is = undefined;
    await wait(30_000);
    expect(await listed()).toEqual(["k"]);
  });
});

test("a slot whose answer was lost as an outage began is released after it", () => {
  const { weir, worker, play, wait, fault, figures } = stage({ algorithm: "concurrency", limit: 1 });
  return play(async () => {
    fault.is = (send) => {
      fault.is = "down";
      return send().then(failWith("lost"));
    };
    await weir.check(CHECK);
    await wait(5000);
    expect((await figures()).used).toBe(1);
    fault.is = undefined;
    await wait(30_000);
    expect(await worker().check(CHECK)).toMatchObject({ allowed: true });
  });
});

describe("what is granted in an outage", () => {
  test.each(["local", "allow"])('is counted under "%s", with no further request', (onError) => {
    const { weir, play, wait, fault, figures } = stage({ ...QUOTA, onError });
    return play(async () => {
      fault.is = "down";
      const count = granted(await times(130, () => weir.check(CHECK)));
      await wait(5000);
      fault.is = undefined;
      await wait(30_000);
      expect([count, (await figures()).used]).toEqual(onError === "local" ? [100, 100] : [130, 130]);
    });
  });

  test("is counted after a long outage, when the isolate next serves anybody", () => {
    const { weir, play, wait, fault, figures } = stage(QUOTA);
    return play(async () => {
      fault.is = "down";
      await weir.check({ ...CHECK, cost: 7 });
      await wait(DAY_MS);
      fault.is = undefined;
      await weir.check({ ...CHECK, key: "another" });
      await wait(1000);
      expect((await figures()).used).toBe(7);
    });
  });

  test("is counted once, though the answers to its payment are lost", () => {
    const { weir, worker, play, wait, fault, figures } = stage(QUOTA);
    let losses = 3;
    const lossy = worker({
      intercept: (send, [{ op }]) => {
        if (fault.is) return failWith("down")();
        return op === "charge" && losses-- > 0 ? send().then(failWith("lost")) : send();
      },
    });
    return play(async () => {
      fault.is = "down";
      await times(10, () => lossy.check(CHECK));
      fault.is = undefined;
      await lossy.check(CHECK);
      await wait(30_000);
      expect([losses < 0, (await figures()).used, (await weir.peek(CHECK)).used]).toEqual([true, 11, 11]);
    });
  });

  test.each(["slow", "slowToArrive", "answerLost"])(
    "is counted once by its id, if the call was %s",
    (kind) => {
      const { weir, isolate, play, wait, fault, figures } = stage(QUOTA);
      return play(async () => {
        fault.is = kind;
        const check = { ...CHECK, cost: 10, id: "job" };
        const first = weir.check(check);
        await wait(100);
        fault.is = undefined;
        expect(await first).toMatchObject({ allowed: true, degraded: true });
        await weir.peek(CHECK);
        await wait(30_000);
        expect((await figures()).used).toBe(10);
        expect(await isolate().check(check)).toMatchObject({ replayed: true });
      });
    },
  );

  test("is counted once without an id, if the object was only slow", () => {
    const { weir, play, wait, fault, inTurn, figures } = stage(QUOTA);
    return play(async () => {
      fault.is = "slow";
      await times(10, () => weir.check(CHECK));
      await inTurn(5, () => weir.check(CHECK));
      fault.is = undefined;
      await wait(30_000);
      expect((await figures()).used).toBe(15);
    });
  });

  test.each([
    ["here, during it", true, true],
    ["here, after it", true, false],
    ["elsewhere, before the object has heard of it", false, false],
  ])("can be settled %s", (_name, isHere, isDuring) => {
    const { weir, worker, play, wait, fault, figures } = stage(QUOTA);
    return play(async () => {
      fault.is = "down";
      await weir.check({ ...CHECK, cost: 50, id: "job" });
      await wait(60_000);
      if (!isDuring) fault.is = undefined;
      await (isHere ? weir : worker()).settle({ ...CHECK, id: "job", cost: 8 }).catch(() => {});
      fault.is = undefined;
      await weir.peek(CHECK);
      expect((await figures()).used).toBe(8);
    });
  });

  test("belongs to its own month, whose top-ups pay for it", () => {
    const { weir, play, wait, fault, figures } = stage(QUOTA);
    return play(async () => {
      await weir.topUp({ ...CHECK, permits: 50 });
      await weir.check({ ...CHECK, cost: 90 });
      await wait(31 * DAY_MS - 60_000);
      fault.is = "down";
      await weir.check({ ...CHECK, cost: 30 });
      await wait(120_000);
      await weir.check({ ...CHECK, cost: 4 });
      fault.is = undefined;
      await weir.peek(CHECK);
      expect(await figures()).toMatchObject({ used: 4, remaining: 96 + 30 });
    });
  });

  test("is not held against a visitor once it has refilled", () => {
    const { weir, play, wait, fault, inTurn } = stage({ limit: 60, period: "1m" });
    return play(async () => {
      fault.is = "down";
      expect(granted(await inTurn(600, () => wait(2000).then(() => weir.check(CHECK))))).toBe(600);
      fault.is = undefined;
      expect(await weir.check(CHECK)).toMatchObject({ allowed: true, remaining: 58 });
    });
  });

  test("is not counted if another key then refuses", () => {
    const { weir, play, wait, fault, figures } = stage(QUOTA);
    const checks = [CHECK, { ...CHECK, key: "other", cost: 40 }];
    return play(async () => {
      fault.is = "down";
      expect(granted(await times(5, () => weir.checkAll({ checks })))).toBe(2);
      fault.is = undefined;
      await wait(30_000);
      expect((await figures()).used).toBe(2);
    });
  });
});

test.each(["slow", "slowToArrive"])(
  "a request that was refused spends nothing, if its call was %s",
  (kind) => {
    const policy = { algorithm: "sliding-window", limit: 5, period: "15m", blockFor: "1h" };
    const options = { policies: { p: policy }, rules: [{ policy: "p", countStatus: 401 }] };
    const { weir, play, wait, fault, inTurn } = stage(policy, options);
    return play(async () => {
      fault.is = kind;
      const visits = await inTurn(5, () => weir.visit("192.0.2.7"));
      expect(visits.map(({ refusedBy }) => refusedBy)).toEqual(Array(5).fill("p"));
      fault.is = undefined;
      await wait(180_000);
      expect(await weir.check({ policy: "p", key: "ip:192.0.2.7" })).toMatchObject({
        allowed: true,
        used: 1,
      });
    });
  },
);

describe("an error that the runtime marks as overloaded", () => {
  test.each([
    ["Durable Object is overloaded. Requests queued for too long.", "overloaded"],
    ["Durable Object's isolate exceeded its memory limit and was reset.", undefined],
    ["Durable Object storage operation exceeded timeout which caused object to be reset.", undefined],
  ])("%s", async (message, reason) => {
    const { weir, play, fault } = stage(QUOTA);
    fault.is = failWith(message, { overloaded: true });
    expect((await play(() => weir.check(CHECK))).reason).toBe(reason);
  });
});

test.each(["local", "allow"])('a flood that ends in timeouts gains nothing under "%s"', (onError) => {
  const { isolate, play, wait, fault } = stage({ limit: 10, period: "1s", onError });
  const isolates = Array.from({ length: 20 }, isolate);
  const flood = (count) => times(count, (at) => wait(2 * at).then(() => isolates[at % 20].check(CHECK)));
  return play(async () => {
    await flood(500);
    fault.is = "slow";
    expect(granted(await flood(10_000))).toBe(0);
  });
});

describe("the shipped file", () => {
  const { vars } = parse(readFileSync("wrangler.toml", "utf8"));
  const shipped = () => stage(undefined, { policies: vars.POLICIES, rules: vars.RULES });

  test("lets logins go on when no object answers, up to their limit", () => {
    const { weir, play, fault, inTurn } = shipped();
    fault.is = "down";
    return play(async () => {
      expect(granted(await inTurn(60, () => weir.check({ policy: "logins", key: "ip:192.0.2.7" })))).toBe(40);
    });
  });

  test.each([4, 10, 19, 100])(
    "refuses no visitor within the burst, who meets a new isolate every %i requests",
    (run) => {
      const { isolate, play, inTurn } = shipped();
      const isolates = Array.from({ length: 300 / 4 }, isolate);
      return play(async () => {
        const visits = await inTurn(300, (at) => isolates[Math.floor(at / run)].visit("192.0.2.7"));
        expect(visits.filter(({ refusedBy }) => refusedBy)).toEqual([]);
      });
    },
  );
});
