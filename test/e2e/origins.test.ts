import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { startOrigin } from "../../harness/origin.ts";
import { ADMIN_TOKEN, Runtime, weir } from "../../harness/runtime.ts";
import { crawl, startSmallOrigin } from "../support/crawl.ts";
import { send } from "../support/send.ts";

const EVENTUALLY = { timeout: 30_000 };
const [WIKI, BLOG] = ["wiki.example.com", "*.blog.example.com"];
const READ_TOKEN = "local-read-token";

async function start(vars) {
  const runtime = await Runtime.startWithoutDisk(await weir({ READ_TOKEN, ...vars }));
  onTestFinished(() => runtime.stop());
  const visit = (Host, path = "/", { headers = {}, ...init } = {}) =>
    send(runtime.url, path, { ...init, headers: { Host, ...headers } });
  const asBearer = async (token, path, method?) =>
    String(
      (await visit("other.example", path, { method, headers: { Authorization: `Bearer ${token}` } })).body,
    );
  return {
    runtime,
    visit,
    asBearer,
    metrics: async () => (await asBearer(ADMIN_TOKEN, "/_weir/metrics")).split("\n"),
  };
}

/** It redirects to its own name, and tells what it was asked. */
async function startNamed(name) {
  const origin = await startOrigin(({ url, headers }, response) =>
    response
      .writeHead(302, { Location: `${origin.url}/next` })
      .end(`${name} ${url} ${headers["x-forwarded-host"]}`),
  );
  onTestFinished(() => origin.stop());
  return origin;
}

test("each host gets its own origin, name and bucket, and an unknown one 404", async () => {
  const [wiki, blog] = [await startNamed("wiki"), await startNamed("blog")];
  const { runtime, visit, asBearer, metrics } = await start({
    ORIGIN: JSON.stringify({ [WIKI]: wiki.url, [BLOG]: { url: `${blog.url}/base`, rewriteHost: false } }),
    POLICIES: { site: "2/day" },
    RULES: { policy: "site", key: ["host", "ip"] },
    SETTINGS: { rewriteHost: true, timeout: "30s" },
  });
  const seen = async (host, path?) => {
    const { status, body, headers } = await visit(host, path);
    return status === 302 ? `${body} ${headers.location}` : status;
  };

  expect(await seen(WIKI, "/a")).toBe(`wiki /a undefined http://${WIKI}/next`);
  expect(await seen("WIKI.example.com.:8080")).toMatch(/^wiki /);
  expect(await seen(WIKI)).toBe(429);
  expect(await seen("a.blog.example.com", "/b")).toBe(`blog /base/b a.blog.example.com ${blog.url}/next`);
  expect(await seen("b.blog.example.com")).toMatch(/^blog /);
  expect(await seen("a.blog.example.com", "/..%2fsecret")).toBe(400);
  for (let at = 0; at < 20; at++) expect(await seen(`stranger-${at}.example`)).toBe(404);
  expect(JSON.parse((await visit("blog.example.com")).body).error.code).toBe("unknown-host");
  expect(String((await visit("x.example", "/", { headers: { Accept: "text/html" } })).body)).toContain(
    "no site here",
  );
  expect([wiki.count, blog.count, await seen("x.example", "/_weir/health")]).toEqual([2, 2, 200]);

  await expect
    .poll(() => runtime.call("stats"), EVENTUALLY)
    .toMatchObject({
      totals: { allowed: 4, refused: 24 },
      origin: { requests: 4, responses: { "3xx": 4 } },
      origins: [
        { name: WIKI, requests: 2, responses: { "3xx": 2 }, overload: null },
        { name: BLOG, requests: 2, responses: { "3xx": 2 } },
      ],
    });
  expect(JSON.stringify(await runtime.call("stats"))).not.toMatch(/stranger|[ab]\.blog/);
  expect(
    (await metrics()).filter((line) => /responses_total.*3xx|TYPE weir_origin_responses/.test(line)),
  ).toEqual([
    "# TYPE weir_origin_responses_total counter",
    `weir_origin_responses_total{origin="${WIKI}",class="3xx"} 2`,
    `weir_origin_responses_total{origin="${BLOG}",class="3xx"} 2`,
  ]);

  const key = `host:${WIKI}|ip:192.0.2.7`;
  expect(await runtime.call("explain", { url: `https://${WIKI}/`, ip: "192.0.2.7" })).toMatchObject({
    outcome: "refuse",
    origin: WIKI,
    matches: [{ key }],
  });
  expect(await runtime.call("explain", { url: "/" })).toMatchObject({
    status: 404,
    cause: `ORIGIN has no entry for example.com; give a whole URL on one of ${WIKI}, ${BLOG}`,
  });
  const found = await runtime.call("inspect", { key: "https://Wiki.Example.com/ 192.0.2.7", suggest: true });
  expect(JSON.stringify(found)).toContain(key);
  expect((await runtime.call("get-config")).origins).toEqual([
    { hosts: [WIKI], url: wiki.url, rewriteHost: true, overload: null },
    { hosts: [BLOG], url: `${blog.url}/base`, rewriteHost: false, overload: null },
  ]);
  expect(await asBearer(READ_TOKEN, "/_weir/v1/get-config", "POST")).toMatch(
    /^(?!.*127\.0\.0\.1).*wiki\.example/,
  );
  expect(runtime.logs).toEqual([]);
});

test("a crawl that fills one origin turns nobody away from another, whose passes are no good there", async () => {
  const [wiki, other] = [await startSmallOrigin(), await startSmallOrigin()];
  const { runtime, visit, metrics } = await start({
    ORIGIN: { [WIKI]: wiki.url, "*": other.url },
    SETTINGS: { overload: true },
  });
  const page = (host, ip) => visit(host, "/", { ip, headers: { Accept: "text/html" } });
  const stats = () => runtime.call("stats");
  const crawler = crawl(runtime.url, 300, { Host: WIKI });
  await expect.poll(async () => (await stats()).totals.allowed, EVENTUALLY).toBeGreaterThan(10);

  const passOf = async (host) => (await page(host, "192.0.2.9")).headers["set-cookie"][0].split(";")[0];
  const rankAt = async (host, Cookie) =>
    (await runtime.call("explain", { url: `https://${host}/`, ip: "192.0.2.9", headers: { Cookie } })).rank;
  expect([await rankAt(WIKI, await passOf(WIKI)), await rankAt(WIKI, await passOf("example.com"))]).toEqual([
    "regular",
    "newcomer",
  ]);

  crawler.gapMs = 30;
  await expect.poll(async () => (await stats()).turnedAway.newcomer, EVENTUALLY).toBeGreaterThan(0);
  const statuses = [];
  for (let at = 0; at < 20; at++) {
    statuses.push((await page("example.com", `198.51.100.${at}`)).status);
    await sleep(100);
  }
  expect(statuses).toEqual(Array(20).fill(200));
  const full = { fullSinceMs: expect.any(Number) };
  expect(await stats()).toMatchObject({
    overload: full,
    origins: [
      { name: WIKI, overload: full, turnedAway: { newcomer: expect.toSatisfy((count) => count > 0) } },
      { name: "*", overload: { fullSinceMs: null }, turnedAway: { newcomer: 0 } },
    ],
  });
  expect((await metrics()).filter((line) => line.startsWith("weir_origin_full{"))).toEqual([
    `weir_origin_full{origin="${WIKI}"} 1`,
    'weir_origin_full{origin="*"} 0',
  ]);
}, 90_000);
