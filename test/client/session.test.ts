import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { createClient } from "../../src/client/index.ts";

beforeEach(() => vi.useFakeTimers({ toFake: ["Date", "setTimeout", "clearTimeout"] }));
afterEach(() => vi.useRealTimers());

/** A client past its direct calls, on a binding that notes what becomes of each session. */
async function connect() {
  const sessions = [];
  const check = async ({ maxWaitMs = 0 }) => ({ allowed: true, waitMs: maxWaitMs });
  const session = () => {
    const state = { isDisposed: false };
    sessions.push(state);
    return { check, checkAll: check, [Symbol.dispose]: () => Object.assign(state, { isDisposed: true }) };
  };
  const weir = createClient(Object.create({ fetch() {}, check, session }));
  for (let call = 0; call < 4; call++) await weir.check({});
  expect(sessions).toEqual([]);
  return { weir, disposed: () => sessions.map(({ isDisposed }) => isDisposed) };
}

test("a session is disposed once it has been idle, and the next call opens another", async () => {
  const { weir, disposed } = await connect();
  for (let call = 0; call < 3; call++) {
    await weir.check({});
    vi.advanceTimersByTime(34_000);
  }
  expect(disposed()).toEqual([false]);
  vi.advanceTimersByTime(1000);
  await weir.check({});
  expect(disposed()).toEqual([true, false]);
});

test("waiting out a reservation is not being idle", async () => {
  const { weir, disposed } = await connect();
  await weir.check({ maxWaitMs: 600_000 });
  await weir.check({});
  vi.advanceTimersByTime(634_000);
  expect(disposed()).toEqual([false]);
  vi.advanceTimersByTime(1000);
  expect(disposed()).toEqual([true]);
});

test("a checkAll counts as the object calls that it may cause", async () => {
  const { weir, disposed } = await connect();
  for (let call = 0; call < 28; call++) await weir.checkAll({ checks: Array(16).fill({}) });
  expect(disposed()).toHaveLength(1);
  await weir.checkAll({ checks: Array(16).fill({}) });
  expect(disposed()).toHaveLength(2);
});

test("the renewals of a slot share one session, however far apart they are", async () => {
  const slot = { allowed: true, unit: "concurrent-requests", id: "slot", periodMs: 600_000 };
  const renew = vi.fn(async () => ({ renewed: true }));
  const session = vi.fn(() => ({ renew, release: async () => ({}), [Symbol.dispose]() {} }));
  const weir = createClient(Object.create({ fetch() {}, check: async () => slot, renew, session }));
  await weir.withSlot({}, () => vi.advanceTimersByTimeAsync(40 * 200_000));
  expect([renew.mock.calls.length, session.mock.calls.length]).toEqual([40, 1]);
});
