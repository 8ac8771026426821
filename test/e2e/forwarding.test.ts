import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { Agent, request as httpRequest } from "node:http";
import { buffer } from "node:stream/consumers";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { type Origin, startOrigin } from "../../harness/origin.ts";
import { Runtime, weir } from "../../harness/runtime.ts";

const TEXT = Buffer.from("A weir lets the river through at its own pace. ".repeat(500));
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

async function echo(request, response) {
  const { method, url, headers } = request;
  const body = await buffer(request);
  response.end(JSON.stringify({ method, url, headers, sha256: sha256(body) }));
}

let runtime: Runtime;
let origin: Origin;
let decoy: Origin;
let handle = echo;

function originAnswers(handler) {
  handle = handler;
  onTestFinished(() => {
    handle = echo;
  });
}

beforeAll(async () => {
  origin = await startOrigin((request, response) => handle(request, response));
  decoy = await startOrigin();
  const vacated = await startOrigin();
  await vacated.stop();
  const vars = {
    POLICIES: { site: { limit: 1_000_000, period: "1h" }, once: { limit: 1, period: "1d" } },
    RULES: [
      { policy: "site", exceptPath: "/free/*" },
      { policy: "once", path: "/refused", cost: 2 },
      { policy: "site", path: "/login", key: "body:email" },
      { policy: "site", path: "/paced", cost: "response-bytes" },
    ],
    SETTINGS: { timeout: "30s", maxBody: "64 KiB" },
  };
  const site = `export default {
    fetch: async (request) =>
      Response.json({ url: request.url, headers: Object.fromEntries(request.headers), body: await request.text(), cf: request.cf }),
  };`;
  const edge = `export default { fetch: (request, { WEIR }) => WEIR.fetch(request, { cf: { asn: 64496 } }) };`;
  runtime = await Runtime.start(
    await weir({ ...vars, ORIGIN: origin.url }),
    await weir({ ...vars, ORIGIN: `${origin.url}/base/` }, { name: "based" }),
    await weir(
      { ...vars, ORIGIN: origin.url, SETTINGS: { timeout: "30s", originTimeout: "1s", monitor: false } },
      { name: "hasty" },
    ),
    await weir(
      { ...vars, ORIGIN: `${origin.url}/app`, SETTINGS: { timeout: "30s", rewriteHost: true } },
      { name: "rewriting" },
    ),
    await weir({ ...vars, ORIGIN: vacated.url }, { name: "down" }),
    { ...(await weir({ ...vars, ORIGIN: "zone" }, { name: "zone" })), outboundService: "site" },
    { ...(await weir(vars, { name: "bound" })), serviceBindings: { ORIGIN: "site" } },
    { name: "site", script: site },
    { name: "edge", script: edge, serviceBindings: { WEIR: "bound" } },
  );
});
afterAll(() => Promise.all([runtime.stop(), origin.stop(), decoy.stop()]));

/** Node's own client sends a path as it is written, and neither decodes nor follows anything. */
function open(path, { worker = "weir", headers, ...options } = {}) {
  const withAddress = { "CF-Connecting-IP": "192.0.2.7", ...headers };
  return httpRequest(runtime.urlOf(worker), { path, agent: false, headers: withAddress, ...options });
}

async function send(path, { body, ...options } = {}) {
  const request = open(path, options).end(body);
  const [response] = await once(request, "response");
  const { statusCode: status, statusMessage, headers } = response;
  return { status, statusMessage, headers, body: await buffer(response), isReused: request.reusedSocket };
}

const seen = async (path, options) => JSON.parse((await send(path, options)).body);

describe.each([
  ["counted", "/page"],
  ["uncounted", "/free/page"],
])("a request that is %s", (kind, path) => {
  test.each(["POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND"])(
    "keeps %s and its body",
    async (method) => {
      const body = randomBytes(300_000);
      const headers = { "Content-Length": body.length };
      expect(await seen(path, { method, body, headers })).toMatchObject({
        method,
        sha256: sha256(body),
        headers: { "content-length": "300000" },
      });
    },
  );

  test("keeps a HEAD's Content-Length", async () => {
    originAnswers(({ method }, response) =>
      response.writeHead(200, { "Content-Length": 1234, method }).end(),
    );
    const { headers } = await send(path, { method: "HEAD" });
    expect(headers).toMatchObject({ "content-length": "1234", method: "HEAD" });
    expect("ratelimit" in headers).toBe(kind === "counted");
  });

  test("gets a redirect and its cookies, unfollowed", async () => {
    const cookies = ["a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT", "b=2; HttpOnly"];
    originAnswers((_, response) =>
      response.writeHead(302, { Location: decoy.url, "Set-Cookie": cookies }).end(),
    );
    expect(await send(path)).toMatchObject({
      status: 302,
      headers: { location: decoy.url, "set-cookie": cookies },
    });
    expect(decoy.count).toBe(0);
  });

  test.each([204, 205, 304, 404, 418, 500, 503])("gets the origin's %i", async (status) => {
    originAnswers((_, response) => response.writeHead(status, "As It Was", { ETag: '"v1"' }).end());
    expect(await send(path)).toMatchObject({
      status,
      statusMessage: "As It Was",
      headers: { etag: '"v1"' },
      body: Buffer.alloc(0),
    });
  });

  test.each([
    // Not the default levels, so that compressing afresh would give other bytes.
    ["gzip", gzipSync(TEXT, { level: 1 })],
    ["br", brotliCompressSync(TEXT)],
    ["deflate", deflateSync(TEXT, { level: 1 })],
  ])("gets a %s body byte for byte", async (encoding, bytes) => {
    originAnswers(({ headers }, response) =>
      response
        .writeHead(200, { "Content-Encoding": headers["accept-encoding"], "Content-Length": bytes.length })
        .end(bytes),
    );
    expect(await send(path, { headers: { "Accept-Encoding": encoding } })).toMatchObject({
      headers: { "content-encoding": encoding, "content-length": String(bytes.length) },
      body: bytes,
    });
  });

  test("gets a range, even of a compressed body", async () => {
    const whole = gzipSync(TEXT);
    originAnswers(({ headers }, response) => {
      const [first, last] = headers.range.match(/\d+/g).map(Number);
      response.statusCode = 206;
      response.setHeader("Content-Encoding", "gzip");
      response.setHeader("Content-Range", `bytes ${first}-${last}/${whole.length}`);
      response.end(whole.subarray(first, last + 1));
    });
    expect(await send(path, { headers: { Range: "bytes=20-59", "Accept-Encoding": "gzip" } })).toMatchObject({
      status: 206,
      headers: { "content-range": `bytes 20-59/${whole.length}`, "content-length": "40" },
      body: whole.subarray(20, 60),
    });
  });

  test("gets each server-sent event before the next is written, and hangs up on the origin", async () => {
    const stream = new Promise((resolve) => originAnswers((_, response) => resolve(response)));
    const responded = once(open(path).end(), "response");
    const source = await stream;
    source.writeHead(200, { "Content-Type": "text/event-stream" }).flushHeaders();
    const [response] = await responded;
    for (const event of ["data: 1\n\n", "data: 2\n\n", "data: 3\n\n"]) {
      source.write(event);
      expect(String(await once(response, "data"))).toBe(event);
    }
    response.destroy();
    const beat = setInterval(() => source.write(":\n\n"), 20);
    await once(source, "close").finally(() => clearInterval(beat));
  });

  test("streams its body, each part arriving before the next is sent", async () => {
    const arrived = new Promise((resolve) => originAnswers((...exchange) => resolve(exchange)));
    const upload = open(path, { method: "POST" });
    upload.write("one");
    const [request, response] = await arrived;
    expect(String(await once(request, "data"))).toBe("one");
    upload.end("two");
    expect(String(await once(request, "data"))).toBe("two");
    response.end("done");
    expect(String(await buffer((await once(upload, "response"))[0]))).toBe("done");
  });

  test("sees a response that broke off as broken", async () => {
    originAnswers((_, response) =>
      response.writeHead(200, { "Content-Length": 8 }).write("half", () => response.destroy()),
    );
    await expect(send(path)).rejects.toMatchObject({ code: "ECONNRESET" });
  });

  test("may become a WebSocket", async () => {
    const server = new WebSocketServer({ server: origin.server, handleProtocols: () => "chat" });
    onTestFinished(() => server.close());
    server.on("headers", (lines) => lines.push("Set-Cookie: room=7"));
    const connected = once(server, "connection");
    const client = new WebSocket(runtime.url + path, ["other", "chat"], { headers: { Cookie: "user=pat" } });
    const [[upgrade]] = await Promise.all([once(client, "upgrade"), once(client, "open")]);
    const [peer, request] = await connected;
    expect(request.headers.cookie).toBe("user=pat");
    expect(upgrade.headers).toMatchObject({ "sec-websocket-protocol": "chat", "set-cookie": ["room=7"] });
    expect("ratelimit" in upgrade.headers).toBe(kind === "counted");

    client.send("hello");
    expect(await once(peer, "message")).toEqual([Buffer.from("hello"), false]);
    peer.send(TEXT);
    expect(await once(client, "message")).toEqual([TEXT, true]);
    client.close(4001, "bye");
    expect(await once(peer, "close")).toEqual([4001, Buffer.from("bye")]);
  });
});

describe("what the origin is told", () => {
  test.each(["/a%2Fb/%7e;v=1//c/?x=%20+&x=2&y", "/?", "/CAF%C3%A9?%zz", "/100%"])(
    "the URL %s as it came",
    async (url) => {
      expect(await seen(url)).toMatchObject({ url });
    },
  );

  test("the visitor's headers, less those that speak of one connection", async () => {
    const kept = { authorization: "Bearer abc", cookie: "a=1; b=2", "if-none-match": '"v1"', "x-mine": "1" };
    const hops = { Connection: "X-Hop, close", "X-Hop": "1", "Keep-Alive": "timeout=5", TE: "trailers" };
    const { headers } = await seen("/", { headers: { ...kept, ...hops } });
    expect(headers).toMatchObject(kept);
    expect(Object.keys(headers).filter((name) => /hop|keep-alive|^te$/.test(name))).toEqual([]);
  });

  test("a header's bytes as they came", async () => {
    const utf8 = Buffer.from("café").toString("latin1");
    expect((await seen("/", { headers: { "X-Name": utf8 } })).headers["x-name"]).toBe(utf8);
  });

  test("the true address, host and scheme, whatever the visitor says", async () => {
    const claims = `X-Forwarded-For X-Forwarded-Host X-Forwarded-Proto X-Forwarded-Port X-Forwarded-Prefix
      X_Forwarded_For Forwarded X-Real-IP True-Client-IP X-Client-IP Client-IP X-Cluster-Client-IP
      CF_Connecting_IP X-Original-URL X-Rewrite-URL`.split(/\s+/);
    const { headers } = await seen("/", {
      headers: {
        ...Object.fromEntries(claims.map((name) => [name, "forged"])),
        Host: "shop.example",
        Connection: "X-Forwarded-For, X-Forwarded-Host",
      },
    });
    expect(headers).toMatchObject({
      host: new URL(origin.url).host,
      "x-forwarded-for": "192.0.2.7",
      "x-forwarded-host": "shop.example",
      "x-forwarded-proto": "http",
    });
    expect(Object.keys(headers).filter((name) => headers[name].includes("forged"))).toEqual([]);
  });

  test("no address when Weir has none", async () => {
    const { headers } = await seen("/", {
      headers: { "CF-Connecting-IP": "", "X-Forwarded-For": "192.0.2.9" },
    });
    expect(headers).not.toHaveProperty("x-forwarded-for");
  });

  test("a body that a rule has read, sent in chunks", async () => {
    const body = '{"email": " Pat@example.com"}';
    const headers = { "Transfer-Encoding": "chunked" };
    expect(await seen("/login", { method: "POST", body, headers })).toMatchObject({ sha256: sha256(body) });
  });

  test.each([
    ["/", { "Content-Length": 9 }],
    ["/", { "Transfer-Encoding": "chunked" }],
    ["/login", { "Content-Length": 9 }],
    ["/paced", { "Content-Length": 9 }],
  ])("the body of a GET of %s with %j", async (path, headers) => {
    const body = "email=pat";
    expect(await seen(path, { body, headers })).toMatchObject({
      method: "GET",
      sha256: sha256(body),
      headers: { "x-forwarded-for": "192.0.2.7" },
    });
  });

  test("an upload that was sent with Expect: 100-continue", async () => {
    const body = randomBytes(2_000_000);
    const headers = { Expect: "100-continue", "Content-Length": body.length };
    expect(await seen("/", { method: "PUT", body, headers })).toMatchObject({ sha256: sha256(body) });
  });

  test("its public name in X-Forwarded-Host, except within a zone, where that would change the cache's key", async () => {
    const told = async (worker) => (await seen("/", { worker, headers: { Host: "shop.example" } })).headers;
    for (const worker of ["weir", "based", "bound"])
      expect(await told(worker)).toHaveProperty("x-forwarded-host", "shop.example");
    expect(await told("zone")).not.toHaveProperty("x-forwarded-host");
  });

  test("request.cf, if it is a bound Worker", async () => {
    expect((await seen("/", { worker: "edge" })).cf).toMatchObject({ asn: 64496 });
  });
});

describe("where a request goes", () => {
  test("no path or header leads to another host", async () => {
    const { host } = new URL(decoy.url);
    const before = origin.count;
    const paths = [
      `//${host}/`,
      `/\\${host}/`,
      `///${host}`,
      `/.//${host}`,
      `/@${host}`,
      `/%2F${host}`,
      `/${decoy.url}`,
    ];
    const names = ["Host", "X-Forwarded-Host", "MF-Original-URL"];
    for (const path of paths) await send(path);
    for (const name of names)
      await send("/", { headers: { [name]: name.endsWith("URL") ? decoy.url : host } });
    expect([origin.count - before, decoy.count]).toEqual([paths.length + names.length, 0]);
  });

  test.each([
    ["/", "/base/"],
    ["/a/b?c=d", "/base/a/b?c=d"],
    ["/../secret", "/base/secret"],
    ["/%2e%2e/secret", "/base/secret"],
    ["/a%2f..b", "/base/a%2f..b"],
  ])("under a base path, %s goes to %s", async (path, url) => {
    expect(await seen(path, { worker: "based" })).toMatchObject({ url });
  });

  test.each(["/..%2fsecret", "/..;/secret", "/a/%2e%2e%5c..%2fsecret"])(
    "%s, which some origins would resolve out of the base path, is refused",
    async (path) => {
      const before = origin.count;
      expect((await send(path, { worker: "based" })).status).toBe(400);
      expect(origin.count).toBe(before);
    },
  );

  test.each(["/page", "/free/page"])(
    "with rewriteHost, a form at %s leads back to the public name",
    async (path) => {
      originAnswers(({ url, headers }, response) => {
        const isOwnForm = headers.origin === `http://${headers.host}`;
        const cookies = ["a=1; Domain=127.0.0.1; Path=/app", "b=2"];
        response
          .writeHead(isOwnForm ? 303 : 403, { Location: `${origin.url}${url}/done`, "Set-Cookie": cookies })
          .end();
      });
      const headers = { Host: "shop.example", Origin: "http://shop.example" };
      expect(await send(path, { worker: "rewriting", method: "POST", headers })).toMatchObject({
        status: 303,
        headers: { location: `http://shop.example${path}/done`, "set-cookie": ["a=1; Path=/", "b=2"] },
      });
    },
  );

  test("with no base path to leave, an escaped dot segment is forwarded", async () => {
    expect(await seen("/..%2fa")).toMatchObject({ url: "/..%2fa" });
  });

  test.each(["zone", "bound"])("the %s origin gets the request under its own URL", async (worker) => {
    const { headers, body } = await send("//a?b", {
      worker,
      method: "PUT",
      body: "c",
      headers: { Host: "shop.example" },
    });
    expect(headers.ratelimit).toContain('"site"');
    expect(JSON.parse(body)).toMatchObject({
      url: "http://shop.example//a?b",
      body: "c",
      headers: { "x-forwarded-for": "192.0.2.7" },
    });
  });

  test("nothing under /_weir/ is forwarded", async () => {
    const before = origin.count;
    for (const path of [
      "/_weir",
      "/_weir/",
      "/_weir/nothing",
      "/_weir/v1/nothing",
      "/%5Fweir/x",
      "/a/../_weir/x",
    ])
      for (const method of ["GET", "POST"]) expect((await send(path, { method })).status, path).toBe(404);
    expect((await send("/_weir/health", { method: "DELETE" })).status).toBeGreaterThanOrEqual(400);
    expect(origin.count).toBe(before);
    expect(await seen("/_weird")).toMatchObject({ url: "/_weird" });
  });
});

describe.each(["/page", "/paced"])("after interim answers to %s", (path) => {
  const ZIPPED = gzipSync(TEXT, { level: 1 });

  function originHints(answer) {
    originAnswers((request, response) => {
      response.writeContinue();
      response.writeEarlyHints({ link: "</a.css>; rel=preload" });
      answer(request, response);
    });
  }

  test.each([
    ["a length", { "Content-Length": ZIPPED.length }],
    ["chunks", {}],
  ])("the final one arrives whole, in %s", async (_framing, headers) => {
    originHints((_request, response) => {
      response.writeHead(201, "Made", {
        ...headers,
        "Content-Encoding": "gzip",
        "Set-Cookie": ["a=1", "b=2"],
      });
      response.write(ZIPPED.subarray(0, 30), () => response.end(ZIPPED.subarray(30)));
    });
    const answer = await send(path, { headers: { "Accept-Encoding": "gzip" } });
    expect(answer).toMatchObject({
      status: 201,
      statusMessage: "Made",
      headers: { "set-cookie": ["a=1", "b=2"] },
    });
    expect([answer.body.equals(ZIPPED), answer.headers["content-length"]]).toEqual([
      true,
      headers["Content-Length"]?.toString(),
    ]);
  });

  test("the final one may have no body", async () => {
    originHints((_request, response) => response.writeHead(304).end());
    expect(await send(path)).toMatchObject({ status: 304, body: Buffer.alloc(0) });
  });

  test("an origin that hangs up gives a 502, or a body that is seen to be broken", async () => {
    originHints(({ socket }) => socket.end());
    expect((await send(path)).status).toBe(502);
    originHints((_request, response) =>
      response.writeHead(200, { "Content-Length": 8 }).write("half", () => response.destroy()),
    );
    await expect(send(path)).rejects.toMatchObject({ code: "ECONNRESET" });
  });
});

test("a HEAD whose final answer the runtime loses after an interim one gets a 502", async () => {
  // The lost answer stays on its connection, so this test shares none with the others.
  const own = await startOrigin((_request, response) => response.writeProcessing(() => response.end()));
  const alone = await Runtime.start(await weir({ ORIGIN: own.url }));
  onTestFinished(() => Promise.all([alone.stop(), own.stop()]));
  expect((await fetch(alone.url, { method: "HEAD" })).status).toBe(502);
});

describe("originTimeout", () => {
  test.each(["GET", "POST"])(
    "an origin that accepts a %s and never answers gives 504, and is hung up on",
    async (method) => {
      const hungUp = new Promise((resolve) =>
        originAnswers(({ socket }) => socket.on("close", resolve).resume()),
      );
      const { status, body } = await send("/", {
        worker: "hasty",
        method,
        body: method === "POST" ? "a" : undefined,
      });
      expect([status, JSON.parse(body).error.code]).toEqual([504, "origin-timeout"]);
      await hungUp;
    },
  );

  test("does not count a slow upload, nor a slow body", async () => {
    originAnswers(async (request, response) => {
      response.write(await buffer(request));
      setTimeout(() => response.end(" three"), 1200);
    });
    const upload = open("/", { worker: "hasty", method: "POST" });
    upload.write("one");
    setTimeout(() => upload.end(" two"), 1200);
    expect(String(await buffer((await once(upload, "response"))[0]))).toBe("one two three");
  });
});

test("an origin may answer while the upload is still coming", async () => {
  originAnswers((request, response) => request.pipe(response));
  const upload = open("/", { method: "POST" });
  upload.write("one");
  const [response] = await once(upload, "response");
  expect(String(await once(response, "data"))).toBe("one");
  upload.end("two");
  expect(String(await buffer(response))).toBe("two");
});

test("the origin's own RateLimit fields and Retry-After are kept", async () => {
  const own = { RateLimit: '"own";r=0;t=9', "RateLimit-Policy": '"own";q=5;w=60', "Retry-After": "9" };
  originAnswers((_, response) => response.writeHead(429, own).end("slow down"));
  expect(await send("/")).toMatchObject({
    status: 429,
    body: Buffer.from("slow down"),
    headers: {
      ratelimit: expect.stringMatching(/^"own";r=0;t=9, "site";/),
      "ratelimit-policy": '"own";q=5;w=60, "site";q=1000000;w=3600',
      "retry-after": "9",
    },
  });
});

test("an origin that is down or hangs up gives a 502 that does not name it", async () => {
  originAnswers(({ socket }) => socket.destroy());
  for (const worker of ["down", "weir"]) {
    const { status, headers, body } = await send("/", { worker, method: "POST", body: "abc" });
    expect([status, headers["content-type"]]).toEqual([502, "application/problem+json"]);
    expect(String(body)).not.toContain("127.0.0.1");
  }
});

describe.each([
  ["a declared length", {}],
  ["chunks", { "Transfer-Encoding": "chunked" }],
])("a large body in %s that Weir does not forward", (_, headers) => {
  test.each([
    [429, "/refused"],
    [413, "/login"],
    [401, "/_weir/v1/check"],
  ])("gets %i and leaves the connection fit for the next request", async (status, path) => {
    const agent = new Agent({ keepAlive: true, maxSockets: 1 });
    onTestFinished(() => agent.destroy());
    for (let round = 0; round < 3; round++) {
      const body = Buffer.alloc(900_000);
      expect((await send(path, { agent, headers, method: "POST", body })).status).toBe(status);
      expect(await send("/_weir/health", { agent })).toMatchObject({ status: 200, isReused: true });
    }
  });
});

test("a refusal does not wait for a body that never comes", async () => {
  const upload = open("/refused", { method: "POST", headers: { "Content-Length": 1000 } });
  onTestFinished(() => void upload.destroy());
  upload.write("only the start");
  expect((await once(upload, "response"))[0].statusCode).toBe(429);
});
