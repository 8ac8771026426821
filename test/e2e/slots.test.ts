import { once } from "node:events";
import { get } from "node:http";
import { buffer } from "node:stream/consumers";
import { gunzipSync, gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { type Origin, startOrigin } from "../../harness/origin.ts";
import { Runtime, weir } from "../../harness/runtime.ts";

const PATIENT = { timeout: 20_000 };
const TEXT = "weir ".repeat(100_000);
/** The origin's responses that have not ended. */
const open = new Set();
let most = 0;
let origin: Origin;
let runtime: Runtime;

beforeAll(async () => {
  origin = await startOrigin((request, response) => {
    const kind = request.url.split("/")[2];
    if (kind === "file") return response.setHeader("Content-Encoding", "gzip").end(gzipSync(TEXT));
    if (kind === "empty") return response.writeHead(204).end();
    if (kind === "broken") return request.socket.destroy();
    most = Math.max(most, open.add(response).size);
    response.on("close", () => open.delete(response));
    if (kind === "stream") response.write("data: first\n\n");
  });
  new WebSocketServer({ server: origin.server }).on("connection", (socket) => socket.send("hello"));
  const slots = (limit, maxHold) => ({ algorithm: "concurrency", limit, maxHold, onError: "deny" });
  const POLICIES = { three: slots(3, "1h"), one: slots(1, "1h"), brief: slots(1, "3s") };
  const RULES = Object.keys(POLICIES).map((policy) => ({ policy, path: `/${policy}/*` }));
  runtime = await Runtime.start(
    await weir({ ORIGIN: origin.url, POLICIES, RULES, SETTINGS: { timeout: "30s" } }),
  );
});
afterAll(() => Promise.all([runtime.stop(), origin.stop()]));

const HEADERS = { "CF-Connecting-IP": "192.0.2.1", "Accept-Encoding": "gzip" };
const ask = (path, method = "GET") =>
  get(runtime.url + path, { method, agent: false, headers: HEADERS }).on("error", () => {});
const answerTo = async (path, method?) =>
  (await once(ask(path, method), "response"))[0].on("error", () => {});
const held = async (policy) => (await runtime.call("peek", { policy, key: "ip:192.0.2.1" })).used;
const untilFree = (policy) =>
  vi.waitFor(async () => expect([await held(policy), open.size]).toEqual([0, 0]), PATIENT);

test("of 100 parallel streams under a limit of 3, the origin never has more than 3 open", async () => {
  async function stream(index) {
    for (;;) {
      const response = await answerTo("/three/stream");
      if (response.statusCode !== 200) {
        expect([response.statusCode, response.headers["retry-after"]]).toEqual([429, "1"]);
        await buffer(response);
        await new Promise((resolve) => setTimeout(resolve, 300));
        continue;
      }
      expect(response.headers["ratelimit-policy"]).toBe('"three";q=3;qu="concurrent-requests"');
      await once(response, "data");
      // Some clients leave, and the others stay until the origin ends their stream.
      if (index % 2 === 0) response.destroy();
      return;
    }
  }
  const ending = setInterval(() => [...open][0]?.end(), 40);
  await Promise.all(Array.from({ length: 100 }, (_, index) => stream(index)));
  await untilFree("three").finally(() => clearInterval(ending));
  expect(most).toBe(3);
}, 120_000);

test.each(["stream", "silence"])(
  "a client that leaves during a %s frees its slot, and the origin",
  async (kind) => {
    const request = ask(`/one/${kind}`);
    await (kind === "stream"
      ? once(request, "response")
      : vi.waitFor(() => expect(open.size).toBe(1), PATIENT));
    expect(await held("one")).toBe(1);
    request.socket.resetAndDestroy();
    await untilFree("one");
  },
);

test("a client that closes its connection gently is noticed as the stream goes on", async () => {
  (await answerTo("/one/stream")).destroy();
  const writing = setInterval(() => [...open][0]?.write("data: more\n\n"), 20);
  await untilFree("one").finally(() => clearInterval(writing));
});

test("one request after another always finds the slot free, and bodies pass unchanged", async () => {
  for (let round = 0; round < 5; round++) {
    const file = await answerTo("/one/file");
    const bytes = await buffer(file);
    expect([gunzipSync(bytes).toString() === TEXT, file.headers["content-length"]]).toEqual([
      true,
      `${bytes.length}`,
    ]);
    for (const [kind, method, status] of [
      ["empty", "GET", 204],
      ["file", "HEAD", 200],
      ["broken", "GET", 502],
    ]) {
      const response = await answerTo(`/one/${kind}`, method);
      await buffer(response);
      expect(response.statusCode).toBe(status);
    }
  }
});

test("a WebSocket holds its slot only for the handshake", async () => {
  const socket = new WebSocket(`${runtime.url.replace("http", "ws")}/one/socket`, { headers: HEADERS });
  expect(String((await once(socket, "message"))[0])).toBe("hello");
  expect(await held("one")).toBe(0);
  socket.terminate();
});

test("a stream keeps its slot past maxHold, and that of a killed holder comes back by itself", async () => {
  await answerTo("/brief/stream");
  await new Promise((resolve) => setTimeout(resolve, 4000));
  expect(await held("brief")).toBe(1);
  await answerTo("/one/stream");
  await runtime.restart();
  await untilFree("brief");
  expect(await held("one")).toBe(1);
});
