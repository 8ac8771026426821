import { randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Origin, startOrigin } from "../../harness/origin.ts";
import { Runtime, weir } from "../../harness/runtime.ts";
import { send, statusesOf } from "../support/send.ts";

const perHour = (limit) => ({ limit, period: "1h" });
const POLICIES = { one: perHour(1), two: perHour(2), all: perHour(6), slow: { limit: 1, period: "1.2s" } };
const RULES = [
  { policy: "one", path: ["/one", "/login"] },
  { policy: "two", path: "/two" },
  { policy: "slow", path: "/slow" },
  { policy: "one", host: "exempt.example", exceptPath: "/static/*" },
  { policy: "two", path: "/user", key: "header:x-user" },
  { policy: "all", path: "/shared", key: "global" },
  { policy: "two", path: "/shared", key: "header:x-user" },
  { policy: "two", path: "/upload", key: "body:email", onMissingKey: "ip" },
];

let origin: Origin;
let runtime: Runtime;
beforeAll(async () => {
  origin = await startOrigin(async (request, response) =>
    response.end(request.url === "/upload" ? await buffer(request) : "ok"),
  );
  runtime = await Runtime.start(
    await weir({ ORIGIN: origin.url, POLICIES, RULES, SETTINGS: { timeout: "30s" } }),
  );
});
afterAll(() => Promise.all([runtime.stop(), origin.stop()]));
const visit = (path, init) => send(runtime.url, path, init);

test("a forwarding header does not pick the key", async () => {
  const forwardedFor = (address) =>
    visit("/two", { ip: "192.0.2.10", headers: { "X-Forwarded-For": address } });
  expect(await statusesOf(["10.0.0.1", "10.0.0.2", "10.0.0.3"], forwardedFor)).toEqual([200, 200, 429]);
});

test("the addresses of one IPv6 prefix share an allowance", async () => {
  const addresses = ["2001:db8:1:1::1", "2001:db8:1:1::2", "2001:db8:1:1::3", "2001:db8:1:2::1"];
  expect(await statusesOf(addresses, (ip) => visit("/two", { ip }))).toEqual([200, 200, 429, 200]);
});

test("an address is not judged by its spelling", async () => {
  const addresses = ["192.0.2.1", "::ffff:c000:201", "::ffff:192.0.2.2"];
  expect(await statusesOf(addresses, (ip) => visit("/one", { ip }))).toEqual([200, 429, 200]);
});

test("an equivalent path meets the rule", async () => {
  const from = (path) => visit(path, { ip: "192.0.2.11" });
  const same = [
    "/login/",
    "//login",
    "/%6cogin",
    "/LOGIN",
    "/login?a=1",
    "/login#a",
    "/a/../login",
    "/a\\..\\login",
  ];
  const statuses = await statusesOf(["/login", ...same, "/login-help"], from);
  expect(statuses).toEqual([200, ...same.map(() => 429), 200]);
});

test("an exemption is not a way in", async () => {
  const from = (path) => visit(path, { ip: "192.0.2.12", headers: { Host: "EXEMPT.example.:8443" } });
  const paths = ["/", "/static/a.css", "/static/..%2flogin", "/static/..;/login", "/static/%2e%2e/page"];
  expect(await statusesOf(paths, from)).toEqual([200, 200, 429, 429, 429]);
});

test("a visitor who obeys Retry-After gets through", async () => {
  const ask = () => visit("/slow", { ip: "192.0.2.13" });
  let response = await ask();
  while (response.status === 200) response = await ask();
  // It is 2 unless the machine took 200 ms to get here.
  expect(["2", "1"]).toContain(response.headers["retry-after"]);
  await sleep(response.headers["retry-after"] * 1000);
  expect((await ask()).status).toBe(200);
});

test("refused traffic does not drain a shared limit", async () => {
  const users = [..."aaaaaaaaaabb"];
  const responses = await Promise.all(users.map((user) => visit("/shared", { headers: { "X-User": user } })));
  expect(users.filter((_user, index) => responses[index].status === 200)).toEqual([..."aabb"]);
  expect(await runtime.call("peek", { policy: "all", key: "global", cost: 0 })).toMatchObject({
    remaining: 2,
  });
});

test("a header that is sent twice buys no fresh allowance", async () => {
  const sent = ["c", "c", ["c", "d"], ["d", "c"], ["", "c"], ["c", ""]];
  const as = (values) => visit("/user", { headers: { "X-User": values } });
  expect(await statusesOf(sent, as)).toEqual([200, 200, 429, 429, 429, 429]);
});

test("the log says when requests come with no address", async () => {
  const saysSo = () => runtime.logs.some((line) => line.includes('"no-client-address"'));
  expect(saysSo()).toBe(false);
  await visit("/two", { ip: "" });
  await expect.poll(saysSo).toBe(true);
});

test("a preflight is not counted, and one with a chunked body is", async () => {
  const headers = { Origin: "https://app.example", "Access-Control-Request-Method": "POST" };
  const options = (more) => visit("/one", { ip: "192.0.2.14", method: "OPTIONS", headers, ...more });
  const empty = { headers: { ...headers, "Content-Length": "0" } };
  const chunked = { headers: { ...headers, "Transfer-Encoding": "chunked" }, body: "a" };
  expect(await statusesOf([{}, empty, {}, chunked, chunked], options)).toEqual([200, 200, 200, 200, 429]);
});

test("long blocks hold now, later and after a restart", async () => {
  const addresses = ["192.0.2.40", "192.0.2.41"];
  await runtime.call("block", { key: `ip:${addresses[0]}`, duration: "40 days" });
  await runtime.call("block", { key: `ip:${addresses[1]}`, duration: "forever" });
  for (const pass of [() => {}, () => sleep(1100), () => runtime.restart()]) {
    await pass();
    const [long, forever] = await Promise.all(addresses.map((ip) => visit("/two", { ip })));
    expect([long.status, forever.status, forever.headers["retry-after"]]).toEqual([429, 429, undefined]);
    expect(long.headers["retry-after"] / 86_400).toBeCloseTo(40);
  }
});

test("an upload under a body's key reaches the origin whole, and counts under its address", async () => {
  const body = randomBytes(2_400_000).fill(1, 0, 4);
  const upload = (framing, sent = body) => {
    const headers = { "Content-Type": "application/octet-stream", ...framing };
    return visit("/upload", { ip: "192.0.2.50", method: "POST", headers, body: sent });
  };
  for (const framing of [{}, { "Transfer-Encoding": "chunked" }])
    expect((await upload(framing)).body.equals(body)).toBe(true);
  expect((await upload({}, body.subarray(0, 100))).status).toBe(429);
});
