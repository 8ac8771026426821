import { once } from "node:events";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { bundle } from "../../harness/bundle.ts";
import { caddyLine, combinedLine } from "../../harness/log-lines.ts";
import { startOrigin } from "../../harness/origin.ts";
import { Runtime, weir } from "../../harness/runtime.ts";
import { Random } from "../../sim/random.ts";
import { findFiles } from "../../src/cli/logs/log-files.ts";
import { lineParser } from "../../src/cli/logs/parse-line.ts";
import { readLogs } from "../../src/cli/logs/read-logs.ts";
import { Replayer } from "../../src/cli/replay/replayer.ts";
import { parseConfig } from "../../src/config/config.ts";
import { METHODS } from "../../src/config/method.ts";
import { folderWith } from "../support/access-log.ts";

/* The same traffic goes through the real proxy and, as a log, through a replay. Every decision must be the same. */

/** So far ahead that no alarm set from it fires by itself. A day ends soon after it. */
const START_MS = Date.UTC(2100, 0, 1, 23, 58);

/** The Worker and its objects share an isolate here, and so they share this clock. */
const ON_A_SET_CLOCK = `
  import worker from "./src/index.ts";
  export { KeyObject, MonitorObject } from "./src/index.ts";
  let nowMs = ${START_MS};
  Date.now = () => nowMs;
  export default {
    fetch(request, env, ctx) {
      nowMs = Number(request.headers.get("X-Now"));
      return request.url.endsWith("/only-set-the-clock") ? new Response() : worker.fetch(request, env, ctx);
    },
  };`;

const POLICIES = {
  bucket: { limit: 6, period: "1m", burst: 3 },
  sliding: { algorithm: "sliding-window", limit: 3, period: "30s" },
  fixed: { algorithm: "fixed-window", limit: 3, period: "30s" },
  daily: { algorithm: "fixed-window", limit: 12, period: "1d" },
  smooth: { algorithm: "smooth", limit: 6, period: "1m", warmup: "20s" },
  logins: { algorithm: "sliding-window", limit: 2, period: "40s", blockFor: "30s" },
  shared: { limit: 8, period: "30s" },
  trial: { limit: 1, period: "1m", shadow: true },
  queue: { limit: 50, period: "1s", burst: 1 },
  slots: { algorithm: "concurrency", limit: 2 },
};

const RULES = [
  ...["bucket", "sliding", "fixed", "daily", "smooth"].map((policy) => ({ path: `/${policy}`, policy })),
  { path: "/login", method: "POST", policy: "logins", countStatus: 401 },
  { path: "/both", policy: "bucket", cost: 2 },
  { path: "/both", policy: "shared", key: "global" },
  { path: "/search", policy: "sliding", key: "query:q", onMissingKey: "reject" },
  { path: "/queue", policy: "queue", key: "global", maxWait: "45ms" },
  { path: "/bucket", policy: "trial" },
  { action: "deny", path: "/sliding", when: { header: { "user-agent": "*badbot*" } } },
  { action: "allow", when: { ip: "198.51.100.0/24" } },
];
const PATHS = ["bucket", "sliding", "fixed", "daily", "smooth", "login", "both", "search", "queue"];
const ADDRESSES = ["192.0.2.1", "192.0.2.2", "2001:db8::1", "2001:db8::2"];

function trafficOf(seed, paths, stepMs) {
  const random = new Random(seed);
  const requests = [];
  for (let atMs = START_MS; requests.length < 700; atMs += stepMs * random.integer(0, 2500 / stepMs)) {
    const path = random.pick(paths);
    const address = random.chance(0.04) ? "198.51.100.9" : random.pick(ADDRESSES);
    for (let left = random.integer(1, 5); left > 0; left--) {
      const query = path === "search" ? random.pick(["?q=a", "?q=a", "?q=b&q=a", ""]) : "";
      requests.push({
        path,
        atMs,
        address,
        method: path === "login" ? "POST" : "GET",
        target: `${random.pick([`/${path}`, `//${path.toUpperCase()}/`])}${query}`,
        status: path === "login" ? random.pick([200, 401, 401]) : 200,
        userAgent: random.chance(0.1) ? "BadBot/1.0" : "Browser/1.0",
        durationMs: path === "slots" ? random.integer(1, 20_000) : 0,
      });
    }
  }
  return requests;
}

async function throughProxy(vars, requests) {
  const unfinished = [];
  const origin = await startOrigin(({ headers }, response) => {
    response.writeHead(Number(headers["x-status"])).write("ok");
    if (headers["x-duration"] === "0") response.end();
    else unfinished.push(response);
  });
  const script = await bundle({ source: ON_A_SET_CLOCK });
  const runtime = await Runtime.start({ ...(await weir({ ...vars, ORIGIN: origin.url })), script });
  onTestFinished(() => Promise.all([runtime.stop(), origin.stop()]));

  const open = [];
  const decisions = [];
  for (const { atMs, address, method, target, status, userAgent, durationMs } of requests) {
    open.sort((a, b) => a.endsAtMs - b.endsAtMs);
    while (open[0]?.endsAtMs <= atMs) {
      const { endsAtMs, atOrigin, response } = open.shift();
      await fetch(`${runtime.url}/only-set-the-clock`, { headers: { "X-Now": endsAtMs } });
      atOrigin.end();
      await response.text();
    }
    const headers = {
      "CF-Connecting-IP": address,
      "User-Agent": userAgent,
      "Accept-Encoding": "identity",
      "X-Now": atMs,
      "X-Status": status,
      "X-Duration": durationMs,
    };
    const response = await fetch(runtime.url + target, { method, headers });
    decisions.push(response.status === status ? "allowed" : response.status);
    if (unfinished.length > 0)
      open.push({ endsAtMs: atMs + durationMs, atOrigin: unfinished.pop(), response });
    else await response.text();
  }
  for (const { response } of open) await response.body.cancel();
  return decisions;
}

async function throughReplay(vars, log) {
  const entries = [];
  for await (const batch of readLogs(findFiles([folderWith({ log })("log")])).batches) entries.push(...batch);
  const decisions = new Map();
  await new Replayer(parseConfig(vars), ({ entry, route, isAllowed }) =>
    decisions.set(entry, isAllowed ? "allowed" : (route.status ?? 429)),
  ).replay([entries]);
  return entries.map((entry) => decisions.get(entry));
}

test.each([
  { format: "combined", line: combinedLine, stepMs: 1000, paths: PATHS, rules: RULES },
  {
    format: "Caddy",
    line: caddyLine,
    stepMs: 1,
    paths: [...PATHS, "slots", "slots"],
    rules: [...RULES, { path: "/slots", policy: "slots" }],
  },
])("a replay of a $format log decides as the proxy does", async ({ line, stepMs, paths, rules }) => {
  const vars = { POLICIES, RULES: rules, SETTINGS: { timeout: "30s" } };
  const requests = trafficOf(stepMs, paths, stepMs);
  const live = await throughProxy(vars, requests);
  const replayed = await throughReplay(vars, requests.map(line).join(""));

  const labelled = (decisions) => decisions.map((decision, at) => `${at} ${requests[at].target} ${decision}`);
  expect(labelled(replayed)).toEqual(labelled(live));
  // The traffic would prove little if any limit in it were never reached, or always.
  expect(new Set(live)).toEqual(new Set(["allowed", 400, 403, 429]));
  for (const path of paths) {
    const onPath = live.filter((_, at) => requests[at].path === path);
    expect(onPath, path).toEqual(expect.arrayContaining(["allowed", 429]));
  }
});

test("a replay skips just the methods that never reach a Worker", async () => {
  const script = "export default { fetch: () => new Response() };";
  const runtime = await Runtime.start({ name: "weir", script });
  onTestFinished(() => runtime.stop());
  const { hostname, port } = new URL(runtime.url);
  const refused = ["post", "Get", "DEBUG", "M-SEARCH"];

  for (const method of [...METHODS, ...refused]) {
    // `fetch` would put a method into upper case.
    const socket = connect(Number(port), hostname);
    socket.write(`${method} / HTTP/1.1\r\nHost: example.com\r\n\r\n`);
    const [, status] = String(await once(socket, "data")).split(" ");
    socket.destroy();
    const { cause } = lineParser()(combinedLine({ atMs: START_MS, address: "192.0.2.1", method }).trim());
    expect([status, cause], method).toEqual(
      refused.includes(method) ? ["501", expect.stringContaining("a method that")] : ["200", undefined],
    );
  }
});
