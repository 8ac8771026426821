import { expect, test } from "vitest";
import { AddressSet, readRange } from "../../../src/rules/address.ts";
import { causesOf, parseLine, readText, START_MS } from "./support.ts";

const lineOf = ({
  front = "192.0.2.1 - -",
  time = "29/Jan/2025:00:00:00 +0000",
  request = "GET /a?b HTTP/1.1",
  rest = '200 5 "-" "curl"',
}) => `${front} [${time}] "${request}" ${rest}`;
const parse = (parts) => parseLine(lineOf(parts));

test("a combined line gives its request and two headers", () => {
  const { format, entry } = parse({});
  expect(format).toBe("Apache or nginx, combined");
  expect(entry).toMatchObject({
    atMs: START_MS,
    address: "192.0.2.1",
    method: "GET",
    target: "/a?b",
    host: undefined,
    status: 200,
  });
  expect(["user-agent", "referer", "cookie"].map((name) => entry.headers.get(name))).toEqual([
    "curl",
    null,
    undefined,
  ]);
});

test.each(["304 -", "304 - 1234", '304 - "one field"'])(
  "a common line that ends in %s records no headers",
  (rest) => {
    const { format, entry } = parse({ rest });
    expect([format, entry.status]).toEqual(["Apache or nginx, common", 304]);
    expect(entry.headers.get("referer")).toBeUndefined();
  },
);

test.each([
  ["2001:db8::1 - -", "2001:db8::1", undefined],
  ["fe80::1%eth0 - -", "fe80::1", undefined],
  ["[2001:db8::1]:4711 - -", "2001:db8::1", undefined],
  ["192.0.2.1:4711 - -", "192.0.2.1", undefined],
  ["192.0.2.1 ident ada", "192.0.2.1", undefined],
  ['192.0.2.1 - ""', "192.0.2.1", undefined],
  ["192.0.2.1 - ada king lovelace", "192.0.2.1", undefined],
  ["192.0.2.1 - 203.0.113.9 - -", "192.0.2.1", undefined],
  ['192.0.2.1 - x [01/Jan/2001:00:00:00 +0000] \\"GET / HTTP/1.1\\" 200 1', "192.0.2.1", undefined],
  ["Shop.Example 192.0.2.1 - -", "192.0.2.1", "shop.example"],
  ["shop.example:443 ::1 - ada king", "::1", "shop.example"],
  ["198.51.100.1:80 192.0.2.1 - -", "192.0.2.1", "198.51.100.1"],
  ["[2001:db8::2]:80 192.0.2.1 - -", "192.0.2.1", "[2001:db8::2]"],
  ["_ 192.0.2.1 - -", "192.0.2.1", undefined],
])("%s is from %s to %s", (front, address, host) => {
  expect(parse({ front }).entry).toMatchObject({ address, host, atMs: START_MS, target: "/a?b" });
});

test.each([
  ["crawler.example - -", "no IP address"],
  ["shop.example:80 crawler.example - -", "fields before the time"],
  ["198.51.100.1 crawler.example - -", "fields before the time"],
  ["192.0.2.256 - -", "no IP address"],
  ["unix: - -", "no IP address"],
  ["198.51.100.7 203.0.113.9 - -", "either may be the visitor's: say which with --log-format"],
  ["192.0.2.9 web nginx 192.0.2.1 - -", "fields before the time"],
  ["host=shop 192.0.2.1 - -", "fields before the time"],
])("no visitor is guessed from %s", (front, cause) => {
  expect(parse({ front }).cause).toContain(cause);
});

test.each([
  ["198.51.100.7, 203.0.113.9 - -", "198.51.100.7, 203.0.113.9"],
  ["198.51.100.7,203.0.113.9 - -", "198.51.100.7,203.0.113.9"],
  ["unknown, 198.51.100.7 203.0.113.9 - -", "unknown, 198.51.100.7"],
  ["203.0.113.9 192.0.2.1, 198.51.100.7 - -", "192.0.2.1, 198.51.100.7"],
  ["198.51.100.7 203.0.113.9 - -", "198.51.100.7"],
  ["203.0.113.9 198.51.100.7 - -", "198.51.100.7"],
])("%s was forwarded by the trusted proxy for %s", (front, forwardedFor) => {
  const proxies = new AddressSet([readRange("203.0.113.0/24")]);
  const { entry } = parseLine(lineOf({ front }), { proxies });
  expect([entry.address, entry.host]).toEqual(["203.0.113.9", undefined]);
  expect(entry.headers.get("x-forwarded-for")).toBe(forwardedFor);
});

test("the first of two addresses is a virtual host only among lines that have names there", async () => {
  const logOf = (...hosts) => hosts.map((host) => lineOf({ front: `${host} 192.0.2.1 - -` })).join("\n");
  const { entries } = await readText(logOf("shop.example", "198.51.100.1"));
  expect(entries.map(({ host }) => host)).toEqual(["shop.example", "198.51.100.1"]);
  await expect(readText(logOf("198.51.100.1"))).rejects.toThrow(
    /line 1: two addresses.*\n.*as in --log-format/,
  );
  const { reading } = await readText(logOf("198.51.100.1", "forged.example", "-", "198.51.100.2"));
  expect(causesOf(reading)).toEqual([[expect.stringContaining("two addresses"), 2]]);
});

test.each([
  ["GET /old", { method: "GET", target: "/old" }],
  ["POST / HTTP/2.0", { method: "POST", target: "/" }],
  ["HEAD /a HTTP/3", { method: "HEAD", target: "/a" }],
  ["OPTIONS * HTTP/1.0", { method: "OPTIONS", target: "*" }],
  ["GET /a b HTTP/1.1", { target: "/a b" }],
  ["GET HTTP://ada@Other.Example:81?q HTTP/1.1", { target: "/?q", host: "other.example" }],
  [String.raw`GET /\"\x22\\x41\xC3\xa9 HTTP/1.1`, { target: String.raw`/""\x41é` }],
])("the request line %s is read", (request, entry) => {
  expect(parse({ request }).entry).toMatchObject(entry);
});

test.each([
  ["-", "before a request came"],
  ["", "before a request came"],
  [String.raw`\x16\x03\x01 /\x01 HTTP/1.1`, "not an HTTP request"],
  [String.raw`t3 12.1.2\n`, "not an HTTP request"],
  ["PRI * HTTP/2.0", "not an HTTP request"],
  ["OPTIONS / RTSP/1.0", "not an HTTP request"],
  ["CONNECT example.com:443 HTTP/1.1", "tunnel"],
])("%j is no request", (request, cause) => {
  expect(parse({ request }).cause).toContain(cause);
});

test.each([
  ["29/Jan/2025:05:45:00 +0545", 0],
  ["28/Jan/2025:20:30:00 -0330", 0],
  ["29/Jan/2025:00:00:00.123 +0000", 123],
  ["2025-01-29T01:00:00+01:00", 0],
  ["29/Feb/2024:00:00:00 +0000", Date.UTC(2024, 1, 29) - START_MS],
])("the time %s is read", (time, afterMs) => {
  expect(parse({ time }).entry.atMs).toBe(START_MS + afterMs);
});

test.each([
  "29/Feb/2025:00:00:00 +0000",
  "31/Apr/2025:00:00:00 +0000",
  "00/Jan/2025:00:00:00 +0000",
  "29/Foo/2025:00:00:00 +0000",
  "29/Jan/0025:00:00:00 +0000",
  "29/Jan/2025:24:00:00 +0000",
  "29/Jan/2025:00:60:00 +0000",
  "29/Jan/2025:00:00:00 +0060",
  "29/Jan/2025:00:00:00",
])("the time %s is refused", (time) => {
  expect(parse({ time }).cause).toContain("the time is impossible");
});

test.each([
  ['"203.0.113.9, 2001:db8::1"', "203.0.113.9, 2001:db8::1"],
  ['"203.0.113.9" 0.003', "203.0.113.9"],
  ['rt=0.003 "203.0.113.9" "10.0.0.1:8080" "shop.example"', "203.0.113.9"],
  [String.raw`"x\" \"203.0.113.9"`, undefined],
  ['"-"', undefined],
  ['"shop.example"', undefined],
  ['"10.0.0.1:8080"', undefined],
  ['"203.0.113.9" "10.0.0.1"', undefined],
  ["0.003 [upstream] []", undefined],
  ["192.0.2.7, 203.0.113.9 0.003", "192.0.2.7, 203.0.113.9"],
  ['"203.0.113.9" 10.0.0.1', "203.0.113.9"],
  ["0.003 10.0.0.1:8080", undefined],
])("after User-Agent, %s gives X-Forwarded-For as %s", (more, value) => {
  const { headers } = parse({ rest: `200 5 "-" "curl" ${more}` }).entry;
  expect([headers.get("x-forwarded-for"), headers.get("user-agent")]).toEqual([value, "curl"]);
});

test.each([
  ["192.0.2.1 - [203.0.113.9] - -", undefined, "203.0.113.9"],
  ["192.0.2.1 - 203.0.113.9", undefined, "203.0.113.9"],
  ["192.0.2.1 - - shop.example", undefined, undefined],
  ["192.0.2.1 - ada king-noel", "ada king-noel", undefined],
])("%s has the user %s, and X-Forwarded-For as %s", (front, user, forwardedFor) => {
  const { entry } = parse({ front });
  expect([entry.user, entry.headers.get("x-forwarded-for")]).toEqual([user, forwardedFor]);
});

test.each([
  [lineOf({ rest: '200 5 "-" "cu' }), "cut short"],
  [lineOf({ rest: "200" }), "cut short"],
  [`${lineOf({})}\r${lineOf({})}`, "no line feed"],
  [`${lineOf({})}${lineOf({})}`, "no line feed"],
  ["2025/01/29 00:00:00 [error] 7#7: *1 open() failed", "error log"],
  ["[Wed Jan 29 00:00:00.123456 2025] [core:error] [pid 7] AH00126: Invalid URI", "error log"],
])("%j is skipped", (line, cause) => {
  expect(parseLine(line).cause).toContain(cause);
});

// A pattern that is quadratic would take minutes over these, and so run into the test's time limit.
test("long runs of one piece are skipped or read in any field", () => {
  for (const piece of [" ", '"', "\\", '\\"', "[", '] "', "1", "1.", ":", "\\x4", ", "]) {
    const run = piece.repeat(250_000 / piece.length);
    for (const field of ["front", "time", "request", "rest"])
      expect(parse({ [field]: run })).toHaveProperty("cause");
    expect(parse({ front: `192.0.2.1 - ${run}`, rest: "200" })).toHaveProperty("cause");
    expect(
      parse({ rest: `200 5 "-" "curl" "${run}x"` }).entry.headers.get("x-forwarded-for"),
    ).toBeUndefined();
  }
});
