import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { startOrigin } from "../../harness/origin.ts";
import { Runtime, weir } from "../../harness/runtime.ts";
import { send } from "../support/send.ts";

const SECRET = "T000-B000-s3cret";

test("a webhook hears once that the origin is down and once that it is back, across crashes and a failure", async () => {
  let isDown = true;
  const origin = await startOrigin((_request, response) => response.writeHead(isDown ? 503 : 200).end());
  const posts = [];
  const webhook = await startOrigin(async (request, response) => {
    const { method, url, headers } = request;
    posts.push({ method, url, type: headers["content-type"], body: await json(request), response });
  });
  const runtime = await Runtime.start(
    await weir({
      ORIGIN: origin.url,
      ALERT_URL: ` ${webhook.url}/${SECRET}?wait=true\n`,
      SETTINGS: { alerts: { for: "1s", minRequests: 1, name: "shop" } },
    }),
  );
  onTestFinished(() => Promise.all([runtime.stop(), origin.stop(), webhook.stop()]));

  const holding = async () => (await runtime.call("stats")).alerts.map(({ condition }) => condition);
  async function visitUntil(holds) {
    while (!(await holds())) {
      expect((await send(runtime.url, "/")).status).toBe(isDown ? 503 : 200);
      await sleep(100);
    }
  }
  async function acceptAndCrash(post) {
    post.response.writeHead(204).end();
    // A crash before the monitor has noted the answer would rightly repeat the message.
    await sleep(1000);
    await runtime.restart();
  }

  await visitUntil(() => posts.length > 0);
  // The webhook has not answered, and neither visitors nor the monitor wait for it.
  expect((await send(runtime.url, "/")).status).toBe(503);
  expect(await holding()).toEqual(["originErrors"]);
  expect(runtime.logs.join()).not.toContain("alert-failed");

  // The retry needs no traffic.
  posts[0].response.writeHead(500).end();
  await expect.poll(() => posts.length, { timeout: 20_000 }).toBe(2);
  await acceptAndCrash(posts[1]);
  expect(await holding()).toEqual(["originErrors"]);
  const errorCount = async () => (await runtime.call("stats")).origin.errors;
  const errorsBefore = await errorCount();
  await visitUntil(async () => (await errorCount()) > errorsBefore);

  isDown = false;
  await visitUntil(() => posts.length > 2);
  await acceptAndCrash(posts[2]);
  expect(await holding()).toEqual([]);

  const postOf = (pattern) => ({
    method: "POST",
    url: `/${SECRET}?wait=true`,
    type: "application/json",
    body: {
      text: expect.stringMatching(pattern),
      content: expect.stringMatching(pattern),
      allowed_mentions: { parse: [] },
    },
  });
  const down = postOf(/^Weir \(shop\): The origin is failing: 100% /);
  expect(posts.map(({ response, ...post }) => post)).toEqual([down, down, postOf(/The origin is back/)]);
  expect(runtime.logs.map((line) => JSON.parse(line).event)).toEqual([
    "alert-began",
    "alert-failed",
    "alert-ended",
  ]);

  const entries = await readdir(runtime.stateDirectory, { recursive: true, withFileTypes: true });
  const files = entries
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name));
  const stored = Buffer.concat(await Promise.all(files.map((file) => readFile(file))));
  expect([stored.includes("originErrors"), stored.includes(SECRET)]).toEqual([true, false]);
  expect(runtime.logs.join()).not.toContain(SECRET);
}, 120_000);

test("an alert reaches a webhook that wants a password, and takes no unknown field", async () => {
  const origin = await startOrigin((_request, response) => response.writeHead(503).end());
  const posts = [];
  const webhook = await startOrigin(async (request, response) => {
    posts.push({ url: request.url, authorization: request.headers.authorization, body: await json(request) });
    response.end();
  });
  const path = "/v1/spaces/AAAA/messages?key=k&token=t%3D";
  const runtime = await Runtime.start(
    await weir({
      ORIGIN: origin.url,
      ALERT_URL: webhook.url.replace("//", "//zoë:p%40ss:100%@") + path,
      SETTINGS: { alerts: { for: "1s", minRequests: 1 } },
    }),
  );
  onTestFinished(() => Promise.all([runtime.stop(), origin.stop(), webhook.stop()]));

  const visitAndCount = () => send(runtime.url, "/").then(() => posts.length);
  await expect.poll(visitAndCount, { timeout: 40_000, interval: 100 }).toBe(1);
  expect(posts[0]).toEqual({
    url: path,
    authorization: `Basic ${Buffer.from("zoë:p@ss:100%").toString("base64")}`,
    body: { text: expect.stringContaining("The origin is failing") },
  });
  expect(runtime.logs.join()).not.toMatch(/p(@|%40)ss/);
});
