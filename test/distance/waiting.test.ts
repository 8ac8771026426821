import { describe, expect, test } from "vitest";
import { createNetwork, times } from "./network.ts";

const ADDRESS = "192.0.2.7";
const other = (index) => `198.51.${index >> 8}.${index & 255}`;
const forwardedAtMs = (visits) =>
  visits
    .filter(({ refusedBy }) => !refusedBy)
    .map(({ atMs }) => atMs)
    .sort((a, b) => a - b);

describe("an address rule before a global one that waits", () => {
  const siteWith = (address, site, maxWait = "30s", addressWait = 0) => ({
    policies: { address, site },
    rules: [
      { policy: "address", maxWait: addressWait },
      { policy: "site", key: "global", maxWait },
    ],
  });

  test.each(["token-bucket", "sliding-window", "fixed-window"])(
    "holds as the origin sees it, as a %s",
    async (algorithm) => {
      const site = { algorithm: "sliding-window", limit: 50, period: "5s" };
      const { worker, play, wait } = createNetwork(siteWith({ algorithm, limit: 2, period: "1s" }, site));
      const { visit } = worker();
      const visits = await play(async () => {
        await times(50, (index) => visit(other(index)));
        return times(9, (index) => wait(500 * index).then(() => visit(ADDRESS)));
      });
      // All nine would get their turn when the global window opens, after 5 s.
      expect(forwardedAtMs(visits).map((atMs) => Math.floor(atMs / 1000))).toEqual([5, 5]);
      expect(visits.filter(({ refusedBy }) => refusedBy === "address")).toHaveLength(7);
    },
  );

  test("a request that is refused because it does not fit gives its place back", () => {
    const site = { algorithm: "sliding-window", limit: 3, period: "5s" };
    const { worker, play, wait } = createNetwork(siteWith({ limit: 1, period: "100ms" }, site), 100);
    const weir = worker();
    return play(async () => {
      await times(3, (index) => weir.visit(other(index)));
      const visits = await times(2, (index) => wait(150 * index).then(() => weir.visit(ADDRESS)));
      expect(visits.map(({ refusedBy }) => refusedBy)).toEqual([undefined, "address"]);
      expect(await weir.peek({ policy: "site", key: "global" })).toMatchObject({ remaining: 2 });
    });
  });

  test("a queue that others have filled gets nobody blocked", () => {
    const { worker, play, wait } = createNetwork(
      siteWith({ limit: 3, period: "1s", blockFor: "1m" }, { limit: 1, period: "1s" }),
    );
    const { visit } = worker();
    return play(async () => {
      times(6, (index) => visit(other(index)));
      const visits = await times(4, (index) => wait(10 + 1000 * index).then(() => visit(ADDRESS)));
      expect(visits.map(({ refusedBy }) => refusedBy)).toEqual([undefined, undefined, undefined, "address"]);
      await wait(5000);
      expect((await visit(ADDRESS)).refusedBy).toBeUndefined();
    });
  });

  test("no request is held past its largest maxWait", async () => {
    const options = siteWith(
      { limit: 1, period: "1500ms", burst: 2 },
      { limit: 1, period: "1s" },
      "2s",
      "2s",
    );
    const { worker, play, wait } = createNetwork(options);
    const { visit } = worker();
    const [own] = await play(() =>
      Promise.all([times(3, () => visit(ADDRESS)), wait(1400).then(() => visit(other(0)))]),
    );
    // The third waits 1.5 s for its address, and would then wait 1.5 s more for the site.
    expect(own.map(({ refusedBy, atMs }) => [refusedBy, Math.floor(atMs / 100)])).toEqual([
      [undefined, 0],
      [undefined, 10],
      ["site", 15],
    ]);
  });

  test("places that a visitor leaves are used, and that visitor is limited", () => {
    const { worker, play, wait } = createNetwork(
      siteWith({ limit: 10, period: "1m" }, { limit: 5, period: "1s", burst: 1 }),
    );
    const { visit } = worker();
    return play(async () => {
      await visit(other(0));
      let [refusals, leavePrevious] = [0, () => {}];
      for (let count = 0; count < 200; count++) {
        const leaving = new AbortController();
        const visiting = visit(ADDRESS, leaving.signal).then(
          ({ refusedBy }) => refusedBy && refusals++,
          () => {},
        );
        await Promise.race([visiting, wait(8)]);
        leavePrevious();
        leavePrevious = () => leaving.abort();
      }
      expect(refusals).toBe(190);
      expect(forwardedAtMs(await times(100, (index) => visit(other(index + 1))))).toHaveLength(100);
    });
  });
});

describe.each([
  ["the API", (weir) => weir],
  ["the client", (weir) => weir.client],
])("acquire with an id, through %s", (_name, through) => {
  const options = { policies: { vendor: { limit: 1, period: "2s" } } };
  const request = (id) => ({ policy: "vendor", key: "k", id });

  test("keeps its place when it is retried and the first connection then resets", async () => {
    const { worker, play, wait, nowMs } = createNetwork(options, 10);
    const weir = through(worker());
    async function job(id) {
      const first = new AbortController();
      weir.acquire(request(id), first.signal).catch(() => {});
      await wait(30);
      const retry = weir.acquire(request(id));
      await wait(30);
      first.abort();
      await retry;
      return Math.floor(nowMs() / 1000);
    }
    const seconds = await play(async () => {
      await weir.check(request("first"));
      return times(5, (index) => wait(100 * index).then(() => job(`job-${index}`)));
    });
    expect(seconds).toEqual([2, 4, 6, 8, 10]);
  });

  test("gives its place back when it was never retried", () => {
    const { worker, play, wait } = createNetwork(options, 10);
    const weir = through(worker());
    return play(async () => {
      await weir.check(request("first"));
      const leaving = new AbortController();
      wait(100).then(() => leaving.abort("left"));
      await expect(weir.acquire(request("job"), leaving.signal)).rejects.toBe("left");
      expect((await weir.peek(request("next"))).retryAfterMs).toBeLessThan(2000);
    });
  });
});
