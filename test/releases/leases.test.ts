import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { checkOut, RELEASED_COMMIT } from "../../harness/release.ts";
import { Runtime, weir } from "../../harness/runtime.ts";

/* The deploy that turns leases on meets objects and Workers that know nothing of them, and so does its rollback. */

const PLAIN = { limit: 50, period: "366d", onError: "deny" };
const CHECK = { policy: "p", key: "k" };

let releasedScript: string;
beforeAll(async () => {
  const checkout = await checkOut(RELEASED_COMMIT);
  releasedScript = await checkout.bundle("src/index.ts").finally(checkout.remove);
});

const workerWith = (policy, options) =>
  weir({ POLICIES: { p: policy }, SETTINGS: { timeout: "30s" } }, options);
const released = async (options) => ({ ...(await workerWith(PLAIN, options)), script: releasedScript });

async function start(...workers) {
  const runtime = await Runtime.start(...(await Promise.all(workers)));
  onTestFinished(() => runtime.stop());
  const check = (name) => runtime.call("check", CHECK, runtime.urlOf(name));
  async function granted(name, count) {
    let total = 0;
    for (let left = count; left > 0; left--) if ((await check(name)).allowed) total++;
    return total;
  }
  return { runtime, check, granted };
}

test("an old object lends nothing, and decides every check", async () => {
  const { granted } = await start(
    released({ name: "old" }),
    workerWith({ ...PLAIN, lease: "10s" }, { name: "new", objectsOf: "old" }),
  );
  expect(await granted("new", 60)).toBe(50);
});

test("an old object is paid for an overdraft, and gets no second one", async () => {
  const { runtime, check, granted } = await start(
    released({ name: "old" }),
    workerWith({ ...PLAIN, lease: "10s", overdraft: 10 }, { name: "new", objectsOf: "old" }),
  );
  expect(await check("new")).toMatchObject({ allowed: true, estimated: true });
  await vi.waitFor(async () => expect((await runtime.call("peek", CHECK)).remaining).toBe(49), {
    timeout: 20_000,
  });
  expect(await granted("new", 60)).toBe(49);
});

test("an old Worker gets none of what is leased, from a new object or after a rollback", async () => {
  const { runtime, granted } = await start(
    workerWith({ ...PLAIN, lease: "20s" }, { name: "new" }),
    released({ name: "old", objectsOf: "new" }),
  );
  expect(await granted("new", 3)).toBe(3);
  const [{ remaining, leased }] = (await runtime.call("inspect", { key: "k" })).buckets;
  expect([leased > 0, remaining + leased]).toEqual([true, 47]);
  expect(await granted("old", 1)).toBe(1);
  await runtime.restart([await released({ name: "new" })]);
  expect(await granted("new", 60)).toBe(remaining - 1);
});
