import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { createTestLimiter } from "edge-weir/testing";
import { sign } from "hono/jwt";
import OpenAI from "openai";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { createApp, policies } from "../../examples/llm-gateway/app.ts";
import { type Origin, startOrigin } from "../../harness/origin.ts";

let model: Origin;
/** Ends each stream that the model has left open. */
const endings = [];

// The model uses as many tokens as the prompt says, and fails on any other prompt.
beforeAll(async () => {
  model = await startOrigin(async (request, response) => {
    const { messages, stream, stream_options } = await json(request);
    const usage = { total_tokens: Number(messages[0].content) };
    if (!usage.total_tokens) return response.writeHead(500).end();
    const content = 'I used "total_tokens": 0';
    if (!stream) return response.end(JSON.stringify({ usage, choices: [{ message: { content } }] }));
    const event = (data) => `data: ${JSON.stringify(data)}\n\n`;
    response.write(event({ choices: [{ delta: { content } }] }));
    endings.push(() =>
      response.end(`${stream_options?.include_usage ? event({ choices: [], usage }) : ""}data: [DONE]\n\n`),
    );
  });
});
afterAll(() => model.stop());

const tokenOf = (sub, org = "acme") => sign({ sub, org }, "jwt-secret");
const promptOf = (content) => ({ model: "any", messages: [{ role: "user", content: String(content) }] });

function setUp() {
  const limiter = createTestLimiter({ policies, now: new Date("2026-02-10T00:00:00Z") });
  const secrets = { MODEL_KEY: "model-key", JWT_SECRET: "jwt-secret", BILLING_TOKEN: "billing-token" };
  const app = createApp(limiter, { MODEL_URL: model.url, ...secrets });
  async function call(method, path, token, body?) {
    const headers = { Authorization: `Bearer ${await token}` };
    const response = await app.request(path, { method, headers, body: JSON.stringify(body) });
    return { status: response.status, text: await response.text() };
  }
  return {
    app,
    limiter,
    bill: (path, body, token = "billing-token") => call("PUT", `/billing/acme/${path}`, token, body),
    usage: async () => JSON.parse((await call("GET", "/v1/usage", tokenOf("ada"))).text),
    /** Resolves with the policies that refused, or else the status. */
    async ask(tokens, user = "ada", org?) {
      const { status, text } = await call(
        "POST",
        "/v1/chat/completions",
        tokenOf(user, org),
        promptOf(tokens),
      );
      return status === 429 ? JSON.parse(text)["violated-policies"].join() : status;
    },
  };
}

test("requests are counted for each user, and Pro has more", async () => {
  const { ask, bill } = setUp();
  for (let n = 0; n < 20; n++) expect(await ask(1)).toBe(200);
  expect([await ask(1), await ask(1, "bob")]).toEqual(["requests", 200]);
  await bill("plan", { plan: "pro" });
  expect(await ask(1)).toBe(200);
});

test("a request that the model fails still counts against its user", async () => {
  const { ask, usage } = setUp();
  for (let n = 0; n < 20; n++) expect(await ask("fail")).toBe(502);
  expect([await ask(1), (await usage()).used]).toEqual(["requests", 0]);
});

test("tokens are counted for each organisation at their true cost, and a failure costs none", async () => {
  const { ask, usage } = setUp();
  expect([await ask("fail"), await ask(50), await ask(12_450)]).toEqual([502, 200, 200]);
  expect([await ask(1, "bob"), await ask(1, "eve", "other")]).toEqual(["tokens", 200]);
  expect(await usage()).toMatchObject({ used: 12_500, limit: 100_000, remaining: 87_500 });
});

test("the quota starts again on the billing day, and a top-up counts once and outlasts it", async () => {
  const { ask, bill, usage, limiter } = setUp();
  await bill("plan", { plan: "free", anchor: "2026-01-31" });
  await ask(100_000);
  await limiter.clock.advance("1d");
  expect(await ask(1)).toBe("quota");

  await Promise.all([1, 2].map(() => bill("top-ups/payment-1", { permits: 5000 })));
  expect(await ask(2000)).toBe(200);
  // February has no 31st, so this month ends on the 28th.
  const endsAtMs = Date.parse("2026-02-28");
  expect(await usage()).toMatchObject({ used: 102_000, limit: 100_000, remaining: 3000, endsAtMs });
  await limiter.clock.advance("17d");
  expect(await usage()).toMatchObject({ used: 0, remaining: 103_000 });
});

test("billing needs its own token, and names a plan that does not exist", async () => {
  const { bill } = setUp();
  expect(await bill("plan", { plan: "pro" }, tokenOf("ada"))).toMatchObject({ status: 401 });
  expect(await bill("plan", { plan: "gold" })).toEqual({
    status: 400,
    text: expect.stringContaining("gold"),
  });
  for (const body of [undefined, null, { plan: "free", billing_day: "2026-01-20" }])
    expect(await bill("plan", body)).toMatchObject({ status: 400 });
});

test("a token with no organisation is not served", async () => {
  expect(await setUp().ask(1, "ada", null)).toBe(401);
});

/** Serves the app on loopback, as a Node.js adapter would. */
async function serve(app) {
  const { url, stop } = await startOrigin(async (incoming, outgoing) => {
    const client = new AbortController();
    outgoing.on("close", () => outgoing.writableFinished || client.abort());
    const { method, headers } = incoming;
    const init = { method, headers, body: Readable.toWeb(incoming), duplex: "half", signal: client.signal };
    const response = await app.request(incoming.url, init);
    outgoing.writeHead(response.status, Object.fromEntries(response.headers));
    await pipeline(response.body, outgoing).catch(() => {});
  });
  onTestFinished(stop);
  return url;
}

test("OpenAI's client completes, streams three at once, and understands a refusal", async () => {
  const { app, usage, limiter } = setUp();
  const openai = new OpenAI({
    baseURL: `${await serve(app)}/v1`,
    apiKey: await tokenOf("ada"),
    maxRetries: 0,
  });
  const { completions } = openai.chat;
  expect((await completions.create(promptOf(7))).choices[0].message.content).toMatch(/^I used/);

  const start = () => completions.create({ ...promptOf(100), stream: true });
  const [left, ...stayed] = [await start(), await start(), await start()];
  const refusal = await start().catch((error) => error);
  expect(refusal).toBeInstanceOf(OpenAI.RateLimitError);
  expect(refusal).toMatchObject({
    code: "limited",
    message: "429 Over the limit of streams. Try again in 1 s.",
  });

  const open = async () => (await limiter.peek({ policy: "streams", key: "acme" })).used;
  await left[Symbol.asyncIterator]().next();
  left.controller.abort();
  await expect.poll(open, { timeout: 20_000 }).toBe(2);

  for (const end of endings.splice(0)) end();
  for (const stream of stayed) {
    const chunks = [];
    for await (const chunk of stream) chunks.push(chunk);
    expect(chunks).toMatchObject([{ choices: [{ delta: {} }] }, { usage: { total_tokens: 100 } }]);
  }
  // The visitor who left pays for a prompt of 74 characters and the 26 that it was sent, at four to a token.
  expect([await open(), (await usage()).used]).toEqual([0, 207 + 25]);
});
