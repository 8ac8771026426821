import { createExecutionContext } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { parse } from "smol-toml";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { createWorker } from "../../src/index.ts";
import { createSite } from "../proxy/site.ts";

const VARS = {
  POLICIES: { api: { limit: 100, period: "1m" } },
  RULES: [{ policy: "api", method: "POST" }],
  SETTINGS: { timeout: "1s" },
};
const summary = ({ policies, rules, settings }) => [policies.all, rules, settings.timeoutMs];

describe("ORIGIN", () => {
  const binding = { fetch };

  test.each([
    ["https://origin.example", { baseUrl: "https://origin.example", hasBasePath: false }],
    [" HTTPS://Origin.Example:443/\n", { baseUrl: "https://origin.example", hasBasePath: false }],
    ["http://[::1]:3000/App/v1/", { baseUrl: "http://[::1]:3000/App/v1", hasBasePath: true }],
    [" Zone ", {}],
    [binding, { binding }],
    [" ", undefined],
    [undefined, undefined],
  ])("may be %j", (ORIGIN, origin) => {
    expect(parseConfig({ ORIGIN }).origins).toEqual(origin ? [{ name: "*", hosts: ["*"], ...origin }] : []);
  });

  test.each([
    "origin.example",
    "localhost:3000",
    "ftp://origin.example",
    "https://origin.example/*",
    "https://a.example,https://b.example",
    "https://a.example/ https://b.example/",
    3000,
    ["https://origin.example"],
  ])("may not be %j", (ORIGIN) => {
    expect(() => parseConfig({ ORIGIN })).toThrow(
      'ORIGIN: expected an http or https URL, "zone", or a service',
    );
  });

  test.each(["https://pat:hunter2@origin.example", "https://origin.example/?key=hunter2"])(
    "is not shown when it may hold a secret: %s",
    (ORIGIN) => {
      expect(() => parseConfig({ ORIGIN })).toThrow(
        /^ORIGIN: expected a URL with no credentials, query or fragment$/,
      );
    },
  );
});

test("tables may be JSON text, even with a byte order mark", () => {
  const asText = Object.entries(VARS).map(([name, value]) => [
    name,
    `\ufeff${JSON.stringify(value, null, 2)}\r\n`,
  ]);
  expect(summary(parseConfig(Object.fromEntries(asText)))).toEqual(summary(parseConfig(VARS)));
});

test("absent and blank vars mean no policies and no rules", () => {
  for (const vars of [{}, { POLICIES: "", RULES: " ", SETTINGS: "" }])
    expect(summary(parseConfig(vars))).toEqual([[], [], 2000]);
});

test.each([
  [{ RULES: "[{policy: 'api'}]" }, "RULES: expected a table or JSON text: "],
  [{ POLICIES: '"api"' }, 'POLICIES: expected a table, got "api"'],
  [{ SETTINGS: '{"timeout":2}' }, "SETTINGS.timeout: 2 is ambiguous"],
  [{ RULE: [] }, "RULE: unknown var; write RULES"],
  [{ policies: {} }, "policies: unknown var; write POLICIES"],
  [{ Origin: "zone" }, "Origin: unknown var; write ORIGIN"],
])("%j is refused", (vars, message) => {
  expect(() => parseConfig(vars)).toThrow(message);
});

test("a Worker's own vars are left alone", () => {
  expect(summary(parseConfig({ ...VARS, STAGE: "test", POLICY: "mine" }))).toEqual(
    summary(parseConfig(VARS)),
  );
});

test("a message stays short, however long the value", () => {
  expect(() => parseConfig({ SETTINGS: { headers: "x".repeat(5000) } })).toThrow(/got "x{79}…$/);
});

test("each option takes the place of its var, whole", () => {
  const config = parseConfig({ ...VARS, ORIGIN: "nonsense" }, { origin: "zone", rules: [], settings: {} });
  expect(config.origins).toEqual([{ name: "*", hosts: ["*"] }]);
  expect(summary(config)).toEqual([[expect.objectContaining({ name: "api" })], [], 2000]);
  expect(() => parseConfig({}, { rule: [] })).toThrow("createWorker.rule: unknown field");
});

test("a Worker with a bad configuration answers 500, logs the cause and forwards nothing", async () => {
  const logged = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => logged.mockRestore());
  const ORIGIN = { fetch: vi.fn() };
  const bad = { ...env, ...VARS, ORIGIN, RULES: [{ policy: "api" }, { policy: "logins", path: "/login" }] };

  for (const path of ["/", "/_weir/health", "/_weir/v1/check"]) {
    const response = await createWorker().fetch(
      new Request(`https://site.example${path}`),
      bad,
      createExecutionContext(),
    );
    expect(response.status).toBe(500);
    expect((await response.json()).detail).toBe(
      "Weir's configuration is invalid. The Worker's log has the cause.",
    );
  }
  expect(ORIGIN.fetch).not.toHaveBeenCalled();
  expect(logged.mock.calls.map(([line]) => JSON.parse(line))).toMatchObject([
    {
      event: "bad-configuration",
      cause: 'RULES[1].policy: expected a configured policy ("api"), got "logins"',
    },
  ]);
});

describe("a pattern in another syntax", () => {
  const doubtsAbout = (fields) => parseConfig({ ...VARS, RULES: { policy: "api", ...fields } }).doubts;

  test.each([
    ["path", "/api/.*", '"/api/*"'],
    ["path", "/api/.*/edit$", '"/api/*/edit"'],
    ["path", "/login$", '"/login"'],
    ["path", "/login|/signup", '["/login", "/signup"]'],
    ["path", "/login, /signup", '["/login", "/signup"]'],
    ["path", "/login /signup", '["/login", "/signup"]'],
    ["exceptPath", "*.{png,jpg}", '["*.png", "*.jpg"]'],
    ["path", "/{a,b}/*.{c|d}", '["/a/*.c", "/a/*.d", "/b/*.c", "/b/*.d"]'],
    ["path", "/old{a,b}", '["/olda", "/oldb"]'],
    ["path", "/orders/[0-9]", '"/orders/([0-9])"'],
    ["path", "/v\\d/[a-z]{2,3}", "'/v(\\d)/([a-z]{2,3})'"],
    ["path", "/img/.*\\.png", "'/img/*\\.png'"],
    ["host", "a.example,b.example", '["a.example", "b.example"]'],
    ["host", "^.*\\.example\\.com$", "'*\\.example\\.com'"],
    ["host", ".example.com", '"{*.}?example.com"'],
  ])("%s = %j is doubted, and %s is not", (field, pattern, meant) => {
    const [doubt] = doubtsAbout({ [field]: pattern });
    expect(doubt).toContain(`RULES[0].${field}: `);
    expect(doubt).toContain(`; write ${meant}.`);
    expect(doubtsAbout(parse(`${field} = ${meant}`))).toEqual([]);
  });

  test.each(
    String.raw`/favicon.* /files/*.* /(login|signup) /api/(.*) /:id(\d{1,3}) /orders/{id:[0-9]+} /odata/$batch /a,b /c\$
    /\.* /items[0] /.well-known/* /login{.:format}? /[id]`.split(/\s+/),
  )("%s is not doubted", (path) => {
    expect(doubtsAbout({ path })).toEqual([]);
  });

  test.each([
    ["^/login$", '"/login"'],
    ["/api/.+", '"/api/*"'],
    ["/orders/\\d+/?", "'/orders/(\\d+)'"],
  ])("%j is an error, which offers %s", (path, meant) => {
    expect(() => doubtsAbout({ path })).toThrow(`; write ${meant}`);
  });

  test("is offered only if it is valid", () => {
    expect(() => doubtsAbout({ path: "~ .php$" })).toThrow(/got "~ .php\$"$/);
  });

  test.each([
    [
      { when: { header: { "user-agent": ".*curl.*" } } },
      "when.header.user-agent: looks like a regular expression",
    ],
    [{ when: { header: { "User-Agent": "curl|wget" } } }, "when.header.user-agent: looks like"],
    [{ unless: [{ query: { q: "*a*|*b*" } }] }, "unless.query.q: looks like"],
    [{ key: "body:email,ip" }, 'key: "body:email,ip" is read as one name; write ["body:email", "ip"]'],
    [{ path: "/_weir/*" }, "path: no rule applies under /_weir"],
  ])("has relatives, such as %j", (fields, doubt) => {
    expect(doubtsAbout(fields)).toEqual([expect.stringContaining(`RULES[0].${doubt}`)]);
  });

  test("has none in a token, a version or a harmless exception", () => {
    const header = { authorization: "Bearer 1|abc", "user-agent": "*Chrome/120.*" };
    expect(doubtsAbout({ when: { header }, exceptPath: "/_weir/*" })).toEqual([]);
    expect(doubtsAbout({ policy: undefined, action: "Allow", path: "/_weir/*" })).toEqual([]);
  });

  test("is logged once by a running Worker, which goes on serving", async () => {
    const logged = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => logged.mockRestore());
    const site = createSite({ rules: [{ policy: "site", path: "/api/.*" }, { policy: "site" }] });
    expect(await site.statuses(3)).toEqual([200, 200, 429]);
    expect(logged.mock.calls.map(([line]) => JSON.parse(line))).toEqual([
      { event: "doubtful-configuration", cause: expect.stringContaining('write "/api/*"') },
    ]);
  });
});
