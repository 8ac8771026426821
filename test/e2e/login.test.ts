import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Origin, startOrigin } from "../../harness/origin.ts";
import { Runtime, weir } from "../../harness/runtime.ts";
import { send, statusesOf } from "../support/send.ts";

const failures = (limit, more = {}) => ({ algorithm: "sliding-window", limit, period: "1h", ...more });
const POLICIES = {
  two: failures(2),
  five: failures(5, { blockFor: "1h" }),
  trial: failures(1, { shadow: true }),
};
const RULES = Object.keys(POLICIES).map((policy) => ({
  policy,
  path: `/${policy}`,
  key: "body:email",
  countStatus: 401,
}));

const BASIC = { policy: "two", path: "/push", key: "header:x-user", countStatus: 401 };

/** Takes `X-Delay` ms to say whether the password is right, and echoes the body. */
async function checkPassword(request, response) {
  if (request.headers["x-hang-up"]) return request.socket.destroy();
  const body = await buffer(request);
  if (request.headers["x-hint"]) response.writeEarlyHints({ link: "</a.css>; rel=preload" });
  await sleep(Number(request.headers["x-delay"] ?? 0));
  const headers = {
    "X-Length": request.headers["content-length"] ?? "",
    "X-Type": request.headers["content-type"],
  };
  response.writeHead(body.includes("correct") ? 200 : 401, headers).end(body);
}

let origin: Origin;
let runtime: Runtime;
beforeAll(async () => {
  origin = await startOrigin(checkPassword);
  const vars = { POLICIES, RULES: [...RULES, BASIC], SETTINGS: { timeout: "30s", maxBody: "64 KiB" } };
  runtime = await Runtime.start(
    await weir({ ...vars, ORIGIN: origin.url }),
    await weir({ ...vars, ORIGIN: "http://127.0.0.1:1" }, { name: "down", objectsOf: "weir" }),
  );
});
afterAll(() => Promise.all([runtime.stop(), origin.stop()]));

const post = (path, type, body, headers = {}) =>
  send(runtime.url, path, { method: "POST", headers: { "Content-Type": type, ...headers }, body });
const login = (path, email, password, delayMs = 0) =>
  post(path, "application/json", JSON.stringify({ email, password }), { "X-Delay": delayMs });
const atOnce = (count, attempt) => Promise.all(Array.from({ length: count }, attempt));

test("one account has one allowance, however it is spelled", async () => {
  const spellings = ["pat@example.com", "PAT@example.com", " pat@example.com ", "ｐat@example.com"];
  expect(await statusesOf(spellings, (email) => login("/two", email, "wrong"))).toEqual([401, 401, 429, 429]);
});

test("of 30 parallel guesses at a slow origin, exactly 5 reach it", async () => {
  const before = origin.count;
  const responses = await atOnce(30, () => login("/five", "sam@example.com", "wrong", 500));
  expect(origin.count - before).toBe(5);
  expect(responses.filter(({ status }) => status === 429)).toHaveLength(25);
});

test("parallel correct logins all get in, and start no block", async () => {
  const responses = await atOnce(8, () => login("/five", "kim@example.com", "correct", 300));
  expect(responses.map(({ status }) => status)).toEqual(Array(8).fill(200));
  expect((await login("/five", "kim@example.com", "correct")).status).toBe(200);
});

test.each([[{ Expect: "100-continue" }], [{ "X-Hint": "1" }]])("guesses with %j count", async (headers) => {
  const guess = (password) =>
    post("/two", "text/plain", `email=${Object.keys(headers)}&password=${password}`, headers);
  expect(await statusesOf(["correct", "a", "correct", "b", "c"], guess)).toEqual([200, 401, 200, 401, 429]);
});

test("logins whose visitors leave before the answer are still judged by it", async () => {
  async function leaveEarly(email, password) {
    const arrived = once(origin.server, "request");
    const headers = { "Content-Type": "text/plain", "X-Delay": 200, "CF-Connecting-IP": "192.0.2.7" };
    const attempt = request(`${runtime.url}/five`, { method: "POST", headers, agent: false });
    attempt.on("error", () => {}).end(`email=${email}&password=${password}`);
    const [, response] = await arrived;
    attempt.socket.resetAndDestroy();
    await once(response, "close");
  }
  for (let n = 0; n < 5; n++) await leaveEarly("right", "correct");
  for (let n = 0; n < 5; n++) await leaveEarly("wrong", "guess");
  expect(await statusesOf(["right", "wrong"], (email) => login("/five", email, "correct"))).toEqual([
    200, 429,
  ]);
});

test("a try after five failures starts one, even with the right password", async () => {
  await atOnce(5, () => login("/five", "lee@example.com", "wrong"));
  expect((await login("/five", "lee@example.com", "correct")).status).toBe(429);
  const { matches } = await runtime.call("explain", {
    url: "/five",
    method: "POST",
    body: { email: "lee@example.com" },
  });
  expect((await runtime.call("inspect", { key: matches[0].key })).blocks).toMatchObject([{ policy: "five" }]);
});

const part = (disposition) => `--Xy\r\nContent-Disposition: form-data; ${disposition}\r\n\r\n`;
const BODIES = {
  "application/json": Buffer.from(
    '\ufeff{ "email" : "Zoë@example.com",\r\n"password":"correct\\u0021", "n":1.0 }\n',
  ),
  "application/x-www-form-urlencoded": Buffer.from("password=correct+%2b&email=Zo%c3%AB%40example.com&&"),
  "multipart/form-data": Buffer.concat([
    Buffer.from(`${part('name="email"')}Zoë@example.com\r\n${part('name="correct"; filename="a.bin"')}`),
    Buffer.from(Array.from({ length: 40_000 }, (_, index) => index % 256)),
    Buffer.from("\r\n--Xy--\r\n"),
  ]),
};
const spellingsOf = (type) =>
  [type, type.toUpperCase(), `${type};charset=UTF-8`].map((spelled) => [
    type.startsWith("multipart") ? `${spelled}; boundary=Xy` : spelled,
    BODIES[type],
  ]);

test.each(Object.keys(BODIES).flatMap(spellingsOf))(
  "%s reaches the origin byte for byte",
  async (type, body) => {
    for (const framing of [{}, { "Transfer-Encoding": "chunked" }]) {
      const response = await post("/two", type, body, framing);
      expect([response.status, response.headers["x-type"]]).toEqual([200, type]);
      expect(response.body.equals(body)).toBe(true);
      expect(response.headers.ratelimit).toMatch(/^"two";a=2;/);
    }
  },
);

test.each([[{}], [{ "Transfer-Encoding": "chunked" }]])(
  "a body over maxBody with %j gets 413, but passes a rule in shadow whole",
  async (framing) => {
    const body = Buffer.from(`email=a&correct=${randomBytes(100_000).toString("hex")}`);
    expect((await post("/two", "text/plain", body, framing)).status).toBe(413);
    const response = await post("/trial", "text/plain", body, framing);
    expect(response.body.equals(body)).toBe(true);
    expect(response.headers["x-length"]).toBe("Transfer-Encoding" in framing ? "" : String(body.length));
  },
);

/** Tries three times to upload, sending only `sentBytes`, and gives the statuses. The origin hangs up on each. */
function pushes(worker, method, lengthBytes, sentBytes) {
  const headers = { "X-User": crypto.randomUUID(), "X-Hang-Up": "1", "Content-Length": lengthBytes };
  return statusesOf([1, 2, 3], async () => {
    const push = request(`${runtime.urlOf(worker)}/push`, { method, headers, agent: false });
    push.on("error", () => {}).write(Buffer.alloc(sentBytes));
    const [{ statusCode }] = await once(push, "response");
    push.destroy();
    return { status: statusCode };
  });
}

test.each([
  ["a large upload", "POST", 100_000, 100_000],
  ["an upload that is held back", "POST", 5_000_000, 10],
  ["an upload of which one byte has come", "POST", 5_000_000, 1],
  ["an upload that fits in the buffers", "POST", 40_000, 40_000],
  ["the body of a GET", "GET", 1000, 1000],
])("an attempt counts if the origin hangs up on %s", async (_, method, lengthBytes, sentBytes) => {
  expect(await pushes("weir", method, lengthBytes, sentBytes)).toEqual([502, 502, 429]);
});

test.each([
  ["is down for a form", "down", 100, 100],
  ["is down for an upload", "down", 5_000_000, 10],
  ["fails after a whole form", "weir", 100, 100],
])("an attempt is given back if the origin %s", async (_, worker, lengthBytes, sentBytes) => {
  expect(await pushes(worker, "POST", lengthBytes, sentBytes)).toEqual([502, 502, 502]);
});
