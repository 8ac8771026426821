import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { type Origin, startOrigin } from "../../harness/origin.ts";
import { Runtime, weir } from "../../harness/runtime.ts";
import { send, statusesOf } from "../support/send.ts";

const quota = (more) => ({ limit: 200, period: "366d", ...more });
const POLICIES = {
  short: quota({ lease: "1s" }),
  long: quota({ lease: "20s" }),
  lent: quota({ overdraft: 20 }),
};
const FRONTS = ["a", "b", "c"];

const CALLER = `export default {
  async fetch(request, env) {
    return Response.json(await env.WEIR.check({ policy: "long", key: "rpc" }));
  },
};`;

let origin: Origin;
let runtime: Runtime;
beforeAll(async () => {
  origin = await startOrigin();
  const RULES = Object.keys(POLICIES).map((policy) => ({ path: `/${policy}`, policy }));
  const vars = { ORIGIN: origin.url, POLICIES, RULES, SETTINGS: { timeout: "30s" } };
  const fronts = await Promise.all(FRONTS.map((name) => weir(vars, { name, objectsOf: "a" })));
  const serviceBindings = { WEIR: { name: "b", entrypoint: "Limiter" } };
  runtime = await Runtime.start(...fronts, { name: "caller", script: CALLER, serviceBindings });
});
afterAll(() => Promise.all([runtime?.stop(), origin?.stop()]));

const eventually = (assertion) => vi.waitFor(assertion, { timeout: 20_000, interval: 100 });
const bucketOf = async (key) => (await runtime.call("inspect", { key })).buckets[0];

/** Returns how many of the requests were let through. They take turns between the Workers. */
async function flood(path, ip, count) {
  const visit = (_, index) => send(runtime.urlOf(FRONTS[index % FRONTS.length]), path, { ip });
  return (await Promise.all(Array.from({ length: count }, visit))).filter(({ status }) => status === 200)
    .length;
}

test("the API and RPC grant from a lease, and say so", async () => {
  const callers = [
    () => runtime.call("check", { policy: "long", key: "json" }),
    async () => (await fetch(runtime.urlOf("caller"))).json(),
  ];
  for (const check of callers) {
    const decisions = [];
    while (decisions.length < 4) decisions.push(await check());
    expect(decisions.map(({ remaining }) => remaining)).toEqual([199, 198, 197, 196]);
    expect(decisions.map(({ estimated }) => estimated)).toEqual([undefined, undefined, undefined, true]);
  }
  expect((await runtime.call("get-config")).policies).toMatchObject([{ lease: "1s" }, {}, { overdraft: 20 }]);
});

test("a lease is handed in after its request has ended, and a flood then gets exactly the limit", async () => {
  const ip = "192.0.2.1";
  expect(await statusesOf([1, 2, 3, 4, 5], () => send(runtime.url, "/short", { ip }))).toEqual(
    Array(5).fill(200),
  );
  await eventually(async () => expect((await bucketOf(`ip:${ip}`)).remaining).toBe(195));
  let granted = 5;
  await eventually(async () => {
    granted += await flood("/short", ip, 150);
    expect(granted).toBeGreaterThanOrEqual(200);
  });
  expect(granted + (await flood("/short", ip, 150))).toBe(200);
});

test("an overdraft is bounded, and every permit of it is counted", async () => {
  const key = "ip:192.0.2.2";
  const granted = await flood("/lent", "192.0.2.2", 400);
  expect(granted).toBeGreaterThanOrEqual(200);
  expect(granted).toBeLessThanOrEqual(200 + 20 * FRONTS.length);
  await runtime.call("set-rate", { policy: "lent", key, rate: { limit: 1000, period: "366d" } });
  await eventually(async () => expect((await bucketOf(key)).remaining).toBe(1000 - granted));
  expect(runtime.logs.filter((line) => !line.includes('"admin-action"'))).toEqual([]);
});

test("a lease is still set aside after a kill", async () => {
  const ip = "192.0.2.3";
  await statusesOf([1, 2, 3, 4, 5], () => send(runtime.url, "/long", { ip }));
  const { remaining, leased } = await bucketOf(`ip:${ip}`);
  expect(leased).toBeGreaterThan(0);
  await runtime.restart();
  expect(await bucketOf(`ip:${ip}`)).toMatchObject({ remaining, leased });
});
