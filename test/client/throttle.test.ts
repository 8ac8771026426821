import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { Payer, sliceBytesOf } from "../../src/client/payer.ts";
import { throttle } from "../../src/client/throttle.ts";

/** Grants at once, up to the capacity of its current rate, and notes each grant. */
function pacerOf(rate) {
  const pacer = {
    current: { algorithm: "token-bucket", periodMs: 1000, ...rate },
    grants: [],
    rate: async () => pacer.current,
    async acquire(bytes) {
      if (bytes > (pacer.current.burst ?? Infinity)) return undefined;
      pacer.grants.push(bytes);
      return { waitMs: 0, remaining: 0 };
    },
  };
  return pacer;
}

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const through = (chunks, pacer) => ReadableStream.from(chunks).pipeThrough(throttle(pacer));

test("any chunks come out intact, and no byte before it is paid for", async () => {
  const chunkLists = fc.array(fc.uint8Array({ maxLength: 40 }), { maxLength: 12 });
  const property = fc.asyncProperty(chunkLists, fc.integer({ min: 1, max: 200 }), async (chunks, limit) => {
    const sent = chunks.flatMap((chunk) => [...chunk]);
    const [pacer, passed] = [pacerOf({ limit }), []];
    for await (const chunk of through(chunks, pacer)) {
      passed.push(...chunk);
      expect(passed.length).toBeLessThanOrEqual(sum(pacer.grants));
    }
    expect(passed).toEqual(sent);
    expect(sum(pacer.grants)).toBe(sent.length);
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test.each([
  [{ algorithm: "token-bucket", limit: 1000, periodMs: 1000, burst: 1000 }, 250],
  [{ algorithm: "token-bucket", limit: 1000, periodMs: 1000, burst: 10 }, 10],
  [{ algorithm: "token-bucket", limit: 64_000, periodMs: 60_000, burst: 64_000 }, 1000],
  [{ algorithm: "token-bucket", limit: 1e9, periodMs: 86_400_000, burst: 1e9 }, 115_741],
  [{ algorithm: "sliding-window", limit: 100, periodMs: 10 }, 100],
  [{ algorithm: "smooth", limit: 100, periodMs: 10 }, 2500],
  [{ algorithm: "fixed-window", limit: 5, periodMs: "month" }, 1],
  [{ algorithm: "smooth", limit: 1e12, periodMs: 1000 }, 8 * 1024 * 1024],
])("a slice of %j is %i bytes", (rate, bytes) => {
  expect(sliceBytesOf(rate)).toBe(bytes);
});

test("a slice is a share of what the bucket had left, unless the stream has stalled since", async () => {
  const pace = { algorithm: "token-bucket", limit: 86_400_000, periodMs: 86_400_000 } as const;
  let nowMs = 0;
  const pacer = { acquire: async () => ({ waitMs: 0, remaining: 64_000_000 }) };
  const payer = new Payer(pacer, { now: () => nowMs }, pace);
  await payer.pay(10_000);
  const sizes = [];
  for (nowMs of [2000, 2001]) sizes.push(await payer.nextBytes());
  expect(sizes).toEqual([1_000_000, 10_000]);
});

test("slices follow a rate that changes under way", async () => {
  const pacer = pacerOf({ limit: 400 });
  for await (const _ of through([new Uint8Array(1300)], pacer)) {
    pacer.current = {
      ...pacer.current,
      ...(pacer.grants.length < 2 ? { burst: 10 } : { limit: 4000, burst: 4000 }),
    };
  }
  expect(pacer.grants).toEqual([100, ...Array(20).fill(10), 1000]);
});

test("a part-filled slice does not wait for the source to end", async () => {
  const { readable, writable } = throttle(pacerOf({ limit: 1e6 }));
  writable.getWriter().write(Uint8Array.of(7));
  expect((await readable.getReader().read()).value).toEqual(Uint8Array.of(7));
});

test("an endless source is read only as far as the next slice, and is cancelled with the reader", async () => {
  const [pull, cancel] = [vi.fn((controller) => controller.enqueue(new Uint8Array(100))), vi.fn()];
  const reader = new ReadableStream({ pull, cancel })
    .pipeThrough(throttle(pacerOf({ limit: 400 })))
    .getReader();
  await reader.read();
  await scheduler.wait(30);
  expect(pull.mock.calls.length).toBeLessThan(6);
  await reader.cancel("enough");
  await vi.waitFor(() => expect(cancel).toHaveBeenCalled());
});

test("a source that breaks breaks the stream", async () => {
  const source = new ReadableStream({ pull: (controller) => controller.error(new Error("broke off")) });
  await expect(
    source
      .pipeThrough(throttle(pacerOf({ limit: 4 })))
      .getReader()
      .read(),
  ).rejects.toThrow("broke off");
});

test("text is refused, as it has no length in bytes", async () => {
  await expect(
    through(["text"], pacerOf({ limit: 4 }))
      .getReader()
      .read(),
  ).rejects.toThrow(/TextEncoderStream/);
});
