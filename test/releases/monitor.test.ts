import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { startOrigin } from "../../harness/origin.ts";
import { bundleRelease } from "../../harness/release.ts";
import { ADMIN_TOKEN, Runtime, weir } from "../../harness/runtime.ts";
import { crawl, startSmallOrigin } from "../support/crawl.ts";
import { send } from "../support/send.ts";

const EVENTUALLY = { timeout: 20_000 };

let script: string;
beforeAll(async () => {
  script = await bundleRelease();
});

test("the monitor's counts go on through a deploy, a rollback and another deploy", async () => {
  const origin = await startOrigin();
  const POLICIES = { trial: { limit: 1, period: "1d", shadow: true } };
  const current = await weir({
    ORIGIN: origin.url,
    POLICIES,
    RULES: { policy: "trial" },
    SETTINGS: { timeout: "30s" },
  });
  const released = { ...current, script };
  const runtime = await Runtime.start(released);
  onTestFinished(() => Promise.all([runtime.stop(), origin.stop()]));

  const stats = () => runtime.call("stats");
  for (const [round, next] of [current, released, current].entries()) {
    await send(runtime.url, "/", { ip: "192.0.2.7" });
    await expect.poll(stats, EVENTUALLY).toMatchObject({ totals: { allowed: round + 1 } });
    // A crash may lose the last 1.5 s.
    await sleep(2500);
    await runtime.restart([next]);
  }

  expect(await stats()).toMatchObject({
    totals: { allowed: 3, wouldRefuse: 2 },
    policies: [{ policy: "trial", allowed: 3, givenBack: 0 }],
    topAddresses: [{ address: "192.0.2.7", count: 3 }],
  });
  const headers = { Authorization: `Bearer ${ADMIN_TOKEN}` };
  const metrics = await (await fetch(`${runtime.url}/_weir/metrics`, { headers })).text();
  expect(metrics).toContain('weir_decisions_total{policy="trial",outcome="would-refuse"} 2');
  expect(runtime.logs).toEqual([]);
});

test("both releases' Workers show a storm, also after the monitor is rolled back", async () => {
  const vars = { ORIGIN: (await startSmallOrigin()).url };
  const workerOf = (name, more = {}) => weir({ ...vars, ...more }, { name, objectsOf: "objects" });
  const current = [await workerOf("objects"), await workerOf("current", { SETTINGS: { overload: true } })];
  const released = { ...(await workerOf("released")), script };
  const runtime = await Runtime.start(...current, released);
  onTestFinished(() => runtime.stop());
  const statsOf = (worker) => runtime.call("stats", {}, runtime.urlOf(worker));

  const crawler = crawl(runtime.urlOf("current"), 300);
  await expect.poll(async () => (await statsOf("current")).totals.allowed, EVENTUALLY).toBeGreaterThan(10);
  crawler.gapMs = 30;
  await expect
    .poll(async () => (await statsOf("current")).turnedAway.newcomer, EVENTUALLY)
    .toBeGreaterThan(0);
  await crawler.stop();

  async function expectBothToShowIt() {
    const totals = { refused: expect.toSatisfy((count) => count > 0) };
    expect(await statsOf("released")).toMatchObject({ totals, topRefused: [] });
    expect(await statsOf("current")).toMatchObject({ totals, overload: { shadow: false } });
  }
  await expectBothToShowIt();
  // A crash may lose the last 1.5 s.
  await sleep(2500);
  await runtime.restart([{ ...current[0], script }, current[1], released]);
  await expectBothToShowIt();
}, 90_000);

test("bans and changed policies hold from the first request after a deploy, and after a rollback", async () => {
  const origin = await startOrigin();
  const vars = { POLICIES: { site: "2/day" }, RULES: { policy: "site" }, SETTINGS: { timeout: "30s" } };
  const current = await weir({ ORIGIN: origin.url, ...vars });
  const runtime = await Runtime.start({ ...current, script });
  onTestFinished(() => Promise.all([runtime.stop(), origin.stop()]));
  const statuses = async (count, ip) =>
    (await Promise.all(Array.from({ length: count }, () => send(runtime.url, "/", { ip }))))
      .map(({ status }) => status)
      .sort();

  await runtime.call("ban", { address: "192.0.2.7", duration: "1h" });
  await runtime.restart([current]);
  expect(await statuses(15, "192.0.2.7")).toEqual(Array(15).fill(403));

  await runtime.call("set-policy", { policy: "site", change: { limit: 4 } });
  await runtime.restart([{ ...current, script }]);
  expect(await statuses(5, "192.0.2.8")).toEqual([200, 200, 200, 200, 429]);
  expect(await statuses(1, "192.0.2.7")).toEqual([403]);
});

test("an alert that the release could not deliver arrives after a deploy", async () => {
  const origin = await startOrigin((_request, response) => response.writeHead(500).end());
  const posts = [];
  let webhookStatus = 503;
  const webhook = await startOrigin(async (request, response) => {
    posts.push({ status: webhookStatus, text: (await json(request)).text });
    response.writeHead(webhookStatus).end();
  });
  const SETTINGS = { timeout: "30s", alerts: { for: "1s", minRequests: 1 } };
  const vars = { POLICIES: { site: "1000/s" }, RULES: { policy: "site" }, SETTINGS };
  const current = await weir({ ORIGIN: origin.url, ALERT_URL: webhook.url, ...vars });
  const runtime = await Runtime.start({ ...current, script });
  onTestFinished(() => Promise.all([runtime.stop(), origin.stop(), webhook.stop()]));

  const hasFailedToDeliver = async () => {
    await send(runtime.url, "/", { ip: "192.0.2.7" });
    return runtime.logs.some((line) => line.includes("alert-failed"));
  };
  await expect.poll(hasFailedToDeliver, { ...EVENTUALLY, interval: 200 }).toBe(true);
  await runtime.kill();
  webhookStatus = 200;
  await runtime.restart([current]);
  await expect.poll(() => posts.at(-1), EVENTUALLY).toEqual({ status: 200, text: posts[0].text });
  expect(posts[0].text).toContain("origin");
});

test("a table of origins meets the release's Worker, and its monitor", async () => {
  const origin = await startOrigin();
  const workerOf = (name, ORIGIN) =>
    weir({ ORIGIN, SETTINGS: name === "current" ? { overload: true } : {} }, { name, objectsOf: "objects" });
  const objects = await workerOf("objects", origin.url);
  const current = await workerOf("current", { "a.example": origin.url, "*": origin.url });
  const released = { ...(await workerOf("released", origin.url)), script };
  const runtime = await Runtime.start(objects, current, released);
  onTestFinished(() => Promise.all([runtime.stop(), origin.stop()]));
  const statsOf = (worker) => runtime.call("stats", {}, runtime.urlOf(worker));

  for (const [round, next] of [{ ...objects, script }, objects].entries()) {
    for (const worker of ["current", "released"])
      expect((await send(runtime.urlOf(worker), "/", { headers: { Host: "a.example" } })).status).toBe(200);
    for (const worker of ["current", "released"])
      await expect
        .poll(() => statsOf(worker), EVENTUALLY)
        .toMatchObject({ origin: { responses: { "2xx": 2 * round + 2 } } });
    if (round === 0)
      expect((await statsOf("current")).origins).toMatchObject([{ requests: 1 }, { requests: 1 }]);
    // A crash may lose the last 1.5 s.
    await sleep(2500);
    await runtime.restart([next, current, released]);
  }
  expect((await statsOf("current")).origin.requests).toBe(4);
  expect(runtime.logs).toEqual([]);
});
