import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readHostPattern, readPathPattern } from "../../src/rules/pattern.ts";

const joined = (pieces, maxLength, separator = "") =>
  fc.array(fc.constantFrom(...pieces), { minLength: 1, maxLength }).map((all) => all.join(separator));

/** Each `:n` gets a name of its own. */
function named(source) {
  let count = 0;
  return source.replaceAll(":n", () => `:n${count++}`);
}

function compare(match, reference, component, texts) {
  let matches = 0;
  for (const text of texts) {
    const groups = reference.exec({ [component]: text })?.[component].groups;
    const params = match(text);
    expect(params !== undefined, `whether ${text} matches`).toBe(groups !== undefined);
    for (const [name, value] of Object.entries(groups ?? {}).filter(([name]) => name.startsWith("n")))
      expect(params[name] ?? "", `${name} in ${text}`).toBe(value ?? "");
    if (groups) matches++;
  }
  return matches;
}

test("paths match as the runtime's URLPattern matches them", () => {
  const pieces =
    String.raw`/a /b /a.b -b /é /:n /:n? /:n+ /:n* /* /*? -* /:n(\d+) /(a|b) {/a}? {/b}+ {/:n}* {.:n}?
    {/a/:n-b}? /\: /:n((?:a|1)+)`.split(/\s+/);
  const segments = ["/a", "/a", "/b", "/1", "/A", "/a.b", "/a-b", "/%C3%A9", "/:", "/a/"];
  const sources = joined(pieces, 3)
    .map(named)
    .filter((source) => /^[/{]/.test(source));
  let matches = 0;
  fc.assert(
    fc.property(sources, fc.array(joined(segments, 3), { minLength: 25, maxLength: 25 }), (source, paths) => {
      // The one difference that is meant: a final "/*" also matches without its slash.
      const reference = new URLPattern({ pathname: source.replace(/\/\*$/, "{/*}?") });
      matches += compare(readPathPattern(source).matchRaw, reference, "pathname", paths);
    }),
    { seed: 4, numRuns: 600 },
  );
  expect(matches).toBeGreaterThan(1000);
});

test("hosts match as the runtime's URLPattern matches them", () => {
  const sources = joined(["a.", "b.", "*.", ":n.", "{a.}?", "{*.}?", "(a|b).", "a-*."], 3);
  const hosts = joined(["a", "b", "a-b"], 3, ".").map((labels) => `${labels}.test`);
  let matches = 0;
  fc.assert(
    fc.property(sources, fc.array(hosts, { minLength: 20, maxLength: 20 }), (labels, texts) => {
      const hostname = named(`${labels}test`);
      matches += compare(readHostPattern(hostname), new URLPattern({ hostname }), "hostname", texts);
    }),
    { seed: 4, numRuns: 150 },
  );
  expect(matches).toBeGreaterThan(200);
});

test.each([
  ["/api/*", "/api", true],
  ["/api/*", "/apis", false],
  ["/*", "/", true],
  ["/:path*", "/", true],
  ["/:id", "/", false],
  ["/", "/a", false],
  [" /Login/ ", "/login", true],
  ["/caf%C3%A9", "/café", true],
  ["/a b", "/a b", true],
  ["/a.b", "/axb", false],
  ["*.css", "/a/b.css", true],
  ["/files/*", "/files/a\nb", true],
])("%j against the canonical path %j is %s", (source, path, want) => {
  expect(readPathPattern(source).matchCanonical(path) !== undefined).toBe(want);
});

test.each([
  ["login", /starts with "\/"/],
  ["https://example.com/login", /starts with "\/"/],
  ["/search?q=1", /no query/],
  ["/a{/b", /URLPattern syntax/],
  ["/a(b", /URLPattern syntax/],
  ["/:id/:id", /twice/],
  ["/:id([)", /RE2/],
])("the path pattern %j is refused", (source, cause) => {
  expect(() => readPathPattern(source)).toThrow(cause);
});

test.each(["https://example.com", "example.com:8080", "example.com/a", "bücher.example", ""])(
  "the host pattern %j is refused",
  (source) => {
    expect(() => readHostPattern(source)).toThrow(/no scheme, port or path/);
  },
);

test.each([
  "/*/*/*/*/*/end",
  "/:a((?:a+)+b)",
  "/:a+/:b+/:c+/end",
  "/*/:a/:b/:c/end",
  "/{:a}a{:b}a{:c}a{:d}/end",
])("%s gets through 16 KB that backtracking never would", (source) => {
  const { matchRaw, matchCanonical } = readPathPattern(source);
  for (const path of [`/end${"/a".repeat(8192)}`, `/${"a".repeat(16_384)}/end/a`])
    expect([matchRaw(path), matchCanonical(path)]).toEqual([undefined, undefined]);
});

describe("a parameter as another router writes it", () => {
  const idIn = (source, path) => readPathPattern(source).matchCanonical(path)?.id;

  test.each(
    String.raw`{id} {{id}} ${"$"}{id} {id:int} {id:long} {id:[0-9]+} {id:\d{1,9}} {id:(41|42)} :id{[0-9]+} <id> <int:id>
    <str:id> <uuid:id> [id] $id (?P<id>\d+) {id?} [[id]] {id:int?}`.split(/\s+/),
  )("%s is one segment", (parameter) => {
    const source = `/orders/${parameter}/cancel`;
    expect([idIn(source, "/orders/41/cancel"), idIn(source, "/orders/4/1/cancel")]).toEqual([
      "41",
      undefined,
    ]);
  });

  test.each("{*id} {**id} {id...} {id+} {id:path} {id:.*} <path:id> [...id] [[...id]]".split(" "))(
    "%s is the rest of the path",
    (parameter) => {
      expect(idIn(`/files/${parameter}`, "/files/a/b.txt")).toBe("a/b.txt");
    },
  );

  test.each([
    ["/files/{name}.{ext}", "/files/a.txt", true],
    ["/a/{id}/b/{id}", "/a/1/b/2", true],
    ["/files/*filepath", "/files/a/b", true],
    ["/login(.:format)", "/login.json", true],
    ["/users/{id?}", "/users", true],
    ["/users/<int:id>", "/users/me", false],
    // These meant something already, and still mean it.
    ["/book{s}?", "/books", true],
    ["/book{s}?", "/bookx", false],
    ["/api/{v:version}", "/api/x2", false],
    ["/:file{.*}?", "/a", true],
    ["/odata/$batch", "/odata/items", false],
    ["/a/\\{id\\}", "/a/1", false],
    ["/a/([id])", "/a/x", false],
    ["/:id{[}", "/1[", true],
    ["/secret", "/ſecret", true],
  ])("%s against %s is %s", (source, path, want) => {
    expect(readPathPattern(source).matchCanonical(path) !== undefined).toBe(want);
  });

  test("in a host", () => {
    const match = readHostPattern("{tenant}.example.com");
    expect([match("acme.example.com"), match("a.b.example.com")]).toEqual([{ tenant: "acme" }, undefined]);
  });
});
