import { describe, expect, test, vi } from "vitest";
import { decide } from "../../src/limiter/decide.ts";
import { pace } from "../../src/proxy/pace.ts";
import { routeFor } from "../support/route.ts";
import { createNetwork, times } from "./network.ts";

// Node.js lacks this stream, and what it does with the length is not under test here. It copies what is written.
vi.stubGlobal("FixedLengthStream", function FixedLengthStream() {
  return new TransformStream({ transform: (chunk, controller) => controller.enqueue(chunk.slice()) });
});

const KEY = "ip:192.0.2.1";
/** One byte a millisecond, so that a slice's size is also its time. */
const RATE = { limit: 1000, period: "1s", burst: 4000 };
const bytesOf = (arrivals) => arrivals.reduce((total, { bytes }) => total + bytes, 0);
const gapsOf = (arrivals) => arrivals.slice(1).map(({ atMs }, index) => atMs - arrivals[index].atMs);
const between = (arrivals, fromMs, toMs) => arrivals.filter(({ atMs }) => atMs >= fromMs && atMs < toMs);

function createSite(policy, legMs = 20, morePolicies = {}) {
  const policies = { bytes: policy, ...morePolicies };
  const rules = [{ policy: Object.keys(policies), cost: "response-bytes" }];
  const network = createNetwork({ policies, rules }, legMs);

  /** Returns what arrived when. The origin sends `chunkBytes` at each multiple of `pauseMs`. */
  async function download(bytes, { chunkBytes = bytes, pauseMs = 0, hasLength = false, signal } = {}) {
    const { context, config } = network.worker();
    const { checks } = await routeFor(config, "/", { headers: { "CF-Connecting-IP": "192.0.2.1" } });
    const grants = await decide(context, checks, { hold: {} });
    async function* send() {
      for (let leftBytes = bytes, atMs = pauseMs; leftBytes > 0; leftBytes -= chunkBytes, atMs += pauseMs) {
        if (atMs > network.nowMs()) await network.wait(atMs - network.nowMs());
        yield new Uint8Array(Math.min(leftBytes, chunkBytes));
      }
    }
    const chunks = send();
    async function pull(controller) {
      const { done, value } = await chunks.next();
      if (!done) return controller.enqueue(value);
      controller.close();
      controller.byobRequest?.respond(0);
    }
    const answer = new Response(new ReadableStream({ type: "bytes", pull }), {
      headers: hasLength ? { "Content-Length": bytes } : {},
    });
    const arrivals = [];
    for await (const chunk of pace(answer, grants, checks, signal ?? new AbortController().signal).body)
      arrivals.push({ atMs: network.nowMs(), bytes: chunk.byteLength });
    expect(bytesOf(arrivals)).toBe(bytes);
    return arrivals;
  }
  return { ...network, download };
}

/** No span may hold more than the burst and what the span refills. Waits are rounded to whole milliseconds. */
function expectWithinRate(arrivals) {
  let [usedBytes, lastMs] = [0, 0];
  for (const { atMs, bytes } of arrivals.toSorted((a, b) => a.atMs - b.atMs)) {
    [usedBytes, lastMs] = [Math.max(0, usedBytes - (atMs - lastMs)) + bytes, atMs];
    expect(usedBytes).toBeLessThanOrEqual(RATE.burst + 1);
  }
}

describe("a download by itself", () => {
  test("takes a quarter of a second at a time for two seconds, and never more than two seconds", async () => {
    const { play, download } = createSite(RATE);
    const arrivals = await play(() => download(60_000));
    expect(new Set(between(arrivals, 0, 2000).map(({ bytes }) => bytes))).toEqual(new Set([250]));
    expect(Math.max(...gapsOf(arrivals))).toBe(2000);
    expectWithinRate(arrivals);
  });

  test.each([
    [4000, 1, 355],
    [4000, 150, 355],
    [1000, 1, 650],
  ])(
    "with a burst of %i and %i ms to the object, ten minutes take under %i calls",
    async (burst, legMs, count) => {
      const { play, download, calls } = createSite({ ...RATE, burst }, legMs);
      const arrivals = await play(() => download(600_000 + burst));
      expect(calls.length).toBeLessThan(count);
      expect(arrivals.at(-1).atMs).toBeLessThan(602_000);
    },
  );

  test("holds at most 2 MiB, and takes that much of a large quota at once", async () => {
    const { play, download, calls } = createSite({ algorithm: "fixed-window", limit: 1e10, period: "month" });
    await play(() => download(10_000_000));
    expect(Math.max(...calls.map(({ commands }) => commands[0].checks[0].cost))).toBe(2 * 1024 * 1024);
    expect(calls).toHaveLength(7);
  });

  test.each(["smooth", "fixed-window", "sliding-window"])(
    "keeps its first size under %s",
    async (algorithm) => {
      const { play, download } = createSite({ algorithm, limit: 1000, period: "1s" });
      const arrivals = await play(() => download(20_000));
      expect(new Set(arrivals.map(({ bytes }) => bytes))).toEqual(new Set([250]));
    },
  );

  test.each([800, 1000, 1300, 10_000])(
    "keeps up with the lower rate beside a policy of %i",
    async (limit) => {
      const { play, download } = createSite({ ...RATE, burst: 1000 }, 20, { other: { limit, period: "1s" } });
      const arrivals = await play(() => download(60_000, { hasLength: true }));
      expect(arrivals.at(-1).atMs).toBeLessThan((60_000 / Math.min(limit, RATE.limit)) * 1000);
    },
  );

  test("goes on when its bucket shrinks below a grown slice", async () => {
    const { play, download, wait, worker } = createSite(RATE);
    const rate = { ...RATE, burst: 500 };
    const shrink = () => worker().setRate({ policy: "bytes", key: KEY, rate });
    const [arrivals] = await play(() => Promise.all([download(50_000), wait(30_000).then(shrink)]));
    expect(Math.max(...between(arrivals, 33_000, Infinity).map(({ bytes }) => bytes))).toBe(500);
  });

  test("gives a grown slice back when its visitor leaves", () => {
    const { play, download, wait, worker } = createSite(RATE);
    const leaving = new AbortController();
    const waitForBurstMs = async () =>
      (await worker().peek({ policy: "bytes", key: KEY, cost: RATE.burst })).retryAfterMs;
    return play(async () => {
      const outcome = download(100_000, { signal: leaving.signal }).catch((reason) => reason);
      await wait(30_000);
      expect(await waitForBurstMs()).toBeGreaterThan(RATE.burst);
      leaving.abort("left");
      expect(await outcome).toBe("left");
      expect(await waitForBurstMs()).toBeLessThan(RATE.burst);
    });
  });
});

describe("downloads that share a key", () => {
  test.each([
    [1, 1],
    [1, 100],
    [3, 20],
  ])("get equal shares when %i join a long one, at %i ms from the object", async (count, legMs) => {
    const { play, download, wait } = createSite(RATE, legMs);
    const join = () => wait(30_000).then(() => download(30_000 / (count + 1)));
    const [long, ...newcomers] = await play(() =>
      Promise.all([download(100_000), ...Array.from({ length: count }, join)]),
    );
    const longBytes = bytesOf(between(long, 38_000, 58_000));
    for (const arrivals of newcomers) {
      expect(arrivals[0].atMs - 30_000).toBeLessThan(5000);
      expect(Math.abs(bytesOf(between(arrivals, 38_000, 58_000)) - longBytes)).toBeLessThanOrEqual(250);
    }
    expect(long.at(-2).bytes).toBe(2000);
    expectWithinRate([long, ...newcomers].flat());
  });

  test("pause no longer than their turns take", async () => {
    const { play, download } = createSite(RATE);
    const downloads = await play(() => times(4, () => download(20_000)));
    expect(Math.max(...downloads.flatMap(gapsOf))).toBe(1000);
  });
});

describe("a file, whose length is known,", () => {
  test("takes a second of the rate with one call, and stays within the rate", async () => {
    const { play, download, calls } = createSite(RATE);
    const arrivals = await play(() => download(30_000, { hasLength: true }));
    expect(calls.slice(0, 3).map(({ commands }) => commands[0].checks[0].cost)).toEqual([0, 1000, 250]);
    expectWithinRate(arrivals);
  });

  test("does not make those that start with it wait for its first second", async () => {
    const { play, download } = createSite({ ...RATE, burst: 1000 });
    const downloads = await play(() => times(6, () => download(3000, { hasLength: true })));
    expect(Math.max(...downloads.map(([first]) => first.atMs))).toBeLessThan(2000);
  });
});

describe("a slow origin", () => {
  test.each([50, 3000])("that sends an event every %i ms has each passed on promptly", async (pauseMs) => {
    const { play, download } = createSite(RATE, 1);
    const arrivals = await play(() => download(60_000 / pauseMs, { chunkBytes: 1, pauseMs }));
    let events = 0;
    for (const { atMs, bytes } of arrivals) {
      expect(atMs - (events + 1) * pauseMs).toBeLessThan(130);
      events += bytes;
    }
  });

  test("that sends a file has each chunk passed on at once, and few calls made", async () => {
    const { play, download, calls } = createSite(RATE, 1);
    const arrivals = await play(() => download(6000, { chunkBytes: 5, pauseMs: 50, hasLength: true }));
    expect(calls.length).toBeLessThan(12);
    expect(Math.max(...gapsOf(arrivals))).toBeLessThan(55);
  });
});
