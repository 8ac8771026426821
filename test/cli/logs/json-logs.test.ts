import { describe, expect, test } from "vitest";
import { linesOf, parseLine, readText, START_MS } from "./support.ts";

const got = (headers, ...names: string[]) => names.map((name) => headers.get(name));

describe("Caddy", () => {
  const lineOf = (fields = {}, request = {}) =>
    JSON.stringify({
      ts: START_MS / 1000 + 2,
      logger: "http.log.access.log0",
      msg: "handled request",
      request: { remote_ip: "192.0.2.1", method: "GET", host: "Shop.Example:8443", uri: "/a?b", ...request },
      duration: 0.25,
      size: 5,
      status: 200,
      resp_headers: { "X-Cost": ["3"], "Set-Cookie": [] },
      ...fields,
    });
  const entryOf = (fields = {}, request = {}) => parseLine(lineOf(fields, request)).entry;

  test("a request arrived its duration before it was logged", () => {
    expect(entryOf()).toMatchObject({
      atMs: START_MS + 1750,
      durationMs: 250,
      address: "192.0.2.1",
      host: "shop.example",
      target: "/a?b",
      status: 200,
    });
  });

  test.each([
    [1738108800.123, 123],
    [1738108800123.9, 123],
    [1738108800123e6, 123],
    ["2025-01-29T01:00:00.123+0100", 123],
    ["2025-01-29T00:00:00.123987654Z", 123],
    ["2025/01/29 00:00:00.123", 123],
    ["28/Jan/2025:17:00:00 -0700", 0],
  ])("the time %s is read", (ts, afterMs) => {
    expect(entryOf({ ts, duration: 0 }).atMs).toBe(START_MS + afterMs);
  });

  test.each([
    [2, 2000],
    [1_500_000, 1.5],
    ["1h1m2.5s", 3_662_500],
    ["250µs", 0.25],
    ["0.5", 500],
    [undefined, undefined],
  ])("the duration %s is %s ms", (duration, durationMs) => {
    expect(entryOf({ duration }).durationMs).toBe(durationMs);
  });

  test("durations in milliseconds are not taken for seconds", async () => {
    const log = linesOf(20, (duration) => `${lineOf({ duration })}\n`);
    await expect(readText(log)).rejects.toThrow("seem to be milliseconds");
  });

  test("the visitor is client_ip, remote_ip or remote_addr", () => {
    expect(entryOf({}, { client_ip: "203.0.113.9" }).address).toBe("203.0.113.9");
    expect(entryOf({}, { remote_ip: undefined, remote_addr: "[2001:db8::1]:4711" }).address).toBe(
      "2001:db8::1",
    );
  });

  test("every header is recorded, except for the values of credentials", () => {
    const sent = { Accept: ["a", "b"], Cookie: ["REDACTED"], Authorization: [] };
    const { headers, responseHeaders } = entryOf({}, { headers: sent });
    expect(got(headers, "accept", "referer", "host")).toEqual(["a, b", null, "Shop.Example:8443"]);
    expect(got(headers, "cookie", "authorization")).toEqual([undefined, undefined]);
    expect(got(responseHeaders, "x-cost", "set-cookie", "etag")).toEqual(["3", undefined, null]);
    expect(entryOf({}, { headers: { Cookie: ["a=1", "b=2"] } }).headers.get("cookie")).toBe("a=1; b=2");
    expect(entryOf().headers.get("accept")).toBeUndefined();
  });

  test.each(["http.log.error.log0", "http.handlers.reverse_proxy", "tls"])(
    "a line from %s is skipped",
    (logger) => {
      expect(parseLine(lineOf({ logger })).cause).toContain("a message of Caddy's");
    },
  );
});

describe("Logpush", () => {
  const lineOf = (fields = {}) =>
    JSON.stringify({
      ClientIP: "2001:db8::1",
      ClientRequestHost: "shop.example:8443",
      ClientRequestMethod: "POST",
      ClientRequestURI: "/a?b",
      EdgeStartTimestamp: "2025-01-29T00:00:00Z",
      EdgeResponseStatus: 401,
      ...fields,
    });
  const entryOf = (fields = {}) => parseLine(lineOf(fields)).entry;

  test("a record gives its request and what Cloudflare knows of the visitor", () => {
    const entry = entryOf({
      ClientCountry: "de",
      ClientASN: 64496,
      VerifiedBotCategory: "Search Engine Crawler",
      EdgeEndTimestamp: "2025-01-29T00:00:02Z",
    });
    expect(entry).toMatchObject({
      atMs: START_MS,
      address: "2001:db8::1",
      method: "POST",
      target: "/a?b",
      host: "shop.example",
      status: 401,
      durationMs: 2000,
      network: { country: "DE", asn: 64496, isVerifiedBot: true, botCategory: "Search Engine Crawler" },
    });
    expect(entryOf({ VerifiedBotCategory: "" }).network).toEqual({ isVerifiedBot: false, botCategory: "" });
    expect(entryOf({ ClientCountry: "t1" }).network).toEqual({ country: "T1" });
    expect(entryOf({ ClientCountry: "Germany", ClientASN: 0 }).network).toEqual({});
  });

  test.each([
    [1738108801, 1000],
    [1738108800123, 123],
    [1738108800123456, 123],
    [1738108800123e6, 123],
    ["1738108800123456789", 123],
    ["2025-01-29T00:00:00.123Z", 123],
    ["2025-01-29T00:00:00.123456789Z", 123],
  ])("the time %s is read", (EdgeStartTimestamp, afterMs) => {
    expect(entryOf({ EdgeStartTimestamp }).atMs).toBe(START_MS + afterMs);
  });

  test.each([0, -1, 1e30, "2025-02-30T00:00:00Z", "2025-01-29T00:00:00", null])(
    "the time %s is refused",
    (time) => {
      expect(parseLine(lineOf({ EdgeStartTimestamp: time })).cause).toContain("the time is impossible");
    },
  );

  test("only the headers that were selected are recorded", () => {
    const { headers, responseHeaders } = entryOf({
      ClientRequestUserAgent: "curl",
      ClientRequestReferer: "",
      RequestHeaders: { "x-api-key": "k" },
      ResponseHeaders: { "X-Cost": "3" },
    });
    expect(got(headers, "user-agent", "referer", "x-api-key", "accept")).toEqual([
      "curl",
      null,
      "k",
      undefined,
    ]);
    expect(got(responseHeaders, "x-cost", "content-type")).toEqual(["3", undefined]);
  });

  test("a Worker's own fetch is not counted as a visit", () => {
    expect(parseLine(lineOf({ ClientRequestSource: "edgeWorkerFetch" })).cause).toContain("not by a visitor");
    expect(parseLine(lineOf({ WorkerSubrequest: true })).cause).toContain("not by a visitor");
    expect(entryOf({ ClientRequestSource: "eyeball", WorkerSubrequest: false }).target).toBe("/a?b");
  });

  test("a log of paths alone says that it has no queries", () => {
    const { format, entry } = parseLine(lineOf({ ClientRequestURI: undefined, ClientRequestPath: "/a" }));
    expect([format, entry.target]).toEqual([expect.stringContaining("without queries"), "/a"]);
  });

  test("the fields that were not selected are named", async () => {
    await expect(readText(lineOf({ ClientIP: undefined, EdgeStartTimestamp: undefined }))).rejects.toThrow(
      "the Logpush job must select EdgeStartTimestamp, ClientIP from",
    );
  });
});

describe("nginx's variables", () => {
  const WHOLE = {
    remote_addr: "192.0.2.1",
    time_local: "29/Jan/2025:00:00:00 +0000",
    request: "POST /a?b HTTP/1.1",
  };
  const IN_PARTS = { request: undefined, request_method: "POST" };
  const parse = (fields) => parseLine(JSON.stringify({ ...WHOLE, ...fields }));

  test.each([
    {},
    { ...IN_PARTS, request_uri: "/a?b", uri: "/index.php", args: "b" },
    { ...IN_PARTS, uri: "/a", query_string: "b" },
    { request: "/a?b", method: "POST" },
    { time_local: undefined, "@timestamp": "2025-01-29T01:00:00+01:00" },
    { msec: "1738108800.250", request_time: 0.25 },
    { remote_addr: undefined, http_x_forwarded_for: "198.51.100.7, 192.0.2.1" },
  ])("%j gives the request", (fields) => {
    expect(parse(fields).entry).toMatchObject({
      atMs: START_MS,
      address: "192.0.2.1",
      method: "POST",
      target: "/a?b",
    });
  });

  test("a header that is empty was not sent", () => {
    const { entry } = parse({
      http_user_agent: "curl",
      http_referer: "",
      sent_http_x_cost: 3,
      status: "401",
    });
    expect(got(entry.headers, "user-agent", "referer", "cookie")).toEqual(["curl", null, undefined]);
    expect([entry.responseHeaders.get("x-cost"), entry.status]).toEqual(["3", 401]);
  });

  test("other names get a message that says what is missing", async () => {
    await expect(
      readText(JSON.stringify({ ...WHOLE, remote_addr: undefined, ip: "192.0.2.1" })),
    ).rejects.toThrow(/lacks the visitor's address.*--log-format/);
  });
});

test("Traefik's log says which fields it must keep", async () => {
  await expect(readText('{"RequestPath":"/","RequestMethod":"GET"}')).rejects.toThrow("must keep ClientHost");
});

test.each(["http_x_forwarded_for", "proxy_add_x_forwarded_for", "x_forwarded_for"])(
  "nginx's %s is the forwarded list",
  (key) => {
    const record = { remote_addr: "192.0.2.1", msec: "1738108800.000", request: "GET / HTTP/1.1" };
    const { entry } = parseLine(JSON.stringify({ ...record, [key]: "203.0.113.9" }));
    expect(entry.headers.get("x-forwarded-for")).toBe("203.0.113.9");
  },
);
