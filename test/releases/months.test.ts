import { beforeAll, expect, onTestFinished, test } from "vitest";
import { bundleRelease } from "../../harness/release.ts";
import { Runtime, weir } from "../../harness/runtime.ts";

/* The last release knows no period of several months. Its objects must fail on one, and never guess. */

const MONTHLY = { algorithm: "fixed-window", limit: 3, period: "month", onError: "deny" };
const QUARTERLY = { ...MONTHLY, period: "3 months" };
const SETTINGS = { timeout: "30s" };
const QUOTA = { policy: "quota", key: "k" };

let script: string;
beforeAll(async () => {
  script = await bundleRelease();
});

const current = (POLICIES, options) => weir({ POLICIES, SETTINGS }, options);
const released = async (quota, options) => ({ ...(await current({ quota }, options)), script });

async function start(...workers) {
  const runtime = await Runtime.start(...(await Promise.all(workers)));
  onTestFinished(() => runtime.stop());
  return runtime;
}

test("an old object fails every command that holds one, stores nothing of it, and decides the others", async () => {
  const POLICIES = {
    quota: MONTHLY,
    quarterly: QUARTERLY,
    leased: { ...QUARTERLY, lease: "10s" },
    planned: { ...MONTHLY, plans: { yearly: { period: "year" } } },
  };
  const runtime = await start(
    current(POLICIES, { name: "new", objectsOf: "old" }),
    released(MONTHLY, { name: "old" }),
  );

  // Checks that come at once share calls, so one call holds both kinds.
  const policies = Array(5).fill(Object.keys(POLICIES)).flat();
  const decisions = await Promise.all(
    policies.map((policy) => runtime.call("check", { policy, key: "k", plan: "yearly" })),
  );
  expect(decisions.filter(({ allowed }) => allowed).map(({ policy }) => policy)).toEqual(
    Array(3).fill("quota"),
  );
  expect(decisions.map(({ degraded = false }) => degraded)).toEqual(
    policies.map((policy) => policy !== "quota"),
  );

  for (const [operation, body] of [
    ["set-rate", { ...QUOTA, rate: "5/year" }],
    ["set-plan", { key: "k", plan: "yearly" }],
    ["charge", { policy: "quarterly", key: "k", cost: 1 }],
    ["top-up", { policy: "quarterly", key: "k", permits: 1 }],
  ])
    await expect(runtime.call(operation, body), operation).rejects.toThrow(/503.*older release/);
  expect(await runtime.call("inspect", { key: "k" }, runtime.urlOf("old"))).toEqual({
    key: "k",
    buckets: [expect.objectContaining({ policy: "quota", used: 3 })],
    rates: [],
    blocks: [],
  });
});

test.each([{}, { lease: "10s" }])(
  "an old Worker with %j keeps to one that a new object has stored",
  async (more) => {
    const runtime = await start(
      released({ ...MONTHLY, ...more }, { name: "old", objectsOf: "new" }),
      current({ quota: MONTHLY }, { name: "new" }),
    );
    await runtime.call("set-rate", { ...QUOTA, rate: "20/year" }, runtime.urlOf("new"));
    let granted = 0;
    for (let call = 0; call < 30; call++) if ((await runtime.call("check", QUOTA)).allowed) granted++;
    expect(granted).toBe(20);
  },
);

test.each([
  ["its policy", QUARTERLY, undefined],
  ["its stored rate", MONTHLY, "3/year"],
])("a rollback fails for a key with one in %s, and erases nothing", async (_title, quota, rate) => {
  const runtime = await start(current({ quota }));
  if (rate) await runtime.call("set-rate", { ...QUOTA, rate });
  await runtime.call("check", { ...QUOTA, cost: 2 });

  await runtime.restart([await released(MONTHLY)]);
  expect(await runtime.call("check", QUOTA)).toMatchObject({ allowed: false, degraded: true });
  await runtime.restart([await current({ quota })]);
  expect(await runtime.call("check", QUOTA)).toMatchObject({ allowed: true, used: 3, remaining: 0 });
});

test("what is owed under one holds up none of the key's other policies", async () => {
  const POLICIES = { quota: MONTHLY, quarterly: { ...QUARTERLY, onError: "local" } };
  const runtime = await start(
    current(POLICIES, { name: "new", objectsOf: "old" }),
    released(MONTHLY, { name: "old" }),
  );
  expect(await runtime.call("check", { policy: "quarterly", key: "k" })).toMatchObject({ degraded: true });
  const decision = await runtime.call("check", QUOTA);
  expect([decision.allowed, decision.degraded]).toEqual([true, undefined]);
});
