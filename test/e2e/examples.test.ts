import { once } from "node:events";
import { get, request as post } from "node:http";
import { buffer, json, text } from "node:stream/consumers";
import { gunzipSync, gzipSync } from "node:zlib";
import express from "express";
import { sign } from "hono/jwt";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { unstable_getMiniflareWorkerOptions as optionsOf } from "wrangler";
import { createApp, rateLimit } from "../../examples/express/app.ts";
import { bundle, ROOT } from "../../harness/bundle.ts";
import { type Origin, startOrigin } from "../../harness/origin.ts";
import { API_TOKEN, Runtime, weir } from "../../harness/runtime.ts";

const PATIENT = { timeout: 20_000 };
const FILE = "weir ".repeat(50_000);
const jobs = [];
let [runtime, upstream]: [Runtime?, Origin?] = [];

/** An example as its own wrangler.toml sets it up, but for the URLs that it calls. */
async function example(name, vars = {}) {
  const { workerOptions } = optionsOf(`${ROOT}examples/${name}/wrangler.toml`);
  const script = await bundle(`examples/${name}/worker.ts`);
  return { ...workerOptions, name, script, bindings: { ...workerOptions.bindings, ...vars } };
}

beforeAll(async () => {
  upstream = await startOrigin(async (request, response) => {
    const body = await text(request);
    if (body === "too many") return response.writeHead(429, { "Retry-After": "600" }).end();
    if (request.url === "/partner") return response.end(String(jobs.push({ body, atMs: Date.now() })));
    if (request.url === "/plain") return response.end(FILE);
    if (request.url === "/gzip") return response.setHeader("Content-Encoding", "gzip").end(gzipSync(FILE));
    if (request.url === "/endless") return response.write("first");
    if (body.includes("stalling")) return response.write(`data: {"content":"${"word".repeat(50)}"}\n\n`);
    if (body.includes("endless")) {
      const writing = setInterval(() => response.write("data: {}\n\n"), 20);
      return response.on("close", () => clearInterval(writing));
    }
    response.end('data: {"usage":{"total_tokens":42}}\n\n');
  });
  runtime = await Runtime.start(
    await weir({ POLICIES: { api: { limit: 2, period: "1h" } }, SETTINGS: { timeout: "30s" } }),
    await example("service-binding"),
    await example("hono-embedded"),
    await example("paced-queue", { PARTNER_URL: `${upstream.url}/partner` }),
    await example("fetch-handler", { FILES_URL: upstream.url }),
    await example("llm-gateway", {
      MODEL_URL: `${upstream.url}/model`,
      MODEL_KEY: "model-key",
      JWT_SECRET: "jwt-secret",
      BILLING_TOKEN: "billing-token",
    }),
  );
});
afterAll(() => Promise.all([runtime.stop(), upstream.stop()]));

async function visit(name, { path = "/", address = "192.0.2.7", body = undefined } = {}) {
  const init = {
    method: body === undefined ? "GET" : "POST",
    headers: { "CF-Connecting-IP": address },
    body,
  };
  const response = await fetch(runtime.urlOf(name) + path, init);
  await response.arrayBuffer();
  return response;
}

async function statusesOf(name, visits) {
  const statuses = [];
  for (const each of visits) statuses.push((await visit(name, each)).status);
  return statuses;
}

test("service-binding limits each address", async () => {
  expect(await statusesOf("service-binding", [{}, {}, {}, { address: "192.0.2.8" }])).toEqual([
    200, 200, 429, 200,
  ]);
  expect((await visit("service-binding")).headers.get("Retry-After")).toMatch(/^1\d{3}$/);
});

test("hono-embedded limits each team's exports, and skips the health check", async () => {
  const visits = [..."aaaab"].map((team) => ({ path: `/teams/${team}/exports`, body: "" }));
  expect(await statusesOf("hono-embedded", visits)).toEqual([202, 202, 202, 429, 202]);
  const policiesOf = async (each) => (await visit("hono-embedded", each)).headers.get("RateLimit-Policy");
  expect(await policiesOf(visits[4])).toBe('"exports";q=3;w=3600, "visitors";q=100;w=60');
  expect(await policiesOf({ path: "/health" })).toBeNull();
});

test("paced-queue delivers every job, 5 in each 2 s", async () => {
  const bodies = Array.from({ length: 11 }, (_, index) => `job ${index}`);
  const startMs = Date.now();
  await Promise.all(bodies.map((body) => visit("paced-queue", { body })));
  await vi.waitFor(() => expect(jobs).toHaveLength(11), { timeout: 40_000 });
  expect(jobs.map(({ body }) => body).sort()).toEqual(bodies.sort());
  for (const [index, { atMs }] of jobs.entries()) {
    expect(atMs - startMs).toBeGreaterThanOrEqual(Math.floor(index / 5) * 2000);
  }
});

test("paced-queue pauses for as long as the partner's 429 says", async () => {
  await visit("paced-queue", { body: "too many" });
  const pauses = async () => (await runtime.call("inspect", { key: "partner" })).pauses;
  await expect.poll(pauses, PATIENT).toHaveLength(1);
  expect((await pauses())[0].endsAtMs - Date.now()).toBeGreaterThan(500_000);
});

const download = async (path, address, method = "GET") => {
  const headers = { "CF-Connecting-IP": address, "Accept-Encoding": "gzip" };
  const request = get(runtime.urlOf("fetch-handler") + path, { method, headers, agent: false });
  return (await once(request, "response"))[0].on("error", () => {});
};
const openDownloads = async (address) => {
  const { buckets } = await runtime.call("inspect", { key: `ip:${address}` });
  return buckets.find(({ policy }) => policy === "open-downloads")?.used ?? 0;
};

test("fetch-handler allows two downloads at once, and frees the slot of a visitor who leaves", async () => {
  const start = () => download("/endless", "192.0.2.20");
  const [first, second, third] = [await start(), await start(), await start()];
  expect([first.statusCode, second.statusCode, third.statusCode]).toEqual([200, 200, 429]);
  expect(second.headers.ratelimit).toMatch(/^"downloads";a=58;.*"open-downloads";a=0;/);
  for (const [response, left] of [
    [first, 1],
    [second, 0],
  ]) {
    // On a silent stream, workerd notices only a connection that is reset.
    response.socket.resetAndDestroy();
    await expect.poll(() => openDownloads("192.0.2.20"), PATIENT).toBe(left);
  }
});

test("fetch-handler passes files on whole, compressed or with their length", async () => {
  const plain = await download("/plain", "192.0.2.21");
  expect([plain.headers["content-length"], await text(plain)]).toEqual([String(FILE.length), FILE]);
  expect(gunzipSync(await buffer(await download("/gzip", "192.0.2.21"))).toString()).toBe(FILE);
  await buffer(await download("/plain", "192.0.2.21", "HEAD"));
  expect(await openDownloads("192.0.2.21")).toBe(0);
});

test("llm-gateway bills a stream on real objects, and frees the slot of a visitor who leaves", async () => {
  const headers = { Authorization: `Bearer ${await sign({ sub: "ada", org: "acme" }, "jwt-secret")}` };
  const url = `${runtime.urlOf("llm-gateway")}/v1`;
  const ask = (model) =>
    fetch(`${url}/chat/completions`, {
      method: "POST",
      headers,
      body: JSON.stringify({ model, stream: true }),
    });
  await (await ask("brief")).text();
  expect(await (await fetch(`${url}/usage`, { headers })).json()).toMatchObject({ used: 42 });

  const streams = [await ask("endless"), await ask("endless"), await ask("endless")];
  expect((await ask("brief")).status).toBe(429);
  await Promise.all(streams.map(({ body }) => body.cancel()));
  await expect.poll(async () => (await ask("brief")).status, { ...PATIENT, interval: 200 }).toBe(200);
});

test("llm-gateway bills a visitor who leaves in mid-stream for its prompt and what it was sent", async () => {
  const headers = { Authorization: `Bearer ${await sign({ sub: "ada", org: "leavers" }, "jwt-secret")}` };
  const url = `${runtime.urlOf("llm-gateway")}/v1`;
  const used = async () => (await (await fetch(`${url}/usage`, { headers })).json()).used;
  const prompt = JSON.stringify({ model: "stalling", stream: true });
  const promptTokens = Math.ceil(prompt.length / 4);

  const request = post(`${url}/chat/completions`, { method: "POST", headers, agent: false });
  const [response] = await once(request.end(prompt), "response");
  await once(
    response.on("error", () => {}),
    "data",
  );
  expect(await used()).toBe(promptTokens + 1000);
  response.socket.resetAndDestroy();
  await expect.poll(used, PATIENT).toBe(promptTokens + 50);
});

test("express limits over HTTP, holds a slot until the response ends, and fails open where it says so", async () => {
  const transport = { url: runtime.url, token: API_TOKEN };
  const { url, stop } = await startOrigin(createApp(transport));
  onTestFinished(stop);
  async function echo() {
    const request = post(`${url}/echo`, { method: "POST", agent: false }).on("error", () => {});
    request.write("first");
    return { request, response: (await once(request, "response"))[0].on("error", () => {}) };
  }
  const [first, second, third] = [await echo(), await echo(), await echo()];
  expect(first.response.headers["ratelimit-policy"]).toMatch(/^"visitors-of-app";q=100.*"uploads";q=2/);
  expect([third.response.statusCode, third.response.headers["retry-after"]]).toEqual([429, "1"]);
  expect(await json(third.response)).toMatchObject({ "violated-policies": ["uploads"] });

  first.request.end();
  second.request.destroy();
  const policies = async () =>
    (await runtime.call("inspect", { key: "ip:127.0.0.1" })).buckets.map(({ policy }) => policy);
  await expect.poll(policies, PATIENT).not.toContain("uploads");

  const broken = await startOrigin((request) => request.socket.destroy());
  const cutOff = await startOrigin(createApp({ ...transport, url: broken.url }));
  onTestFinished(() => Promise.all([broken.stop(), cutOff.stop()]));
  const statuses = [
    (await fetch(cutOff.url)).status,
    (await fetch(`${cutOff.url}/echo`, { method: "POST" })).status,
  ];
  expect(statuses).toEqual([200, 503]);
});

test("express holds the slot of a visitor who has left until the handler answers", async () => {
  const transport = { url: runtime.url, token: API_TOKEN };
  const slot = { policy: { name: "reports", algorithm: "concurrency", limit: 1 }, key: "ada" };
  const handling = [];
  const app = express().get("/", rateLimit({ transport, ...slot }), (_req, res) => void handling.push(res));
  const { url, stop } = await startOrigin(app);
  onTestFinished(stop);
  const used = async () => (await runtime.call("peek", slot)).used;

  const request = post(url, { agent: false }).on("error", () => {});
  request.end();
  await expect.poll(() => handling.length, PATIENT).toBe(1);
  request.destroy();
  await once(handling[0], "close");
  expect([await used(), await used(), await used()]).toEqual([1, 1, 1]);
  handling[0].send("done");
  await expect.poll(used, PATIENT).toBe(0);
});
