import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { request as httpRequest, type ServerResponse } from "node:http";
import { buffer } from "node:stream/consumers";
import { gunzipSync, gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { bundle } from "../../harness/bundle.ts";
import { type Origin, startOrigin } from "../../harness/origin.ts";
import { Runtime, weir } from "../../harness/runtime.ts";

/* Times are checked only from below, as a loaded machine can make a download slower but never faster. */

const FILE = Buffer.from(randomBytes(200_000).toString("hex"));
const ZIPPED = gzipSync(FILE, { level: 1 });
const POLICIES = {
  fast: { limit: 400_000, period: "1s", burst: 40_000 },
  strict: { limit: 400_000, period: "1s", burst: 40_000, onError: "deny" },
  smooth: { algorithm: "smooth", limit: 400_000, period: "1s", maxBurst: 0 },
  sliding: { algorithm: "sliding-window", limit: 40_000, period: "100ms" },
  fixed: { algorithm: "fixed-window", limit: 40_000, period: "100ms" },
  // Nothing comes back while a test runs, so what remains is exact.
  ledger: { algorithm: "sliding-window", limit: 100_000, period: "1h" },
  shadow: { algorithm: "sliding-window", limit: 1000, period: "1h", shadow: true },
  trickle: { algorithm: "sliding-window", limit: 100, period: "10m" },
};
const PATIENTLY = { timeout: 15_000 };

let runtime: Runtime;
let origin: Origin;
/** The origin's latest response that has no end. */
let endless: ServerResponse;

function serve({ url, headers }, response) {
  const { searchParams } = new URL(url, origin.url);
  const whole = searchParams.has("gzip") ? ZIPPED : FILE.subarray(0, Number(searchParams.get("bytes")));
  const [first = 0, last = whole.length - 1] = headers.range?.match(/\d+/g).map(Number) ?? [];
  const part = whole.subarray(first, last + 1);
  response.statusCode = Number(searchParams.get("status") ?? (headers.range ? 206 : 200));
  if (headers.range) response.setHeader("Content-Range", `bytes ${first}-${last}/${whole.length}`);
  if (searchParams.has("gzip")) response.setHeader("Content-Encoding", "gzip");
  if (!searchParams.has("chunked")) response.setHeader("Content-Length", part.length);
  response.setHeader("Set-Cookie", ["a=1", "b=2"]);
  if (searchParams.has("broken")) return response.write(part.subarray(1), () => response.destroy());
  response.write(part);
  if (searchParams.has("endless")) endless = response;
  else response.end();
}

beforeAll(async () => {
  origin = await startOrigin(serve);
  const rule = (policy, path) => ({ policy, path, cost: "response-bytes" });
  const vars = {
    POLICIES,
    RULES: [
      ...Object.keys(POLICIES).map((name) => rule(name, `/${name}`)),
      rule(["fast", "ledger"], "/both"),
    ],
    SETTINGS: { timeout: "30s" },
  };
  const site = `export default {
    fetch: () => new Response("weir ".repeat(1000), { headers: { "Content-Encoding": "gzip" } }),
  };`;
  // Its objects stop answering once it has been asked for /fail.
  const failing = `
    import weir from "./src/index.ts";
    export { KeyObject, MonitorObject } from "./src/index.ts";
    let isFailing = false;
    let bindings;
    export default {
      fetch(request, env, ctx) {
        isFailing ||= request.url.endsWith("/fail");
        const getByName = (key) => (isFailing ? { run: () => Promise.reject(new Error("down")) } : env.KEYS.getByName(key));
        bindings ??= { ...env, KEYS: { getByName } };
        return weir.fetch(request, bindings, ctx);
      },
    };`;
  runtime = await Runtime.start(
    await weir({ ...vars, ORIGIN: origin.url }),
    { ...(await weir(vars, { name: "bound" })), serviceBindings: { ORIGIN: "site" } },
    {
      ...(await weir({ ...vars, ORIGIN: origin.url }, { name: "failing" })),
      script: await bundle({ source: failing }),
    },
    { name: "site", script: site },
  );
});
afterAll(() => Promise.all([runtime.stop(), origin.stop()]));

let visitors = 0;

/** Someone with an address, and so buckets, of their own. */
function newVisitor(worker = "weir") {
  const address = `192.0.2.${++visitors}`;
  const key = `ip:${address}`;
  async function open(path, { headers, method } = {}) {
    const options = {
      method,
      headers: { "CF-Connecting-IP": address, "Accept-Encoding": "gzip", ...headers },
    };
    const [response] = await once(httpRequest(runtime.urlOf(worker) + path, options).end(), "response");
    return response;
  }
  async function get(path, options) {
    const response = await open(path, options);
    return { status: response.statusCode, headers: response.headers, body: await buffer(response) };
  }
  const peek = (policy) => runtime.call("peek", { policy, key }, runtime.urlOf(worker));
  const spent = async (policy) => POLICIES[policy].limit - (await peek(policy)).remaining;
  return { key, open, get, spent };
}

async function timed(work) {
  const startedAtMs = Date.now();
  return [await work(), Date.now() - startedAtMs];
}

const expectFile = (body, bytes) => expect(body.equals(FILE.subarray(0, bytes))).toBe(true);

test.each(["fast", "smooth", "sliding", "fixed"])("a download keeps to the rate of %s", async (policy) => {
  const [{ headers, body }, elapsedMs] = await timed(() => newVisitor().get(`/${policy}?bytes=400000`));
  expectFile(body, 400_000);
  expect(headers).toMatchObject({ "content-length": "400000", "set-cookie": ["a=1", "b=2"] });
  expect(headers["ratelimit-policy"]).toBe(`"${policy}";q=400000;w=1;qu="content-bytes"`);
  // At most a quarter of a second's bytes go ahead of the rate.
  expect(elapsedMs).toBeGreaterThanOrEqual(750);
});

test("parallel downloads share the rate and all arrive whole", async () => {
  const { get } = newVisitor();
  const [downloads, elapsedMs] = await timed(() =>
    Promise.all(Array.from({ length: 8 }, () => get("/fast?bytes=80000"))),
  );
  for (const { body } of downloads) expectFile(body, 80_000);
  expect(elapsedMs).toBeGreaterThanOrEqual(((8 * 80_000 - 40_000) / 400_000) * 1000);
});

test.each(["", "&chunked"])("a compressed body passes byte for byte%s", async (chunked) => {
  const { headers, body } = await newVisitor().get(`/fast?gzip${chunked}`);
  expect(body.equals(ZIPPED)).toBe(true);
  expect(headers["content-encoding"]).toBe("gzip");
  expect(headers["content-length"]).toBe(chunked ? undefined : String(ZIPPED.length));
});

test("a range of a compressed body survives, and costs its bytes on the wire", async () => {
  const { get, spent } = newVisitor();
  expect(await get("/ledger?gzip", { headers: { Range: "bytes=100-149" } })).toMatchObject({
    status: 206,
    headers: { "content-range": `bytes 100-149/${ZIPPED.length}`, "content-length": "50" },
    body: ZIPPED.subarray(100, 150),
  });
  expect(await spent("ledger")).toBe(50);
});

test("a compressed body from a service binding is not compressed twice", async () => {
  const { get, spent } = newVisitor("bound");
  const { body } = await get("/ledger");
  expect(String(gunzipSync(body))).toBe("weir ".repeat(1000));
  expect(await spent("ledger")).toBe(body.length);
});

test("small responses cost exactly their bytes, under each policy", async () => {
  const { get, spent } = newVisitor();
  for (const path of ["/ledger?bytes=1", "/ledger?bytes=20&chunked", "/both?bytes=300", "/ledger?bytes=0"])
    await get(path);
  expect(await spent("ledger")).toBe(321);
});

test("a response with no body costs nothing", async () => {
  const { get, spent } = newVisitor();
  expect(await get("/ledger?bytes=500", { method: "HEAD" })).toMatchObject({
    status: 200,
    headers: { "content-length": "500" },
  });
  for (const status of [204, 304])
    expect(await get(`/ledger?bytes=500&status=${status}`)).toMatchObject({ status });
  expect(await spent("ledger")).toBe(0);
});

test("a WebSocket passes unpaced", async () => {
  const server = new WebSocketServer({ server: origin.server });
  onTestFinished(() => server.close());
  server.on("connection", (peer) => peer.send(FILE.subarray(0, 5000)));
  const client = new WebSocket(`${runtime.url}/trickle`);
  expectFile((await once(client, "message"))[0], 5000);
  client.terminate();
});

test("a stored rate that is lower slows the download", async () => {
  const { key, get } = newVisitor();
  await runtime.call("set-rate", { policy: "fast", key, rate: { limit: 10_000, period: "1s", burst: 1000 } });
  const [{ body }, elapsedMs] = await timed(() => get("/fast?bytes=9000"));
  expectFile(body, 9000);
  expect(elapsedMs).toBeGreaterThanOrEqual(800);
});

test("a stored rate that is higher lets through what the policy would hold for days", async () => {
  const { key, get } = newVisitor();
  const rate = { algorithm: "token-bucket", limit: 10_000_000, period: "1s" };
  await runtime.call("set-rate", { policy: "trickle", key, rate });
  expectFile((await get("/trickle?bytes=400000")).body, 400_000);
});

test("a download goes on whole when its bucket shrinks below one slice", async () => {
  const { key, open } = newVisitor();
  const response = await open("/fast?bytes=200000");
  await runtime.call("set-rate", {
    policy: "fast",
    key,
    rate: { limit: 400_000, period: "1s", burst: 10_000 },
  });
  expectFile(await buffer(response), 200_000);
});

test("a block refuses the next download, and does not cut this one", async () => {
  const { key, open, get } = newVisitor();
  const response = await open("/fast?bytes=200000");
  await runtime.call("block", { key, duration: "1h" });
  expectFile(await buffer(response), 200_000);
  expect((await get("/fast?bytes=1")).status).toBe(429);
});

test("downloads that run on under a block, or whose object fails, still share the rate", async () => {
  const hindrances = {
    weir: (key) => runtime.call("block", { key, duration: "1h" }),
    failing: () => fetch(`${runtime.urlOf("failing")}/fail`),
  };
  for (const [worker, hinder] of Object.entries(hindrances)) {
    const { key, open } = newVisitor(worker);
    const rest = FILE.subarray(1, 100_000);
    const downloads = [];
    while (downloads.length < 6) downloads.push([await open("/strict?bytes=1&chunked&endless"), endless]);
    await hinder(key);
    const [bodies, elapsedMs] = await timed(() =>
      Promise.all(downloads.map(([response, source]) => source.end(rest) && buffer(response))),
    );
    for (const body of bodies) expectFile(body, 100_000);
    expect(elapsedMs, worker).toBeGreaterThanOrEqual(((6 * rest.length - 40_000) / 400_000) * 1000);
  }
});

test("a shadow policy counts bytes and holds nothing back", async () => {
  const { get, spent } = newVisitor();
  expect((await get("/shadow?bytes=300")).headers).not.toHaveProperty("ratelimit");
  await expect.poll(() => spent("shadow"), PATIENTLY).toBe(300);
  const other = newVisitor();
  expect((await other.get("/shadow?gzip")).body.equals(ZIPPED)).toBe(true);
  await expect.poll(() => other.spent("shadow"), PATIENTLY).toBe(1000);
});

test("a download that the origin breaks off does not look complete", async () => {
  await expect(newVisitor().get("/fast?bytes=1000&broken")).rejects.toMatchObject({ code: "ECONNRESET" });
});

test("a disconnect hangs up on the origin, and gives back the bytes that were reserved", async () => {
  const { key, open } = newVisitor();
  const response = await open("/trickle?bytes=1000&chunked&endless");
  const retryAfterMs = async () =>
    (await runtime.call("peek", { policy: "trickle", key, cost: 100 })).retryAfterMs;
  // The first 100 bytes go at once, and the next are reserved for ten minutes on.
  await expect.poll(retryAfterMs, PATIENTLY).toBeGreaterThan(600_000);
  const hungUp = once(endless, "close");
  response.socket.resetAndDestroy();
  await expect.poll(retryAfterMs, PATIENTLY).toBeLessThanOrEqual(600_000);
  await hungUp;
});

test.each(["fast", "shadow"])(
  "under %s, a feed flows as it is sent, until its visitor leaves",
  async (policy) => {
    const response = await newVisitor().open(`/${policy}?bytes=1&chunked&endless`);
    let receivedBytes = 0;
    response.on("data", (chunk) => {
      receivedBytes += chunk.length;
    });
    // This fills the first read exactly, and then leaves a few bytes before the silence.
    endless.write(FILE.subarray(0, 16 * 1024 + 5));
    await expect.poll(() => receivedBytes, PATIENTLY).toBe(16 * 1024 + 6);
    const hungUp = once(endless, "close");
    response.socket.resetAndDestroy();
    const events = setInterval(() => endless.write("event"), 20);
    await hungUp.finally(() => clearInterval(events));
  },
);
