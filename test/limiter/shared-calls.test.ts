import { expect, test } from "vitest";
import { createLimiter } from "../../src/index.ts";
import { SharedCalls } from "../../src/limiter/backends/shared-calls.ts";
import { useControlledClock } from "../support/clock.ts";
import { newKey, watchedNamespace } from "../support/objects.ts";

const clock = useControlledClock();
const LONG_MS = 30_000;

/** Calls that end only when the test ends them. Each item's answer is the item itself. */
function heldCalls() {
  const held = [];
  const calls = new SharedCalls((_key, items) => {
    const { promise, resolve, reject } = Promise.withResolvers();
    held.push({ items, answer: () => resolve(items), reject });
    return promise;
  });
  /** Sends from a task of its own, as a request does. */
  const send = async (item, timeoutMs = LONG_MS, key = "k") => {
    const outcome = calls.send(key, item, timeoutMs).catch((error) => error.message);
    await scheduler.wait(0);
    return { outcome };
  };
  const answerAll = async () => {
    for (const call of held) {
      call.answer();
      await scheduler.wait(0);
    }
  };
  return { held, calls, send, answerAll };
}

test("checks that share calls are each decided separately", async () => {
  const namespace = watchedNamespace();
  const weir = createLimiter(namespace, { timeout: "30s", policies: { p: { limit: 100, period: "1h" } } });
  const key = newKey();
  const checks = Array.from({ length: 120 }, (_, index) =>
    weir.check({ policy: index === 7 ? "unknown" : "p", key }),
  );
  const outcomes = await Promise.allSettled(checks);
  expect(outcomes[7].reason).toMatchObject({ status: 404 });

  const refused = -1;
  const remaining = outcomes.toSpliced(7, 1).map(({ value }) => (value.allowed ? value.remaining : refused));
  const descending = (counts) => counts.toSorted((a, b) => b - a);
  expect(descending(remaining)).toEqual(
    Array.from({ length: 119 }, (_, index) => Math.max(99 - index, refused)),
  );
  // The first three go in calls of their own, and separate calls can overtake each other.
  const shared = remaining.slice(3);
  expect(shared).toEqual(descending(shared));
  expect(namespace.calls.length).toBeLessThanOrEqual(4);
});

test("items queue behind the calls in flight, and go in one bounded call, in order", async () => {
  const { held, calls, send, answerAll } = heldCalls();
  await send("a");
  await send("b");
  await send("c");
  const queued = Array.from({ length: 200 }, (_, index) => calls.send("k", index, LONG_MS));
  await send("elsewhere", LONG_MS, "another key");
  await answerAll();
  expect(held.map(({ items }) => items.length)).toEqual([1, 1, 1, 1, 128, 72]);
  expect(held.slice(4).flatMap(({ items }) => items)).toEqual(await Promise.all(queued));
});

test("each item has its own deadline, and is not sent once that has passed", async () => {
  const { held, send, answerAll } = heldCalls();
  await send("a");
  await send("b");
  await send("c");
  const [patient, hasty] = [await send("patient"), await send("hasty", 5)];
  expect(await hasty.outcome).toBe("no answer within 5 ms");
  await answerAll();
  expect(await patient.outcome).toBe("patient");
  expect(held[3].items).toEqual(["patient"]);
});

test("a leader whose deadline passes still calls for the others", async () => {
  const { held, calls, send, answerAll } = heldCalls();
  for (const item of ["a", "b", "c"]) await send(item);
  const [hasty, patient] = [calls.send("k", "hasty", 5), calls.send("k", "patient", LONG_MS)];
  await expect(hasty).rejects.toThrow("no answer within 5 ms");
  await answerAll();
  expect(await patient).toBe("patient");
  expect(held[3].items).toEqual(["patient"]);
});

test("on a crowded key, a call joins those in flight only after a gap", async () => {
  const { held, send, answerAll } = heldCalls();
  for (const item of ["a", "b", "c", "d"]) await send(item);
  held[1].answer();
  await send("e");
  expect(held).toHaveLength(3);
  clock.set(20);
  await send("f");
  expect(held[3].items).toEqual(["d", "e", "f"]);
  await answerAll();
});

test("a call that fails affects only its own items", async () => {
  const { held, send, answerAll } = heldCalls();
  const sent = [await send("a"), await send("b"), await send("c"), await send("d")];
  held[0].reject(new Error("broken"));
  await answerAll();
  expect(await Promise.all(sent.map(({ outcome }) => outcome))).toEqual(["broken", "b", "c", "d"]);
});

test("calls that never end do not wedge the key", async () => {
  const { held, send, answerAll } = heldCalls();
  await send("a", 5);
  await send("b", 5);
  await send("c", 5);
  clock.set(5);
  const { outcome } = await send("d");
  held[3].answer();
  expect(await outcome).toBe("d");
  await answerAll();
});

test("a queue that is full refuses as overloaded", async () => {
  const { calls, send, answerAll } = heldCalls();
  await send("a");
  await send("b");
  await send("c");
  const queued = Array.from({ length: 4096 }, (_, index) => calls.send("k", index, LONG_MS));
  await expect(calls.send("k", "excess", LONG_MS)).rejects.toMatchObject({ overloaded: true });
  await answerAll();
  expect(await Promise.all(queued)).toHaveLength(4096);
});
