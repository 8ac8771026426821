import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { routeFor } from "../support/route.ts";

const URL = "https://origin.example.net";
const originsOf = (ORIGIN, SETTINGS?) => parseConfig({ ORIGIN, SETTINGS }).origins;
const tableOf = (keys) => Object.fromEntries(keys.map((hosts) => [hosts, URL]));

const KEYS = [
  "*",
  "*example.com",
  "*.example.com",
  "*.a.example.com",
  "a.example.com, bücher.example",
  "[::1]",
];

test.each([
  ["a.example.com", "a.example.com, xn--bcher-kva.example"],
  ["A.Example.COM.:8443", "a.example.com, xn--bcher-kva.example"],
  ["BÜCHER.example", "a.example.com, xn--bcher-kva.example"],
  ["x.y.a.example.com", "*.a.example.com"],
  ["ba.example.com", "*.example.com"],
  ["example.com", "*example.com"],
  ["a.example.com.other.example", "*"],
  ["[0::1]:8787", "[::1]"],
])("the host %s goes to the entry %s, in any order", async (host, name) => {
  for (const keys of [KEYS, KEYS.toReversed()]) {
    const route = await routeFor(parseConfig({ ORIGIN: tableOf(keys) }), `https://${host}/`);
    expect([route.outcome, route.origin.name]).toEqual(["forward", name]);
  }
});

test.each([
  [" Wiki.Example.COM. ", ["wiki.example.com"]],
  ["*.Bücher.example", ["*.xn--bcher-kva.example"]],
  ["a.example b.example,\tA.example,", ["a.example", "b.example"]],
  ["a.example, *", ["*"]],
  ["localhost", ["localhost"]],
  ["127.0.0.1", ["127.0.0.1"]],
])("the hosts %j are %j", (typed, hosts) => {
  expect(originsOf({ [typed]: URL })[0].hosts).toEqual(hosts);
});

test("a lone origin, a table with only that, and its JSON text are the same", () => {
  for (const ORIGIN of [{ "*": URL }, { "*": { url: URL } }, `\ufeff {"*": "${URL}"}\r\n`])
    expect(originsOf(ORIGIN, { rewriteHost: true })).toEqual(originsOf(URL, { rewriteHost: true }));
});

test.each([
  [`"wiki.example.com:8080" = "${URL}"`, 'with no scheme, port or path; write "wiki.example.com"'],
  [`"https://Wiki.example.com/" = "${URL}"`, 'write "wiki.example.com"'],
  [`"*.example.com/*" = "${URL}"`, 'write "*.example.com"'],
  [`"wiki.*" = "${URL}"`, 'a "*" can only come first'],
  [`".example.com" = "${URL}"`, 'write "example.com, *.example.com"'],
  [`"{*.}?example.com" = "${URL}"`, "expected a host such as"],
  [`"*bücher.example" = "${URL}"`, "expected a host such as"],
  [`"" = "${URL}"`, "expected a host such as"],
  [
    `wiki.example.com = "${URL}"`,
    'ORIGIN."wiki": expected an origin or a table with a url; in TOML a host needs quotes',
  ],
  [
    `"a.example" = "zone"\n"A.example." = "${URL}"`,
    'ORIGIN."A.example.": another entry is for a.example too',
  ],
  [`"a.example" = "origin.example"`, 'ORIGIN."a.example": expected an http or https URL'],
  [
    `"a.example" = { origin = "${URL}" }`,
    "origin: unknown field; the fields here are url, rewriteHost, overload",
  ],
  [
    `"a.example" = { url = "zone", overload = { maxInFlight = 0 } }`,
    'ORIGIN."a.example".overload.maxInFlight: ',
  ],
  [`url = "${URL}"`, 'ORIGIN."url": expected a host; this field goes in an entry'],
  [`"*" = "zone"\nrewriteHost = true`, "this field goes in an entry"],
  [`"*" = "zone"\nSETTINGS = { rewriteHost = true }`, "this var goes above [vars.ORIGIN]"],
  [`default = "zone"`, 'for all other hosts, write "*"'],
  ["", "ORIGIN: expected from 1 to 32 entries, got 0"],
  [Array.from({ length: 33 }, (_, at) => `h${at} = "zone"`).join("\n"), "got 33"],
])("the table %j is refused", (lines, message) => {
  expect(() => parseConfig(parse(`[ORIGIN]\n${lines}`))).toThrow(message);
});

test.each([{ "*": "https://pat:hunter2@o.example" }, '{"*":https://hunter2@o'])(
  "a message does not show the secret in %j",
  (ORIGIN) => expect(() => originsOf(ORIGIN)).toThrow(/^ORIGIN(?!.*(hunter2|pat))/),
);

test("an entry's own settings are laid over the site's", () => {
  const origins = originsOf(
    {
      plain: URL,
      small: { url: URL, rewriteHost: "false", overload: { maxInFlight: 8 } },
      on: { url: "zone", overload: true },
      off: { url: URL, overload: false },
    },
    { rewriteHost: true, overload: { shadow: true } },
  );
  const shadow = { maxDelayMs: 500, shadow: true };
  expect(origins.map(({ rewrittenUrl, overload }) => [rewrittenUrl?.origin, overload])).toEqual([
    [URL, shadow],
    [undefined, { ...shadow, maxInFlight: 8 }],
    [undefined, shadow],
    [URL, undefined],
  ]);
});

test("overload control on one entry alone gives rules their priority, and needs the monitor", () => {
  const vars = {
    ORIGIN: { a: URL, b: { url: URL, overload: true } },
    RULES: { path: "/x", priority: "last" },
  };
  const { origins, doubts } = parseConfig(vars);
  expect([origins.map(({ overload }) => Boolean(overload)), doubts]).toEqual([[false, true], []]);
  expect(parseConfig({ ...vars, SETTINGS: { monitor: false } }).doubts.join()).toContain("needs the monitor");
});

test.each([
  ["https://Wiki.Example.com.:8443/", "host:wiki.example.com|ip:192.0.2.7"],
  ["https://wiki.example.com../", "host:wiki.example.com|ip:192.0.2.7"],
  ["http://bücher.example/", "host:xn--bcher-kva.example|ip:192.0.2.7"],
  [`https://${"a.".repeat(300)}example/`, expect.stringMatching(/^host:[\da-f]{64}\|ip:/)],
])("the key source host counts %s under its canonical name", async (url, key) => {
  const config = parseConfig({ POLICIES: { site: "1/s" }, RULES: { policy: "site", key: ["host", "ip"] } });
  expect((await routeFor(config, url)).matches.map((match) => match.key)).toEqual([key]);
});
