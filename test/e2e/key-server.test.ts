import { afterAll, beforeAll, expect, test } from "vitest";
import { type Origin, startOrigin } from "../../harness/origin.ts";
import { Runtime } from "../../harness/runtime.ts";
import { send } from "../support/send.ts";
import { bearing, newSigner, publishing, startKeyServer, weirWithSkippingClock } from "../support/tokens.ts";

const COOLDOWN_MS = 3000;
const MAX_AGE_MS = 300_000;
const POLICIES = { many: "1000/hour", two: "2/day" };
const RULES = [
  { path: "/strict", policy: "many", key: "jwt:sub", onMissingKey: "reject" },
  { path: "/lax", policy: "two", key: "jwt:sub", onMissingKey: "skip" },
];

const [old, next, third] = await Promise.all(["old", "next", "third"].map((kid) => newSigner(kid)));
const [oldToken, nextToken] = await Promise.all([old, next].map((signer) => signer.sign({ sub: "hush" })));
const failing = (response) => response.writeHead(500).end();

/** Each test has an isolate and a key server of its own. */
const sites = {};
let origin: Origin;
let runtime: Runtime;
beforeAll(async () => {
  origin = await startOrigin();
  const workers = [];
  for (const name of ["rotating", "ageing", "down", "hung"]) {
    const server = await startKeyServer(publishing(old));
    const SETTINGS = {
      timeout: "30s",
      monitor: false,
      jwt: { jwksUrl: server.url, issuer: "*", audience: "*" },
    };
    workers.push(await weirWithSkippingClock({ ORIGIN: origin.url, POLICIES, RULES, SETTINGS }, name));
    const statusOf = async (token, { skipMs = 0, path = "/strict" } = {}) =>
      (await send(runtime.urlOf(name), path, { headers: { ...bearing(token), "X-Skip-Ms": skipMs } })).status;
    sites[name] = { server, statusOf };
  }
  runtime = await Runtime.start(...workers);
});
afterAll(() =>
  Promise.all(
    [runtime, origin, ...Object.values(sites).map(({ server }) => server)].map((one) => one.stop()),
  ),
);

/** Makes the server keep its next caller waiting, and resolves with that caller's response. */
const holdNext = (server) => new Promise((resolve) => Object.assign(server, { answer: resolve }));

test("a new key is fetched when a token names it, and invented ones cannot flood the server", async () => {
  const { server, statusOf } = sites.rotating;
  const invented = await Promise.all(Array.from({ length: 20 }, (_, n) => next.sign({}, { kid: `k${n}` })));
  const statuses = await Promise.all([oldToken, ...invented].map((token) => statusOf(token)));
  expect([statuses, server.count]).toEqual([[200, ...Array(20).fill(400)], 1]);

  server.answer = publishing(old, next);
  expect([await statusOf(nextToken), server.count]).toEqual([400, 1]);
  expect([await statusOf(nextToken, { skipMs: COOLDOWN_MS }), server.count]).toEqual([200, 2]);
  expect([await statusOf(oldToken, { skipMs: COOLDOWN_MS }), server.count]).toEqual([200, 2]);

  server.answer = publishing(old, next, third);
  const unnamed = await third.sign({ sub: "pat" }, { kid: undefined });
  expect([await statusOf(unnamed), server.count]).toEqual([200, 3]);
});

test("old keys are refreshed off the request's path, and kept while the server is down", async () => {
  const { server, statusOf } = sites.ageing;
  expect(await statusOf(oldToken)).toBe(200);

  const held = holdNext(server);
  expect(await statusOf(oldToken, { skipMs: MAX_AGE_MS })).toBe(200);
  publishing(next)(await held);
  await expect.poll(() => statusOf(oldToken)).toBe(400);
  expect(server.count).toBe(2);

  server.answer = failing;
  expect(await statusOf(nextToken, { skipMs: 10 * MAX_AGE_MS })).toBe(200);
  expect([await statusOf(oldToken), await statusOf(nextToken), server.count]).toEqual([503, 200, 3]);
});

test("with no keys the limit stays on, until the server is back", async () => {
  const { server, statusOf } = sites.down;
  const padded = JSON.stringify({ keys: [old.jwk], padding: "x".repeat(300_000) });
  const failures = {
    "got 500": failing,
    "got 302": (response) => response.writeHead(302, { Location: sites.rotating.server.url }).end(),
    "at most 262144 bytes": (response) => response.write(padded, () => response.end()),
    "a list of": (response) => response.end('{ "keys": [] }'),
    jwks_uri: (response) => response.end("<!doctype html>hush"),
    connection: (response) => response.destroy(),
  };
  for (const [cause, answer] of Object.entries(failures)) {
    server.answer = answer;
    expect(await statusOf(oldToken, { skipMs: 10_000 })).toBe(503);
    await expect.poll(() => runtime.logs.at(-1)).toMatch(new RegExp(`key-server-failed.*${cause}`, "i"));
  }
  expect(runtime.logs.join()).not.toMatch(/hush|eyJ/);

  const lax = (token) => statusOf(token, { path: "/lax" });
  expect([await lax(oldToken), await lax(nextToken), await lax(oldToken)]).toEqual([200, 200, 429]);
  expect([await lax(""), await statusOf("")]).toEqual([200, 400]);

  server.answer = publishing(old);
  expect([await statusOf(oldToken, { skipMs: COOLDOWN_MS }), await lax(oldToken)]).toEqual([200, 200]);
});

test("a server that stalls in its body is given up on, by all who wait for it", async () => {
  const { server, statusOf } = sites.hung;
  server.answer = (response) => response.write("{");
  const statuses = await Promise.all([oldToken, oldToken, nextToken].map((token) => statusOf(token)));
  expect([statuses, server.count]).toEqual([[503, 503, 503], 1]);
  await expect.poll(() => runtime.logs.at(-1)).toContain("within 3000 ms");
});
