import { once } from "node:events";
import { afterAll, beforeAll, expect, test } from "vitest";
import { WebSocket } from "ws";
import { bundle } from "../../harness/bundle.ts";
import { Runtime, weir } from "../../harness/runtime.ts";

/** Weir, counting its invocations, as the local runtime does not enforce the limit of 32. */
const countingWeir = `
  import { RpcTarget } from "cloudflare:workers";
  import { Limiter } from "edge-weir";
  export * from "edge-weir";

  let counts = { invocations: 0, mostCalls: 0 };
  const disposedKeys = new Set();

  class Session extends RpcTarget {
    #inner;
    #calls = 0;
    #key;
    constructor(inner) { super(); this.#inner = inner; }
    getRate(request) { return this.#inner.getRate(request); }
    check(request) {
      this.#key = request.key;
      counts.isEarlierSessionDisposed = disposedKeys.has(request.key);
      counts.mostCalls = Math.max(counts.mostCalls, ++this.#calls);
      if (request.key === "fragile" && this.#calls > 3) throw new Error("the session broke");
      return this.#inner.check(request);
    }
    [Symbol.dispose]() { disposedKeys.add(this.#key); }
  }

  export class Counted extends Limiter {
    constructor(ctx, env) { super(ctx, env); counts.invocations++; }
    session() {
      // A disposer runs only if something else keeps the invocation alive.
      this.ctx.waitUntil(scheduler.wait(30_000));
      return new Session(super.session());
    }
  }

  export default {
    fetch(request) {
      if (request.method === "DELETE") counts = { invocations: 0, mostCalls: 0 };
      if (!request.headers.has("Upgrade")) return Response.json(counts);
      const [client, server] = Object.values(new WebSocketPair());
      server.accept();
      server.addEventListener("message", ({ data }) => server.send("echo " + data));
      return new Response(null, { status: 101, webSocket: client });
    },
  };`;

const caller = `
  import { DurableObject, env } from "cloudflare:workers";
  import { createClient } from "edge-weir/client";
  import { rateLimit } from "edge-weir/hono";
  import { Hono } from "hono";

  const ample = { name: "ample", limit: 10_000, period: "366d" };
  const bytes = { name: "bytes", limit: 1e9, period: "1s", burst: 100 };
  const shared = createClient(env.COUNTED);
  const failure = (promise) => promise.then(() => "ok", ({ name, status, message }) => ({ name, status, message }));
  const spent = async (key) => ample.limit - (await env.LIMITER.peek({ policy: ample, key })).remaining;
  const repeat = async (times, call) => {
    const results = [];
    for (let time = 0; time < times; time++) results.push(await call());
    return results;
  };
  const stream = async (weir, key, length) => {
    const body = new Response(new Uint8Array(length)).body.pipeThrough(weir.limiter(bytes, key).throttle());
    return (await new Response(body).arrayBuffer()).byteLength;
  };

  export class Room extends DurableObject {
    check(key) { return failure(shared.check({ policy: ample, key })); }
    checkUnsendable() { return failure(shared.check({ policy: ample, key: Symbol() })); }
  }

  export default new Hono()
    .get("/room/:name/:key", async (c) => {
      const { name, key } = c.req.param();
      return c.json(await env.ROOMS.getByName(name).check(key));
    })
    .get("/unsendable/:name", async (c) => c.json(await env.ROOMS.getByName(c.req.param("name")).checkUnsendable()))
    .get("/loop/:client/:key/:times", async (c) => {
      const { client, key, times } = c.req.param();
      const weir = client === "global" ? shared : createClient(env.COUNTED);
      await repeat(times, () => weir.limiter(ample, key).acquire());
      return c.json(await spent(key));
    })
    .get("/parallel/:key/:times", async (c) => {
      const { key, times } = c.req.param();
      await Promise.all(Array.from({ length: times }, () => shared.check({ policy: ample, key })));
      return c.json(await spent(key));
    })
    .get("/stream/:key", async (c) => c.json(await stream(shared, c.req.param("key"), 10_000)))
    .get("/broken-stream", async (c) => c.json(await stream(createClient(env.COUNTED), "fragile", 1200)))
    .get("/broken-checks", async (c) => {
      const weir = createClient(env.COUNTED);
      return c.json(await repeat(9, () => failure(weir.check({ policy: ample, key: "fragile" }))));
    })
    .get("/misbound", async (c) => c.json([
      await failure(createClient(env.DEFAULT).check({ policy: ample, key: "a" })),
      await failure(createClient(env.LIMITER).reset({ key: "a" })),
    ]))
    .get("/socket", rateLimit({ transport: env.LIMITER, policy: ample }), (c) => env.DEFAULT.fetch(c.req.raw));`;

let runtime: Runtime;
beforeAll(async () => {
  const serviceBindings = {
    DEFAULT: "weir",
    LIMITER: { name: "weir", entrypoint: "Limiter" },
    COUNTED: { name: "weir", entrypoint: "Counted" },
  };
  runtime = await Runtime.start(
    {
      name: "caller",
      script: await bundle({ source: caller }),
      serviceBindings,
      durableObjects: { ROOMS: "Room" },
    },
    { ...(await weir({ SETTINGS: { timeout: "30s" } })), script: await bundle({ source: countingWeir }) },
  );
});
afterAll(() => runtime.stop());

const get = async (path) => (await fetch(runtime.url + path)).json();
const counts = async (method = "GET") => (await fetch(runtime.urlOf("weir"), { method })).json();

async function counting(work) {
  await counts("DELETE");
  return { result: await work(), ...(await counts()) };
}

test("one acquire is one binding call, and a loop of 100 is five", async () => {
  expect(await counting(() => get("/loop/own/a/1"))).toMatchObject({
    result: 1,
    invocations: 1,
    mostCalls: 0,
  });
  expect(await counting(() => get("/loop/own/b/100"))).toMatchObject({ result: 100, invocations: 5 });
});

test("a session is disposed and replaced before it reaches Weir's own limit of subrequests", async () => {
  expect(await counting(() => get("/loop/own/c/1000"))).toMatchObject({
    result: 1000,
    invocations: 6,
    mostCalls: 900,
    isEarlierSessionDisposed: true,
  });
});

test("a global client works in later requests, with one binding call for each", async () => {
  await get("/loop/global/d/10");
  expect(await counting(() => get("/loop/global/e/100"))).toMatchObject({ result: 100, invocations: 1 });
  expect(await counting(() => get("/parallel/f/100"))).toMatchObject({ result: 100, invocations: 1 });
});

test("ten streams of 100 slices at once, on a global client, make one binding call each", async () => {
  await get("/loop/global/g/10");
  const streams = () => Promise.all(Array.from({ length: 10 }, (_, index) => get(`/stream/${index}`)));
  expect(await counting(streams)).toMatchObject({
    result: Array(10).fill(10_000),
    invocations: 10,
    mostCalls: 100,
  });
});

test("a global client serves two Durable Objects and a Worker in turn, and each object keeps its session", async () => {
  await get("/loop/global/h/10");
  async function takeTurns() {
    const answers = [];
    for (const name of "ababab") answers.push(await get(`/room/${name}/i`));
    answers.push(await get("/loop/global/i/1"), await get("/room/a/i"));
    return answers;
  }
  expect(await counting(takeTurns)).toMatchObject({
    result: [...Array(6).fill("ok"), 7, "ok"],
    invocations: 3,
  });
});

test("a call that fails in one Durable Object does not close another's session", async () => {
  await get("/loop/global/j/10");
  await get("/room/owner/j");
  expect(await get("/unsendable/other")).toMatchObject({ message: expect.stringMatching(/DataCloneError/) });
  expect(await counting(() => get("/room/owner/j"))).toMatchObject({ result: "ok", invocations: 0 });
});

test("a session that breaks fails one check and is replaced, and does not cut a stream", async () => {
  const broken = { name: "WeirError", status: 503, message: expect.stringMatching(/the session broke/) };
  expect(await get("/broken-checks")).toEqual([...Array(7).fill("ok"), broken, "ok"]);
  expect(await get("/broken-stream")).toBe(1200);
});

test("a binding to the wrong entrypoint says which to name", async () => {
  const failure = (pattern) => ({ name: "WeirError", status: 403, message: expect.stringMatching(pattern) });
  expect(await get("/misbound")).toEqual([
    failure(/^check: .*entrypoint = "Limiter"/),
    failure(/^reset: .*"Admin"/),
  ]);
});

test("the middleware passes on a fetched WebSocket upgrade, with its headers", async () => {
  const socket = new WebSocket(`${runtime.url.replace("http", "ws")}/socket`);
  const [[response]] = await Promise.all([once(socket, "upgrade"), once(socket, "open")]);
  expect(response.headers.ratelimit).toMatch(/^"ample";a=9999;/);
  socket.send("hello");
  expect(String(await once(socket, "message").then(([data]) => data))).toBe("echo hello");
  socket.terminate();
});
