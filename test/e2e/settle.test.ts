import { once } from "node:events";
import { get } from "node:http";
import express from "express";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { rateLimit } from "../../examples/express/app.ts";
import { bundle } from "../../harness/bundle.ts";
import { type Origin, startOrigin } from "../../harness/origin.ts";
import { API_TOKEN, Runtime, weir } from "../../harness/runtime.ts";

const PATIENT = { timeout: 20_000 };
let [runtime, origin]: [Runtime?, Origin?] = [];
/** The origin's responses to "/held", which a test ends. */
const held = [];

/** Its handlers ask the origin for their cost, one before its response and one after. Neither awaits `settle`. */
const APP = `
  import { rateLimit } from "edge-weir/hono";
  import { Hono } from "hono";
  import { streamText } from "hono/streaming";

  const costFrom = async (c) => Number((await fetch(c.env.HELD_URL)).headers.get("X-Tokens-Used"));
  const key = (c) => "ip:" + c.req.header("CF-Connecting-IP");
  export default new Hono()
    .use(rateLimit({ transport: (c) => c.env.WEIR, policy: "quota", key, cost: 500, settle: true }))
    .get("/before", async (c) => {
      c.var.weir.settle(await costFrom(c));
      return c.text("ok");
    })
    .get("/after", (c) =>
      streamText(c, async (stream) => {
        await stream.write("first");
        c.var.weir.settle(await costFrom(c));
      }),
    );`;

beforeAll(async () => {
  origin = await startOrigin((request, response) =>
    request.url === "/held" ? held.push(response) : response.setHeader("X-Tokens-Used", "320").end("ok"),
  );
  runtime = await Runtime.start(
    await weir({
      ORIGIN: origin.url,
      POLICIES: { quota: { algorithm: "sliding-window", limit: 10_000, period: "1d" } },
      RULES: { policy: "quota", cost: 500, settle: "header:x-tokens-used" },
      SETTINGS: { timeout: "30s" },
    }),
    {
      name: "app",
      script: await bundle({ source: APP }),
      bindings: { HELD_URL: `${origin.url}/held` },
      serviceBindings: { WEIR: { name: "weir", entrypoint: "Limiter" } },
    },
  );
});
afterAll(() => Promise.all([runtime.stop(), origin.stop()]));

const usedBy = async (address) =>
  (await runtime.call("peek", { policy: "quota", key: `ip:${address}`, cost: 0 })).used;

test("the proxy settles by a real origin's header, and passes that on", async () => {
  const response = await fetch(runtime.url, { headers: { "CF-Connecting-IP": "192.0.2.1" } });
  expect([await response.text(), response.headers.get("X-Tokens-Used")]).toEqual(["ok", "320"]);
  await expect.poll(() => usedBy("192.0.2.1"), PATIENT).toBe(320);
});

test.each([
  ["the proxy, before the origin answers", "weir", "/held", "192.0.2.2", true],
  ["a handler, before it answers", "app", "/before", "192.0.2.3", true],
  ["a handler, in mid-stream", "app", "/after", "192.0.2.4", true],
  ["nobody, and the handler settles as it answers", "app", "/before", "192.0.2.5", false],
  ["nobody, and the handler settles as its stream ends", "app", "/after", "192.0.2.6", false],
])("the true cost is counted when the visitor leaves %s", async (_, worker, path, address, leaves) => {
  const headers = { "CF-Connecting-IP": address };
  const request = get(runtime.urlOf(worker) + path, { headers, agent: false }).on("error", () => {});
  request.on("response", (response) => response.on("error", () => {}).resume());
  if (path === "/after") await once(request, "response");
  await expect.poll(() => held.length, PATIENT).toBe(1);
  if (leaves) await once(request.socket.resetAndDestroy(), "close");
  // These calls also give the runtime the time to stop a Worker that has declared no work.
  expect([await usedBy(address), await usedBy(address), await usedBy(address)]).toEqual([500, 500, 500]);
  held.pop().setHeader("X-Tokens-Used", "70").end();
  await expect.poll(() => usedBy(address), PATIENT).toBe(70);
});

test("Express counts by status over HTTP", async () => {
  const transport = { url: runtime.url, token: API_TOKEN };
  const limit = rateLimit({ transport, policy: "quota", key: "ip:192.0.2.9", countStatus: 401 });
  const app = express().get("/:status", limit, (req, res) => void res.sendStatus(Number(req.params.status)));
  const { url, stop } = await startOrigin(app);
  onTestFinished(stop);
  for (const status of [401, 200, 401, 200, 200]) await (await fetch(`${url}/${status}`)).text();
  await expect.poll(() => usedBy("192.0.2.9"), PATIENT).toBe(2);
});
