import { mkdtemp, readFile, rm } from "node:fs/promises";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { APACHE_FORMATS, startLoggingApache } from "../../harness/apps/apache-logs.ts";
import type { App } from "../../harness/apps/app.ts";
import { CADDY_LOGS, startCaddy } from "../../harness/apps/caddy.ts";
import { HAPROXY_LOGS, startHaproxy } from "../../harness/apps/haproxy.ts";
import { NGINX_FORMATS, startNginx } from "../../harness/apps/nginx.ts";
import { startTraefik } from "../../harness/apps/traefik.ts";
import { readLogFormat } from "../../src/cli/logs/log-format.ts";
import { causesOf, readAll, readWith } from "../cli/logs/support.ts";

const basic = (user: string) => `Basic ${Buffer.from(`${user}:secret`).toString("base64")}`;

const REQUESTS = [
  { target: "/", headers: { "user-agent": "curl/8.5.0" } },
  { method: "POST", target: "/login?next=%2Fa&b=1", headers: { referer: "https://example.com/a?b" } },
  { target: "/missing/page", status: 404 },
  { method: "PROPFIND", target: "//a/../b%20c;d" },
  { target: '/say?q="hi"\\x41', headers: { "user-agent": 'a "quoted" \\ agent" 200 1 "', referer: "\\" } },
  { target: "/café/日本", headers: { "user-agent": "naïve\t☃" } },
  { target: "/account", headers: { authorization: basic("ada king lovelace"), cookie: "session=secret" } },
  { target: "/forged", headers: { authorization: basic('x [01/Jan/2001] "GET /other HTTP/1.1" 200 1') } },
  { target: "/behind", headers: { "x-forwarded-for": "203.0.113.9, 2001:db8::1" } },
  { target: "/whole?url", sentTarget: "http://other.example:8080/whole?url", host: "other.example" },
  { target: "/old", protocol: "HTTP/1.0" },
  { target: `/long?${"a".repeat(6000)}` },
].map((request) => ({
  method: "GET",
  status: 200,
  host: "shop.example",
  headers: {},
  ...request,
}));

const TLS_HELLO = Buffer.from([0x16, 0x03, 0x01, 0x00, 0x05, 0x01, 0x00, 0x0d, 0x0a, 0x0d, 0x0a]);

function bytesOf({ method, target, sentTarget = target, protocol = "HTTP/1.1", headers }) {
  const fields = Object.entries({ host: "Shop.Example:8080", connection: "close", ...headers });
  return [`${method} ${sentTarget} ${protocol}`, ...fields.map((field) => field.join(": ")), "", ""].join(
    "\r\n",
  );
}

/** Starts a server, sends it the requests and then `others`, and stops it so that its logs are complete. */
function logsOf(start: (folder: string) => Promise<App>, others: (string | Buffer)[]) {
  const logs = { folder: "", fromMs: 0, toMs: 0, path: (name: string) => join(logs.folder, `${name}.log`) };
  beforeAll(async () => {
    logs.folder = await mkdtemp(join(tmpdir(), "weir-logs-"));
    logs.fromMs = Date.now();
    const app = await start(logs.folder);
    try {
      const { hostname, port } = new URL(app.url);
      for (const bytes of [...REQUESTS.map(bytesOf), ...others]) {
        const socket = connect(Number(port), hostname);
        socket.write(bytes);
        await buffer(socket);
      }
    } finally {
      await app.stop();
    }
    logs.toMs = Date.now();
  });
  afterAll(() => rm(logs.folder, { recursive: true, force: true }));
  return logs;
}

function expectSent(entries, { fromMs, toMs }) {
  expect(entries).toMatchObject(
    REQUESTS.map(({ method, target, status }) => ({
      address: "127.0.0.1",
      method,
      target,
      status,
    })),
  );
  for (const { atMs } of entries) {
    // A time in whole seconds, less a duration, can fall just before the second in which the request came.
    expect(atMs).toBeGreaterThan(fromMs - 2000);
    expect(atMs).toBeLessThanOrEqual(toMs);
  }
}

const readAs = (format: string | undefined, path: string) =>
  readWith({ format: format && readLogFormat(format) }, path);
const logged = (entries, name: string) => entries.map(({ headers }) => headers.get(name));
const sent = (name: string, otherwise: unknown) => REQUESTS.map(({ headers }) => headers[name] ?? otherwise);

describe("nginx", () => {
  const logs = logsOf(startNginx, [TLS_HELLO, "GET /simple\r\n"]);
  async function readSent(name: string, format?: string) {
    const { entries, reading } = await readAs(format, logs.path(name));
    expect(entries.pop()).toMatchObject({ method: "GET", target: "/simple" });
    expect(causesOf(reading)).toEqual([[expect.stringContaining("not an HTTP request"), 1]]);
    expectSent(entries, logs);
    return entries;
  }

  test.each(["combined", "main", "timed", "vhost", "json_escapes", "json"])(
    "the format %s gives what was sent",
    async (name) => {
      const entries = await readSent(name);
      expect(logged(entries, "user-agent")).toEqual(sent("user-agent", null));
      expect(logged(entries, "referer")).toEqual(sent("referer", null));
    },
  );

  test.each(Object.keys(NGINX_FORMATS))("so does %s under its own directive", async (name) => {
    const entries = await readSent(name, `log_format ${name} ${NGINX_FORMATS[name]};`);
    if (name !== "common") expect(logged(entries, "user-agent")).toEqual(sent("user-agent", null));
  });

  test("only some formats record headers, X-Forwarded-For and the host", async () => {
    expect(logged(await readSent("common"), "user-agent")).toEqual(REQUESTS.map(() => undefined));
    for (const name of ["main", "timed"])
      expect(logged(await readSent(name), "x-forwarded-for")).toEqual(sent("x-forwarded-for", undefined));
    expect((await readSent("vhost")).map(({ host }) => host)).toEqual(REQUESTS.map(({ host }) => host));
  });

  test("the error log is no access log", async () => {
    await expect(readAll(logs.path("error"))).rejects.toThrow("error.log is not an access log");
  });
});

describe("Apache", () => {
  const logs = logsOf(startLoggingApache, [TLS_HELLO]);

  test.each([["combined"], ["vhost_combined"], ...Object.entries(APACHE_FORMATS)])(
    "the format %s gives what was sent, under %s",
    async (name, format = undefined) => {
      const { entries, reading } = await readAs(format, logs.path(name));
      expect(causesOf(reading)).toEqual([[expect.stringContaining("not an HTTP request"), 1]]);
      expectSent(entries, logs);
      expect(logged(entries, "user-agent")).toEqual(sent("user-agent", null));
    },
  );

  test("the error log is no access log", async () => {
    await expect(readAll(logs.path("error"))).rejects.toThrow("error.log is not an access log");
  });
});

describe("HAProxy", () => {
  const logs = logsOf(startHaproxy, [TLS_HELLO]);

  test.each(HAPROXY_LOGS)("its log in the format %s gives what was sent", async (name) => {
    const { entries, reading } = await readAs("haproxy", logs.path(name));
    expect(causesOf(reading)).toEqual([[expect.stringContaining("not an HTTP request"), 1]]);
    // It cuts a line off at 1,024 bytes.
    const long = entries.at(-1);
    expect(long.target).toMatch(/^\/long\?a{700,1024}$/);
    expectSent(entries.with(-1, { ...long, target: REQUESTS.at(-1).target }), logs);
  });

  test("without its name, the message says to give it", async () => {
    await expect(readAll(logs.path("rfc3164"))).rejects.toThrow(/--log-format.*haproxy/);
  });
});

describe.each(["json", "common"])("Traefik, in the format %s", (format) => {
  const logs = logsOf((folder) => startTraefik(folder, format), []);

  test("gives what was sent", async () => {
    const { entries, reading } = await readAll(logs.path("access"));
    const requests = entries.filter(({ target }) => target !== "/ready");
    expect(causesOf(reading)).toEqual([]);
    // It logs a path as it has tidied it.
    const tidied = { "/b%20c;d": "//a/../b%20c;d", [encodeURI("/café/日本")]: "/café/日本" };
    expectSent(
      requests.map((entry) => ({ ...entry, target: tidied[entry.target] ?? entry.target })),
      logs,
    );
    expect(logged(requests, "user-agent")).toEqual(sent("user-agent", format === "json" ? undefined : null));
    expect(requests.filter(({ durationMs }) => durationMs >= 0)).toHaveLength(REQUESTS.length);
  });
});

describe("Caddy", () => {
  const logs = logsOf(startCaddy, [TLS_HELLO]);

  test.each(Object.keys(CADDY_LOGS))("the log %s gives what was sent", async (name) => {
    const { entries, reading } = await readAll(logs.path(name));
    const requests = REQUESTS.map(({ target }) => entries.find((entry) => entry.target === target));
    expect(entries).toHaveLength(REQUESTS.length + 1);
    expectSent(requests, logs);
    expect(requests.map(({ host }) => host)).toEqual(REQUESTS.map(({ host }) => host));
    for (const header of ["user-agent", "referer", "x-forwarded-for"]) {
      expect(logged(requests, header)).toEqual(sent(header, null));
    }
    const lines = (await readFile(logs.path(name), "utf8")).trimEnd().split("\n");
    const messages = lines.filter((line) => !line.includes("handled request"));
    expect(causesOf(reading)).toEqual([[expect.stringContaining("a message of Caddy's"), messages.length]]);
  });

  test("the three formats of a duration agree", async () => {
    const [seconds, nano, text] = await Promise.all(
      ["plain", "unix_milli_float", "unix_nano"].map(async (name) => {
        const { entries } = await readAll(logs.path(name));
        return entries.find(({ target }) => target === "/ready").durationMs;
      }),
    );
    expect(nano).toBeCloseTo(seconds, 6);
    expect(text).toBeCloseTo(seconds, 6);
  });

  test("credentials that were sent cannot be told, and other response headers can", async () => {
    const { entries } = await readAll(logs.path("plain"));
    const { headers, responseHeaders } = entries.find(({ target }) => target === "/account");
    expect([headers.get("cookie"), headers.get("authorization")]).toEqual([undefined, undefined]);
    expect([responseHeaders.get("set-cookie"), responseHeaders.get("x-cost")]).toEqual([undefined, "3"]);
  });
});
