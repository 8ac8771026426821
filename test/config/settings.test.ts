import { expect, test } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { parseAddress } from "../../src/rules/address.ts";

const read = (SETTINGS) => parseConfig({ SETTINGS }).settings;
const lists = (rule, address) => rule?.when[0].ip.has(parseAddress(address)) ?? false;

test("every setting has a default", () => {
  const { allow, deny, ...others } = read(undefined);
  expect(others).toEqual({
    ipv6PrefixBits: 64,
    corsOrigins: [],
    headers: "ietf",
    monitor: true,
    timeoutMs: 2000,
    rewriteHost: false,
    maxBodyBytes: 1_048_576,
    originTimeoutMs: 130_000,
    statedLists: { allow: [], deny: [] },
    alerts: {
      originErrors: 0.25,
      degraded: 0.1,
      refused: 0.5,
      overloaded: 0.05,
      forMs: 60_000,
      minRequests: 10,
    },
  });
  expect([allow, deny].map((rule) => lists(rule, "192.0.2.7"))).toEqual([false, false]);
});

test("by default Weir outwaits Cloudflare, which gives a server 120 s and a bound Worker any time", () => {
  const timeoutFor = (origin, settings) => parseConfig({}, { origin, settings }).settings.originTimeoutMs;
  expect(timeoutFor("https://origin.example")).toBeGreaterThan(120_000);
  expect(timeoutFor({ fetch })).toBe(3_600_000);
  expect(timeoutFor({ fetch }, { originTimeout: "5s" })).toBe(5000);
});

test.each([
  ["10%", 0.1],
  [" 2.5 % ", 0.025],
  ["100%", 1],
  [0.25, 0.25],
  [".5", 0.5],
  [false, false],
  ["False", false],
])("the alert threshold %j is %j", (refused, share) => {
  expect(read({ alerts: { refused } }).alerts.refused).toBe(share);
});

test.each([
  [{ refused: 25 }, /alerts.refused: 25 is ambiguous; .* "25%"/],
  [{ refused: 1 }, /alerts.refused: 1 is ambiguous/],
  [{ refused: 0 }, /alerts.refused: expected a share above 0/],
  [{ degraded: "101%" }, /alerts.degraded: expected a share/],
  [{ degraded: true }, /alerts.degraded: expected a share/],
  [{ for: 60 }, /alerts.for: 60 is ambiguous/],
  [{ name: "@everyone" }, /alerts.name: expected 1 to 64 letters/],
  [{ name: "<!channel>" }, /alerts.name: expected 1 to 64 letters/],
])("the alert settings %j are refused", (alerts, message) => {
  expect(() => read({ alerts })).toThrow(message);
});

test("settings are read as people type them", () => {
  const typed = {
    ipv6Prefix: "56",
    timeout: "500 MS",
    corsOrigins: [" HTTPS://App.Example.com:443/ ", "http://localhost:3000", "*"],
    headers: "Both",
    jurisdiction: "EU",
    locationHint: "APAC-NE",
    monitor: "False",
  };
  expect(read(typed)).toMatchObject({
    ipv6PrefixBits: 56,
    timeoutMs: 500,
    corsOrigins: ["https://app.example.com", "http://localhost:3000", "*"],
    headers: "both",
    jurisdiction: "eu",
    locationHint: "apac-ne",
    monitor: false,
  });
});

test.each([
  ["192.0.2.7", "192.0.2.7", "192.0.2.8"],
  [" 192.0.2.0 / 25 ", "192.0.2.127", "192.0.2.128"],
  ["192.0.2.7/24", "::ffff:192.0.2.200", "192.0.3.7"],
  ["::ffff:192.0.2.0/120", "192.0.2.9", "192.0.3.9"],
  ["2001:DB8::/32", "2001:db8:ffff::1", "2001:db9::1"],
  ["0.0.0.0/0", "203.0.113.1", "2001:db8::1"],
  [["192.0.2.1", "198.51.100.0/24"], "198.51.100.4", "192.0.2.2"],
])("the range %j holds %s and not %s", (range, inside, outside) => {
  const { allow } = read({ allow: range });
  expect([inside, outside].map((address) => lists(allow, address))).toEqual([true, false]);
});

test.each([
  ["2001:0DB8:0:0:1:0:0:1", "2001:db8::1:0:0:1"],
  ["2001:db8:0:1:1:1:1:1", "2001:db8:0:1:1:1:1:1"],
  ["2001:db8:1:1:ffff::7/64", "2001:db8:1:1::/64"],
  ["fe80::1%eth0", "fe80::1"],
  ["64:ff9b::192.0.2.7", "64:ff9b::c000:207"],
  ["0:0:0:0:0:ffff:c000:207", "192.0.2.7"],
  ["::192.0.2.7", "192.0.2.7"],
  ["::1", "::1"],
])("the range %s has the frozen spelling %s", (deny, spelling) => {
  expect(read({ deny }).statedLists.deny).toEqual([spelling]);
});

test.each([
  "1::2::3",
  "1:2:3:4:5:6:7",
  "12345::1",
  "::ffff:192.0.2.07",
  "::1]/a[",
  "192.0.2.7.",
  "192.0.2",
  "192.0.2.256",
  "192.000.002.007",
  "0xc0.0.2.7",
  "192.0.2.*",
  "192.0.2.0/33",
  "192.0.2.0/",
  "::/129",
  "192.0.2.1, 192.0.2.2",
  "example.com",
  "",
])("%j is no range", (range) => {
  expect(() => read({ deny: ["192.0.2.1", range] })).toThrow(
    "SETTINGS.deny[1]: expected an address or a CIDR",
  );
});

test.each([
  "app.example.com",
  "https://app.example.com/login",
  "https://*.example.com",
  "https://a.example,b.example",
  "null",
])("%j is no CORS origin", (corsOrigins) => {
  expect(() => read({ corsOrigins })).toThrow('SETTINGS.corsOrigins[0]: expected "*" or an origin');
});

test.each([
  [{ ipv6Prefix: 129 }, "SETTINGS.ipv6Prefix: expected a whole number from 1 to 128, got 129"],
  [{ timeout: "1m" }, 'SETTINGS.timeout: expected a duration from 1ms to 30s, got "1m"'],
  [{ headers: true }, 'SETTINGS.headers: expected one of "ietf", "legacy", "both", "none", got true'],
  [{ locationHint: "europe" }, 'SETTINGS.locationHint: expected one of "wnam", "enam"'],
  [{ jurisdiction: "mars" }, 'SETTINGS.jurisdiction: expected one of "eu"'],
  [{ monitor: 0 }, "SETTINGS.monitor: expected true or false, got 0"],
  [{ maxBody: "17 MiB" }, "SETTINGS.maxBody: expected a number of bytes, or a size such as"],
  [{ maxBody: "1.000 kB" }, "SETTINGS.maxBody: expected a number of bytes"],
  [{ originTimeout: 30 }, "SETTINGS.originTimeout: 30 is ambiguous"],
  [{ trustedProxy: { header: "X-Real-IP" } }, "SETTINGS.trustedProxy.from: this field is required"],
  [
    { trustedProxy: { from: "192.0.2.1", header: "a: b" } },
    "SETTINGS.trustedProxy.header: expected a header",
  ],
  [{ refusalPage: "429.html" }, "SETTINGS.refusalPage: expected the page's HTML itself"],
  [
    { refusalPage: "<p>{{wait}}" },
    "SETTINGS.refusalPage: expected {{status}}, {{message}} or {{retryAfter}}, got",
  ],
  [{ allowList: [] }, "SETTINGS.allowList: unknown field"],
  [[], "SETTINGS: expected a table, got a list"],
])("%j is refused", (settings, message) => {
  expect(() => read(settings)).toThrow(message);
});

test.each([
  [4096, 4096],
  ["4096", 4096],
  ["200 kB", 200_000],
  ["1.5MB", 1_500_000],
  ["2m", 2_097_152],
  [" 16 mib ", 16_777_216],
])("the size %j is %i bytes", (maxBody, bytes) => {
  expect(read({ maxBody }).maxBodyBytes).toBe(bytes);
});

const overloadOf = (overload) => parseConfig({ SETTINGS: { overload } }).settings.overload;

test.each([
  [undefined, undefined],
  [null, undefined],
  [false, undefined],
  [" False ", undefined],
  [true, { maxDelayMs: 500, shadow: false }],
  ["TRUE", { maxDelayMs: 500, shadow: false }],
  [{}, { maxDelayMs: 500, shadow: false }],
  [
    { maxDelay: "1.5 s", maxInFlight: "40", shadow: "true" },
    { maxDelayMs: 1500, maxInFlight: 40, shadow: true },
  ],
])("overload = %j is understood", (typed, expected) => {
  expect(overloadOf(typed)).toEqual(expected);
});

test.each([
  ["shadow", ': expected true, false or a table such as { maxDelay = "500ms" }, got "shadow"'],
  [40, ": expected true, false or a table"],
  [[], ": expected true, false or a table"],
  [{ maxDelay: 500 }, ".maxDelay: 500 is ambiguous"],
  [{ maxDelay: "5m" }, ".maxDelay: expected a duration from 10ms to 1m"],
  [{ maxInFlight: 0 }, ".maxInFlight: expected a whole number from 1"],
  [{ enabled: true }, ".enabled: unknown field; the fields here are maxDelay, maxInFlight, shadow"],
])("overload = %j is refused", (typed, message) => {
  expect(() => overloadOf(typed)).toThrow(`SETTINGS.overload${message}`);
});

test("a field of overload that stands beside it is sent to its place", () => {
  expect(() => parseConfig({ SETTINGS: { overload: true, maxInFlight: 8 } })).toThrow(
    "SETTINGS.maxInFlight: unknown field; it goes in overload = { maxInFlight = ... }",
  );
});
