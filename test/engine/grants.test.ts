import { describe, expect, test, vi } from "vitest";
import { algorithmOf } from "../../src/algorithms/algorithms.ts";
import { TIMED_ALGORITHM_NAMES } from "../../src/algorithms/rate.ts";
import { Key, rateOf } from "../support/key.ts";

const ANY_WAIT = { maxWaitMs: 1e9 };
const times = (length, action) => Array.from({ length }, (_, index) => action(index));

describe("a grant with an id", () => {
  function keyWith(cost) {
    const key = new Key({ algorithm: "fixed-window", limit: 10, period: "1h" });
    key.check(5);
    return {
      key,
      decision: key.check(cost, { id: "a" }),
      settle: (cost) => key.run({ op: "settle", id: "a", cost }),
    };
  }

  test("is given back once, whether it is settled or handed in first", () => {
    const first = keyWith(2);
    first.settle(0);
    expect(first.key.refund(first.decision).remaining).toBe(5);

    const second = keyWith(2);
    second.key.refund(second.decision).refund(second.decision);
    expect(second.settle(0)).toEqual({ settled: false, remaining: 5 });
  });

  test("that was undone does not take a later grant of that id with it", () => {
    const { key, decision, settle } = keyWith(2);
    settle(0);
    key.check(2, { id: "a" });
    expect(key.refund(decision).remaining).toBe(3);
  });

  test("comes back when the last of its holders has let go", () => {
    const { key, decision } = keyWith(2);
    key.peek(2, { id: "a" });
    const repeat = key.check(2, { id: "a" });
    expect([key.refund(decision).remaining, key.refund(repeat).remaining]).toEqual([3, 5]);
  });

  test("is not repeated under an admin's block, and is again afterwards", () => {
    const { key } = keyWith(2);
    key.run({ op: "block", durationMs: 1000 });
    expect(key.check(2, { id: "a" })).toMatchObject({ reason: "blocked", retryAfterMs: 1000 });
    expect(key.at(1000).check(2, { id: "a" })).toMatchObject({ replayed: true, remaining: 3 });
  });
});

describe.each(TIMED_ALGORITHM_NAMES)("waiters who leave a %s", (algorithm) => {
  const rate = { algorithm, limit: 1, period: "1s", ...(algorithm === "smooth" && { maxBurst: 0 }) };

  test("leave their places to newcomers, earliest first, and nobody else moves", () => {
    const key = new Key(rate);
    const waiters = times(6, () => key.check(1, ANY_WAIT));
    key.refund(waiters[4]).refund(waiters[2]);
    expect(key.check(1, { maxWaitMs: 1999 }).reason).toBe("limited");
    expect(times(3, () => key.check(1, ANY_WAIT).waitMs)).toEqual([2000, 4000, 6000]);
  });

  test.each([
    ["first to last", (waiters) => waiters],
    ["last to first", (waiters) => waiters.toReversed()],
  ])("%s cost the same each, however many there are", (_order, inOrder) => {
    const key = new Key(rate);
    const waiters = times(2000, () => key.check(1, ANY_WAIT)).slice(1);
    // Replaying the queue for each would take two million steps.
    const steps = vi.spyOn(algorithmOf(key.rate), "take");
    for (const waiter of inOrder(waiters)) key.refund(waiter);
    expect(key.peek().retryAfterMs).toBe(1000);
    expect(steps.mock.calls.length).toBeLessThan(2000);
    steps.mockRestore();
  });
});

test("checks of one key take vacancies only where all of them have one", () => {
  const key = new Key({ limit: 1, period: "1s" });
  const both = () => key.checkAll([ANY_WAIT, { ...ANY_WAIT, policy: "other" }]);
  const waiters = times(5, both);
  key.refund(waiters[1][0]).refund(waiters[3][0]).refund(waiters[3][1]);
  expect(both().map(({ waitMs }) => waitMs)).toEqual([3000, 3000]);
});

test("a place that was given out under a higher rate is not handed on", () => {
  const key = new Key({ limit: 1, period: "1s" });
  const waiters = times(4, () => key.check(1, ANY_WAIT));
  key.refund(waiters[1]).run({ op: "setRate", partial: { limit: 1, periodMs: 60_000 }, durationMs: null });
  expect(key.refund(waiters[2]).check(1, ANY_WAIT).waitMs).toBeGreaterThan(60_000);
});

test.each([
  [1, 90],
  [1000, 0],
])("a quota that comes back takes over the %i a minute that it missed, until it is empty", (limit, left) => {
  const key = new Key({ algorithm: "fixed-window", limit: 100, period: "month" });
  key.check();
  key.run({ op: "setRate", partial: { limit, periodMs: 60_000 }, durationMs: 660_000 });
  for (let minute = 1; minute <= 9; minute++) key.at(minute * 60_000).check(limit);
  expect(key.at(660_000).check(0)).toMatchObject({ remaining: left, retryAfterMs: 0 });
});

test("a bucket keeps the counts of three former rates", () => {
  const key = new Key({ algorithm: "fixed-window", limit: 100, period: "1d" });
  for (let hours = 1; hours <= 9; hours++) {
    key.rate = rateOf({ algorithm: "fixed-window", limit: 100, period: `${hours}h` });
    key.check();
  }
  expect(key.state.buckets()[0].former.map(({ count }) => count.rate.periodMs / 3_600_000)).toEqual([
    8, 7, 6,
  ]);
});

describe("at a key's bounds", () => {
  test("peek fails where check does", () => {
    const key = new Key({ limit: 1, period: "1h", scope: "per-client" });
    times(1000, (client) => key.check(1, { client: `${client}` }));
    for (const ask of ["peek", "check"])
      expect(() => key.at(0)[ask](1, { client: "new" })).toThrow(/at most 1000 clients/);
    for (const ask of ["peek", "check"])
      expect(key.at(3_600_000)[ask](1, { client: "new" }).reason).toBeUndefined();
  });

  test("Weir's own policies take no room", () => {
    const key = new Key({ limit: 1, period: "1h" });
    key.check(1, { policy: "weir:preflight" });
    times(100, (index) => key.check(1, { policy: `p${index}` }));
    expect(() => key.check(1, { policy: "more" })).toThrow(/at most 100 policies/);
  });
});

test.each([
  ["per-client", "overall"],
  ["overall", "per-client"],
])(
  "a try that was granted as %s, and leaves, does not undo a retry that was granted as %s",
  (before, after) => {
    const key = new Key({ limit: 10, period: "1h", scope: before });
    const job = { id: "job", client: "a" };
    key.check(4, job);
    key.run({ op: "setRate", partial: { ...key.partial, scope: after }, durationMs: null });
    key.check(4, job);
    const { remaining } = key.peek(0, { client: "a" });
    expect(key.run({ op: "settle", ...job, cost: 0, unlessRepeated: true })).toEqual({
      settled: false,
      remaining,
    });
  },
);

test("a block that was started for everybody outlasts the count that started it", () => {
  const key = new Key({ limit: 1, period: "1s" });
  for (const _try of [1, 2]) key.check(1, { blockForMs: 60_000 });
  const rate = { ...key.rate, scope: "per-client" };
  key.at(10_000).check(1, { rate });
  expect(key.check(1, { rate, client: "a" }).reason).toBe("blocked");
});
