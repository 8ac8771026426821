import { once } from "node:events";
import { type ServerResponse, request as send } from "node:http";
import { buffer } from "node:stream/consumers";
import { gunzipSync, gzipSync } from "node:zlib";
import { afterAll, afterEach, beforeAll, expect, test, vi } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { type Origin, startOrigin } from "../../harness/origin.ts";
import { Runtime, weir } from "../../harness/runtime.ts";

const PATIENT = { timeout: 20_000, interval: 10 };
const TEXT = "weir ".repeat(100_000);
/** The origin's responses that have not ended. */
const open = new Set<ServerResponse>();
let most = 0;
/** This runs just before the origin sends the first byte of a "feed". */
let beforeFirstByte = () => {};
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
    if (kind === "short") setTimeout(() => response.end(), 30);
    if (kind === "upload") request.resume().on("end", () => response.end());
    if (kind === "echo") request.pipe(response);
    if (kind !== "feed") return;
    beforeFirstByte();
    const feeding = setInterval(() => response.write("data: more\n\n"), 5);
    response.on("close", () => clearInterval(feeding));
  });
  new WebSocketServer({ server: origin.server }).on("connection", (socket) => socket.send("hello"));
  const slots = (limit, maxHold) => ({ algorithm: "concurrency", limit, maxHold, onError: "deny" });
  const POLICIES = { three: slots(3, "1h"), one: slots(1, "1h"), brief: slots(1, "3s") };
  const RULES = [
    ...Object.keys(POLICIES).map((policy) => ({ policy, path: `/${policy}/*` })),
    { policy: "one", path: "/line/*", maxWait: "30s" },
  ];
  const varsWith = (more) => ({ ORIGIN: origin.url, POLICIES, RULES, SETTINGS: { timeout: "30s", ...more } });
  runtime = await Runtime.start(
    await weir(varsWith({})),
    await weir(varsWith({ originTimeout: "400ms" }), { name: "hasty", objectsOf: "weir" }),
  );
});
afterAll(() => Promise.all([runtime.stop(), origin.stop()]));

const HEADERS = { "CF-Connecting-IP": "192.0.2.1", "Accept-Encoding": "gzip" };
const begin = (path, method = "GET", worker = "weir") =>
  send(runtime.urlOf(worker) + path, { method, agent: false, headers: HEADERS }).on("error", () => {});
const ask = (path, method?, worker?) => begin(path, method, worker).end();
const responseTo = async (request) => (await once(request, "response"))[0].on("error", () => {});
const answerTo = (path, method?, worker?) => responseTo(ask(path, method, worker));
const untilOpen = () => vi.waitFor(() => expect(open.size).toBe(1), PATIENT);
const endAll = () => open.forEach((response) => void response.end());
const held = async (policy) => (await runtime.call("peek", { policy, key: "ip:192.0.2.1" })).used;
const untilFree = (policy) =>
  vi.waitFor(async () => expect([await held(policy), open.size]).toEqual([0, 0]), PATIENT);

// A test that fails leaves slots held, which must not fail the next.
afterEach(async () => {
  endAll();
  await runtime.call("reset", { key: "ip:192.0.2.1" });
});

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
      // Some visitors leave, and the others stay until the origin ends their stream.
      if (index % 2 === 0) response.destroy();
      return;
    }
  }
  const ending = setInterval(() => [...open][0]?.end(), 40);
  await Promise.all(Array.from({ length: 100 }, (_, index) => stream(index)));
  await untilFree("three").finally(() => clearInterval(ending));
  expect(most).toBe(3);
}, 120_000);

test("a visitor who leaves during a stream frees the slot, and the origin", async () => {
  const request = ask("/one/stream");
  await once(request, "response");
  expect(await held("one")).toBe(1);
  request.socket.resetAndDestroy();
  await untilFree("one");
});

test("ten visitors in turn ask for a slow page and leave, and only the first reaches the origin", async () => {
  const reachedBefore = origin.count;
  for (let visitor = 0; visitor < 10; visitor++) {
    const request = ask("/one/silence");
    await Promise.race([once(request, "response"), once(origin.server, "request")]);
    request.socket.resetAndDestroy();
    await held("one");
  }
  expect([origin.count - reachedBefore, open.size, await held("one")]).toEqual([1, 1, 1]);
  endAll();
  await untilFree("one");
});

test("a slot outlasts a 504, until the origin has answered", async () => {
  expect((await answerTo("/one/silence", "GET", "hasty")).statusCode).toBe(504);
  expect([(await answerTo("/one/short")).statusCode, open.size]).toEqual([429, 1]);
  endAll();
  await untilFree("one");
});

test("visitors who leave just as the first byte comes leave no slot held", async () => {
  for (let visitor = 0; visitor < 10; visitor++) {
    const request = ask("/three/feed");
    beforeFirstByte = () => request.destroy();
    await new Promise((resolve) => request.on("close", resolve).on("response", () => request.destroy()));
    await untilFree("three");
  }
});

test("an upload that stops gets 408 and frees its slot, and one that is only slow goes on", async () => {
  const upload = begin("/one/upload", "POST", "hasty");
  const answered = responseTo(upload);
  for (let part = 0; part < 12; part++) {
    upload.write("more");
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
  await untilOpen();
  const [{ req: atOrigin }] = open;
  expect(await held("one")).toBe(1);
  await untilFree("one");
  expect([(await answered).statusCode, atOrigin.complete]).toEqual([408, false]);
});

test.each([
  ["an upload that stops after the origin has begun to answer", "echo", (request) => request.write("half")],
  ["a stream that falls silent", "stream", (request) => request.end()],
])("%s ends after originTimeout", async (_, kind, write) => {
  const request = begin(`/one/${kind}`, "POST", "hasty");
  write(request);
  const response = await responseTo(request);
  expect(response.statusCode).toBe(200);
  await untilFree("one");
});

test("under maxWait, requests that come at once are served in turn", async () => {
  most = 0;
  const responses = await Promise.all([1, 2, 3].map(() => answerTo("/line/short")));
  expect([responses.map(({ statusCode }) => statusCode), most]).toEqual([[200, 200, 200], 1]);
  await untilFree("one");
});

test("a visitor who closes the connection gently is noticed as the stream goes on", async () => {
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
