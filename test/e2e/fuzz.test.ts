import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Origin, startOrigin } from "../../harness/origin.ts";
import { Runtime, weir } from "../../harness/runtime.ts";
import { send } from "../support/send.ts";

const ROOMY = 100_000;
const POLICIES = {
  everything: { algorithm: "sliding-window", limit: ROOMY, period: "1h" },
  keyed: { limit: 20, period: "1h" },
};
const RULES = [
  { policy: "everything", key: "global" },
  {
    policy: "keyed",
    key: ["basic-user", "header:authorization"],
    when: { header: { x_key: "*a*" } },
    unless: { cookie: { k: "a" } },
  },
  { policy: "keyed", path: "/a/:id/*", exceptPath: "*.css", key: ["ip", "param:id"] },
  { policy: "keyed", path: "/*/*/*/*/*/end", key: "path" },
  { policy: "keyed", key: ["bearer", "cookie:k", "header:x-key"], onMissingKey: "skip" },
  { policy: "keyed", key: "query:k", onMissingKey: "skip" },
  { policy: "keyed", method: ["POST", "PUT"], key: "body:k", onMissingKey: "ip", countStatus: "2xx" },
];

let origin: Origin;
let runtime: Runtime;
beforeAll(async () => {
  origin = await startOrigin((request, response) => request.resume().on("end", () => response.end("ok")));
  const SETTINGS = {
    timeout: "30s",
    rewriteHost: true,
    trustedProxy: { from: "::/1" },
    deny: "203.0.113.0/24",
    corsOrigins: "*",
  };
  runtime = await Runtime.start(await weir({ ORIGIN: origin.url, POLICIES, RULES, SETTINGS }));
});
afterAll(() => Promise.all([runtime.stop(), origin.stop()]));

const counted = async () =>
  ROOMY - (await runtime.call("peek", { policy: "everything", key: "global", cost: 0 })).remaining;

const oneOf = (...values) => fc.constantFrom(...values);
const madeOf = (...pieces) => fc.array(oneOf(...pieces), { maxLength: 7 }).map((all) => all.join(""));
const ESCAPES = ["%", "%2f", "%2e", "%5c", "%00", "%0a", "%ff", "%c3%a9", "%25", "%ed%a0%80", "\xe9", "\xff"];
const PART = '--b\r\nContent-Disposition: form-data; name="k"\r\n\r\n';

const path = fc
  .tuple(
    oneOf("/", "/a/", "//"),
    madeOf("/", "/", "a", "A", "..", ".", ";", "\\", ":", "@", "*", "#", "{", ".css", "_weir", ...ESCAPES),
    oneOf("", "", "?", "?k="),
    madeOf("a", "&", "&k=", "=", "+", "[", "&_method=put", ...ESCAPES),
  )
  .map((pieces) => pieces.join(""));
const value = madeOf("a", " ", "\t", ",", ", ", ";", "=", "k=", '"', "(", ")", ...ESCAPES);
const headers = fc.record(
  {
    Authorization: fc.oneof(
      value,
      fc.tuple(oneOf("Bearer", "Basic", "Digest"), value).map((words) => words.join(" ")),
    ),
    Cookie: value.map((text) => `k=${text}`),
    "X-Key": fc.oneof(value, fc.tuple(value, value)),
    "Content-Type": fc.oneof(
      value,
      oneOf("application/json", "multipart/form-data; boundary=b", "multipart/x"),
    ),
    Accept: oneOf("text/html", "*/*"),
    Origin: value,
    // The runtime itself turns away hosts that are odder than these.
    Host: oneOf("a.example", "A.EXAMPLE.", "a.example:81", "[::1]", "0x7f.1", "xn--a", "a:99999", ""),
    "X-Forwarded-For": value,
    "X-HTTP-Method-Override": oneOf("PUT", "get", ""),
  },
  { requiredKeys: [] },
);
const body = fc.oneof(
  madeOf(
    "{",
    "}",
    "[",
    '"k"',
    ":",
    ",",
    '"\\ud800"',
    "1e999",
    "null",
    "k=",
    "&",
    PART,
    "\r\n--b--",
    ...ESCAPES,
  ),
  fc.jsonValue().map((k) => JSON.stringify({ k })),
  value.map((text) => `${PART}${text}\r\n--b--`),
  fc.uint8Array(),
);
const request = fc.record({
  path,
  ip: fc.oneof(
    fc.ipV4(),
    fc.ipV6(),
    fc.ipV4Extended(),
    value,
    oneOf("203.0.113.1", "fe80::1%eth0", "::", "::ffff:1"),
  ),
  method: oneOf("GET", "HEAD", "POST", "POST", "PUT", "DELETE", "OPTIONS", "PURGE"),
  headers,
  body: body.map((content) => Buffer.from(content)),
});

test("odd requests get no 5xx, and none reaches the origin uncounted", async () => {
  let before = { counted: await counted(), reached: origin.count };
  const statuses = new Set();
  const failures = [];
  for (const next of fc.sample(request, { seed: 4, numRuns: 400 })) {
    const headers = { ...next.headers, "Content-Length": next.body.length };
    const { status } = await send(runtime.url, next.path, { ...next, headers });
    const after = { counted: await counted(), reached: origin.count };
    const spare = after.counted - before.counted - (after.reached - before.reached);
    // A rejection counts too, if it got as far as the rules.
    if (status >= 500 || !(spare === 0 || (spare === 1 && status === 400)))
      failures.push({ status, spare, path: next.path, headers });
    statuses.add(status);
    before = after;
  }
  expect(failures).toEqual([]);
  expect([...statuses]).toEqual(expect.arrayContaining([200, 400, 403, 429]));
});

test.each(["/a", "/", "/%2f", "/..%2f", ";", "%", "%25", "/a;%2f", "%20"])(
  "a path of 16 KB of %j is matched and counted",
  async (piece) => {
    const before = await counted();
    const path = `/a/b/${piece.repeat(16_000 / piece.length)}.css`;
    expect((await send(runtime.url, path)).status).toBe(200);
    expect(await counted()).toBe(before + 1);
  },
);
