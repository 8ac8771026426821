import { createHash, randomBytes } from "node:crypto";
import { connect } from "node:net";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { bundle } from "../../harness/bundle.ts";
import { API_TOKEN, Runtime, weir } from "../../harness/runtime.ts";
import { createClient } from "../../src/client/index.ts";

/* A loaded machine only makes things later, so every bound on time here is a lower one. */

/** Weir, noting when its objects are called. */
const countingWeir = `
  import worker, { KeyObject as Plain } from "edge-weir";
  export { MonitorObject } from "edge-weir";

  const callsAtMs = [];
  export class KeyObject extends Plain {
    run(commands) {
      if (commands.includes('"uploads"')) callsAtMs.push(Date.now());
      return super.run(commands);
    }
  }
  export default {
    fetch: (request, ...rest) => (request.url.endsWith("/calls") ? Response.json(callsAtMs) : worker.fetch(request, ...rest)),
  };`;

/** The Worker's clock and Node's timers each round to a millisecond. */
const ROUNDING_MS = 3;

let runtime: Runtime;
beforeAll(async () => {
  const script = await bundle({ source: countingWeir });
  runtime = await Runtime.start({ ...(await weir({ SETTINGS: { timeout: "30s" } })), script });
});
afterAll(() => runtime.stop());

const client = () => createClient({ url: runtime.url, token: API_TOKEN, timeout: "40s" });
const eventually = (assertion) => vi.waitFor(assertion, { timeout: 20_000, interval: 20 });

test.concurrent("at 5 per 2 s, 3 permits come at once and 3 more after 2 s", async () => {
  const limiter = client().limiter("myLimiter");
  expect(await limiter.trySetRate({ limit: 5, period: "2s" })).toBe(true);
  expect(await limiter.trySetRate({ limit: 5, period: "2s" })).toBe(false);
  const startMs = Date.now();
  expect(await limiter.acquire(3)).toBe(0);
  expect(await limiter.acquire(3)).toBeLessThanOrEqual(2000);
  expect(Date.now() - startMs).toBeGreaterThanOrEqual(2000 - ROUNDING_MS);
});

test.concurrent("fifty waiters on one key are served in order, and never faster than the rate", async () => {
  const intervalMs = 80;
  const request = { policy: { name: "line", limit: 1, period: `${intervalMs}ms` }, key: "line" };
  // Each waiter sets out once the one before it has its answer, so that the order of arrival is known.
  let answered = () => {};
  const overHttp = client();
  const check = (body) => overHttp.check(body).finally(() => answered());
  const limiter = createClient({ ...overHttp, check }).limiter(request.policy, request.key);

  const waiters = [];
  while (waiters.length < 50) {
    await new Promise((resolve) => {
      answered = resolve;
      const askedAtMs = Date.now();
      waiters.push(
        limiter.acquire().then((waitedMs) => ({ dueFromMs: askedAtMs + waitedMs, atMs: Date.now() })),
      );
    });
  }
  const served = await Promise.all(waiters);
  for (const [place, { atMs }] of served.entries()) {
    for (const [earlier, { dueFromMs }] of served.slice(0, place).entries()) {
      expect(atMs - dueFromMs).toBeGreaterThanOrEqual((place - earlier) * intervalMs - ROUNDING_MS);
    }
  }
});

test.concurrent("5 MB pass a throttle of 1 MB/s intact, in at most 10 object calls a second", async () => {
  const bytes = randomBytes(5_000_000);
  const source = ReadableStream.from(
    (function* () {
      for (let at = 0; at < bytes.length; at += 16_384) yield bytes.subarray(at, at + 16_384);
    })(),
  );
  const uploads = client().limiter({ name: "uploads", limit: 1_000_000, period: "1s" }, "ada");
  const [startMs, hash] = [Date.now(), createHash("sha256")];
  let passedBytes = 0;
  for await (const chunk of source.pipeThrough(uploads.throttle())) {
    hash.update(chunk);
    passedBytes += chunk.length;
    expect(passedBytes).toBeLessThanOrEqual(1_000_000 + 1000 * (Date.now() - startMs + ROUNDING_MS));
  }
  expect(hash.digest("hex")).toBe(createHash("sha256").update(bytes).digest("hex"));

  const callsAtMs = await (await fetch(`${runtime.url}/calls`)).json();
  // Slices grow, but never past the burst.
  expect(callsAtMs.length).toBeGreaterThanOrEqual(5);
  for (const [index, atMs] of callsAtMs.slice(10).entries())
    expect(atMs - callsAtMs[index]).toBeGreaterThanOrEqual(1000);
});

test.concurrent("an HTTP acquire whose connection is reset gives its permits back", async () => {
  const request = { policy: { name: "slow", limit: 1, period: "30m" }, key: "reset" };
  const nextMs = async () => (await client().peek(request)).retryAfterMs;
  await client().check(request);

  const body = JSON.stringify({ ...request, maxWaitMs: 3_600_000 });
  const socket = connect(Number(new URL(runtime.url).port), "127.0.0.1");
  const head = `Host: weir\r\nAuthorization: Bearer ${API_TOKEN}\r\nContent-Length: ${body.length}`;
  socket.write(`POST /_weir/v1/acquire HTTP/1.1\r\n${head}\r\n\r\n${body}`);
  await eventually(async () => expect(await nextMs()).toBeGreaterThan(1_800_000));
  socket.resetAndDestroy();
  await eventually(async () => expect(await nextMs()).toBeLessThanOrEqual(1_800_000));
});
