import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { bundle } from "../../harness/bundle.ts";
import { bundleRelease } from "../../harness/release.ts";
import { Runtime, weir } from "../../harness/runtime.ts";

/* Leases and overdrafts are granted by a Worker and counted by an object, which in a deploy are of different releases. */

const PLAIN = { limit: 50, period: "366d", onError: "deny" };
const CHECK = { policy: "p", key: "k" };

const scripts = {};
beforeAll(async () => {
  scripts.released = await bundleRelease();
  scripts.current = await bundle("src/index.ts");
});

describe.each([
  { worker: "current", objects: "released" },
  { worker: "released", objects: "current" },
])("a $worker Worker with $objects objects", ({ worker, objects }) => {
  const workerOf = async (name, release, policy) => ({
    ...(await weir(
      { POLICIES: { p: policy }, SETTINGS: { timeout: "30s" } },
      { name, objectsOf: "objects" },
    )),
    script: scripts[release],
  });

  async function start(policy) {
    const runtime = await Runtime.start(
      await workerOf("objects", objects, PLAIN),
      await workerOf("front", worker, { ...PLAIN, ...policy }),
    );
    onTestFinished(() => runtime.stop());
    async function grants(name, count) {
      const decisions = [];
      for (let left = count; left > 0; left--)
        decisions.push(await runtime.call("check", CHECK, runtime.urlOf(name)));
      return decisions.filter(({ allowed }) => allowed);
    }
    const bucket = async () => (await runtime.call("inspect", { key: "k" })).buckets[0];
    return { runtime, grants, bucket };
  }

  test("grants from leases, and exactly the limit", async () => {
    const { grants } = await start({ lease: "10s" });
    const granted = await grants("front", 60);
    expect([granted.length, granted.some(({ estimated }) => estimated)]).toEqual([50, true]);
  });

  test("has its overdraft counted", async () => {
    const { grants, bucket } = await start({ overdraft: 10 });
    expect(await grants("front", 1)).toMatchObject([{ estimated: true }]);
    await vi.waitFor(async () => expect(await bucket()).toMatchObject({ used: 1 }), { timeout: 20_000 });
    expect(await grants("objects", 60)).toHaveLength(49);
  });

  test("keeps its lease from everybody else, when the objects change their release too", async () => {
    const { runtime, grants, bucket } = await start({ lease: "20s" });
    expect(await grants("front", 3)).toHaveLength(3);
    const { remaining, leased } = await bucket();
    expect([leased > 0, remaining + leased]).toEqual([true, 47]);
    expect(await grants("objects", 1)).toHaveLength(1);
    await runtime.restart([await workerOf("objects", worker, PLAIN)]);
    expect(await grants("objects", 60)).toHaveLength(remaining - 1);
  });
});
