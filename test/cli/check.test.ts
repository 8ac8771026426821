import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { ROOT } from "../../harness/bundle.ts";
import { startOrigin } from "../../harness/origin.ts";
import { folderWith } from "../support/access-log.ts";
import { weirHere } from "./in-process.ts";

const bind = (name, className) => `{ name = "${name}", class_name = "${className}" }`;
const OBJECTS = `durable_objects = { bindings = [${bind("KEYS", "KeyObject")}, ${bind("MONITOR", "MonitorObject")}] }\n`;
const SQLITE = 'new_sqlite_classes = ["KeyObject", "MonitorObject"]';
const HEAD = `name = "weir"
compatibility_flags = ["enable_request_signal"]
migrations = [{ tag = "v1", ${SQLITE} }]
${OBJECTS}`;
const VARS = `[vars]
ORIGIN = "https://origin.example.com"
POLICIES = { two = "2/hour" }
RULES = [{ name = "all", policy = "two" }]
`;

/** Checks the first of the files, from the checkout, so that its wrangler stands for the project's. */
const check = (files, ...args) => weirHere(["check", folderWith(files)(Object.keys(files)[0]), ...args]);

async function findingsOn(files, ...args) {
  const { stdout, stderr, exitCode } = await check(files, "--json", ...args);
  expect([exitCode, stderr]).toEqual([0, ""]);
  return JSON.parse(stdout);
}

const withTable = (entries) => HEAD + VARS.replace('"https://origin.example.com"', `{ ${entries} }`);

const refusal = (message) => ({ exitCode: 1, stdout: "", stderr: expect.stringContaining(message) });

test("the nearest file is found, and its policies are listed with their rules", async () => {
  expect(await weirHere(["check"], { cwd: join(ROOT, "src/cli") })).toEqual({
    exitCode: 0,
    stderr: "",
    stdout: expect.stringMatching(
      /wrangler\.toml is valid, with 3 policies and 2 rules\..*^logins +40 per 15m, sliding-window +.*usual logins.*^Warning: No ORIGIN/ms,
    ),
  });
});

test.each([
  ["TOML", "wrangler.toml", HEAD + VARS],
  ["TOML as Windows writes it", "wrangler.toml", `\ufeff${HEAD}${VARS}`.replaceAll("\n", "\r\n")],
  [
    "JSON with comments and trailing commas",
    "wrangler.jsonc",
    `{ "$schema": "node_modules/wrangler/config-schema.json", // For the editor.
      "compatibility_flags": ["enable_request_signal"],
      "migrations": [{ "tag": "v1", "new_sqlite_classes": ["KeyObject", "MonitorObject"] }],
      "durable_objects": { "bindings": [
        { "name": "KEYS", "class_name": "KeyObject" }, { "name": "MONITOR", "class_name": "MonitorObject" },
      ] },
      "vars": { "ORIGIN": "https://origin.example.com", "POLICIES": "{\\"two\\": \\"2/hour\\"}",
        "RULES": [{ "name": "all", "policy": "two" }] } }`,
  ],
])("a whole project in %s has no warnings", async (_, name, text) => {
  expect(await findingsOn({ [name]: text })).toMatchObject({
    valid: true,
    fragment: false,
    policies: [{ name: "two", rate: { limit: 2, period: "1h" }, rules: ["all"] }],
    warnings: [],
    notes: [],
  });
});

test("a file with only vars is a fragment, which needs no bindings", async () => {
  expect(await findingsOn({ "limits.toml": VARS })).toMatchObject({
    fragment: true,
    rules: ["all"],
    warnings: [],
    notes: [expect.stringContaining("only a fragment")],
  });
});

describe("a mistake", () => {
  test.each([
    ["a.toml: POLICIES.two.period: 15 is ambiguous", VARS.replace('"2/hour"', "{ limit = 2, period = 15 }")],
    ["a.toml: RULES[0].policy:", VARS.replace('policy = "two"', 'policy = "tow"')],
    ['write "/api/*"', VARS.replace("{ name", '{ path = "/api/.*", name')],
    ["a.toml: vars.routes: unknown var; put it above the first [table]", `vars.routes = []`],
    ["a.toml: vars.RULE: unknown var", VARS.replace("RULES", "RULE")],
    ["a.toml: ORIGIN: unknown field", VARS.replace("[vars]", "")],
    ["a.toml: rules: this field is wrangler's", '[[rules]]\npolicy = "two"'],
    ["a.toml: durable_objects: expected a binding named KEYS", `name = "weir"\n${VARS}`],
    ["a.toml: RULES[0].priority: has no effect", VARS.replace("{ name", '{ priority = "last", name')],
    ["remove monitor = false", `${HEAD}${VARS}SETTINGS = { overload = true, monitor = false }`],
    [
      "a.toml: SETTINGS.overload: this needs the monitor, and does nothing without it; bind the class",
      `${HEAD.replace(`, ${bind("MONITOR", "MonitorObject")}`, "")}${VARS}SETTINGS = { overload = true }`,
    ],
    ["a.toml, line 2: ", "[vars]\nORIGIN = zone"],
  ])("is named: %s", async (message, text) => {
    expect(await check({ "a.toml": text })).toEqual(refusal(message));
  });

  test.each([
    ["a no-break space", "a.toml", VARS.replace("ORIGIN = ", "ORIGIN =\u00a0")],
    ["curly quotes", "a.toml", VARS.replace('"2/hour"', "\u201c2/hour\u201d")],
    ["a carriage return with no line feed", "a.toml", VARS.replaceAll("\n", "\r")],
    ["a Markdown fence", "a.toml", `\`\`\`toml\n${VARS}\`\`\``],
    ["curly quotes", "a.jsonc", "{\n\u201cvars\u201d: {} }"],
  ])("that came with pasted text is named: %s in %s", async (stray, name, text) => {
    expect(await check({ [name]: text })).toEqual(refusal(`This line has ${stray}`));
  });

  test("in JSON is named by its line", async () => {
    expect(await check({ "a.json": '{\n"vars": {\n"a" 1 } }' })).toEqual(
      refusal("a.json, line 3: Invalid JSON"),
    );
  });

  test.each(['[vars]\nAPI_TOKEN = "hunter2"', '[vars]\nAPI_TOKEN = "hunter2'])(
    "shows no secret: %j",
    async (text) => {
      const { exitCode, stderr } = await check({ "a.toml": text });
      expect(exitCode).toBe(1);
      expect(stderr).not.toContain("hunter2");
    },
  );

  test("is JSON too with --json", async () => {
    const { stdout, exitCode } = await check({ "a.toml": "[vars]\nRULE = 1" }, "--json");
    expect([exitCode, JSON.parse(stdout)]).toEqual([
      1,
      { valid: false, error: expect.stringContaining("vars.RULE") },
    ]);
  });

  test("in naming the file is told", async () => {
    const at = folderWith({});
    expect(await weirHere(["check"], { cwd: at() })).toEqual(refusal('start a project with "weir init"'));
    expect(await weirHere(["check", at("gone.toml")])).toEqual(refusal("gone.toml: no such file"));
    expect(await weirHere(["check", "--config", at()])).toEqual(refusal("expected a file, got a folder"));
  });
});

test.each([
  ["a.toml", ""],
  ["a.toml", "# To do.\n\n[vars]\n"],
  ["a.jsonc", "{}"],
  ["a.jsonc", "// To do.\n"],
])("%s is named as empty when it holds %j", async (name, text) => {
  expect(await check({ [name]: text })).toEqual(refusal(`${name}: the file is empty`));
});

describe("a file that would deploy a Weir that cannot work", () => {
  const WHOLE = HEAD + VARS;
  const withLine = (line, text = WHOLE) => `${line}\n${text}`;
  const withMigrations = (...steps) =>
    WHOLE.replace(/migrations.*/, `migrations = [${steps.map((step, at) => `{ tag = "v${at}", ${step} }`)}]`);
  const withOrigin = (origin) => WHOLE.replace("https://origin.example.com", origin);
  const WITHOUT_SQLITE = SQLITE.replace("_sqlite", "");
  const DOMAIN = 'routes = [{ pattern = "WWW.example.com", custom_domain = true }]';
  const ROUTE = 'route = "*.example.com/*"';
  const denying = (count) => `${WHOLE}SETTINGS.deny = ${JSON.stringify(Array(count).fill("203.0.113.255"))}`;

  test.each([
    [
      "migrations: KeyObject needs SQLite, so list it under new_sqlite_classes and not",
      withMigrations(WITHOUT_SQLITE),
    ],
    ["migrations: KeyObject needs SQLite", withMigrations()],
    ["migrations: KeyObject needs SQLite", withMigrations(SQLITE, 'deleted_classes = ["KeyObject"]')],
    ["migrations: MonitorObject needs SQLite", withMigrations('new_sqlite_classes = ["KeyObject"]')],
    [
      "migrations: KeyObject needs SQLite, so list it under new_sqlite_classes and not",
      withMigrations('new_classes = ["Old"]', 'renamed_classes = [{ from = "Old", to = "KeyObject" }]'),
    ],
    ["durable_objects: KEYS needs the class KeyObject", WHOLE.replace('"KeyObject" }', '"MonitorObject" }')],
    ["compatibility_date: Weir calls its objects by RPC", withLine('compatibility_date = "2024-04-02"')],
    ["compatibility_flags: Weir calls its objects by RPC", WHOLE.replace("enable_request_signal", "no_rpc")],
    ["vars.SETTINGS: it has 5,130 bytes", denying(320)],
    ["cache.enabled: this cache answers before the Worker runs", `${WHOLE}[cache]\nenabled = true`],
    [
      "ORIGIN: www.example.com is this Worker itself",
      withLine(DOMAIN, withOrigin("https://www.example.com/")),
    ],
    ['ORIGIN: on www.example.com, "zone" leads to this Worker', withLine(DOMAIN, withOrigin("zone"))],
    [
      'ORIGIN."*.example.com": on www.example.com, "zone" leads to this Worker',
      withLine(DOMAIN, withTable('"*" = "https://a.example", "*.example.com" = "zone"')),
    ],
    [
      'ORIGIN."b.example": www.example.com is this Worker itself',
      withLine(DOMAIN, withTable('"*" = "https://a.example", "b.example" = "https://www.example.com"')),
    ],
    ["ORIGIN: weir.acme.workers.dev is this Worker itself", withOrigin("https://weir.acme.workers.dev")],
    [
      "ORIGIN: origin.example.com is this Worker itself",
      withLine(ROUTE, WHOLE.replace("enable_request_signal", "global_fetch_strictly_public")),
    ],
    [
      "ORIGIN: the service is this Worker itself",
      withLine('services = [{ binding = "ORIGIN", service = "weir" }]'),
    ],
  ])("stops check and deploy: %s", async (message, text) => {
    const file = folderWith({ "a.toml": text })("a.toml");
    for (const args of [["check"], ["deploy", "--dry-run"]])
      expect(await weirHere([...args, "--config", file])).toEqual(refusal(`a.toml: ${message}`));
  });

  test.each([
    [
      "classes that were made anew",
      withMigrations(WITHOUT_SQLITE, 'deleted_classes = ["KeyObject", "MonitorObject"]', SQLITE),
    ],
    [
      "another Worker's classes",
      withMigrations().replaceAll('Object" }', 'Object", script_name = "other" }'),
    ],
    ["the first date with RPC", withLine('compatibility_date = "2024-04-03"')],
    ["a var just under 5 KB", denying(319)],
    ["a cache that is off", `${WHOLE}[cache]\nenabled = false`],
    ["an origin beside the Worker's domain", withLine(DOMAIN)],
    ["an origin on the Worker's route, which leads on to the server", withLine(ROUTE)],
    [
      "a zone for other hosts than the Worker's domain",
      withLine(DOMAIN, withTable('"*" = "zone", "www.example.com" = "https://a.example"')),
    ],
    ["another Worker on workers.dev", withOrigin("https://weir-app.acme.workers.dev")],
  ])("is not one with %s", async (_, text) => {
    expect(await findingsOn({ "a.toml": text })).toMatchObject({ valid: true, warnings: [] });
  });

  test("is also one that declares its classes under exports, as later wranglers do", async () => {
    const checkWith = (fields) => {
      const exported = ["KeyObject", "MonitorObject"]
        .map((name) => `exports.${name}.storage = "sqlite"`)
        .join("\n");
      const at = folderWith({ "wrangler.toml": withLine(fields(exported), withMigrations()) });
      return weirHere(["check"], { cwd: at() });
    };
    const cached = (line) => (exported) => `${exported}\ncache.enabled = true\n${line}`;
    expect(await checkWith(cached("exports.default.cache.enabled = false"))).toMatchObject({ exitCode: 0 });
    expect(await checkWith(cached(""))).toEqual(refusal("cache.enabled"));
    expect(await checkWith((exported) => exported.replace("sqlite", "legacy-kv"))).toEqual(
      refusal('exports.KeyObject: this class needs storage = "sqlite"'),
    );
  });

  test("is also an app whose embedded limiter has no SQLite", async () => {
    const toml = `main = "app.ts"
      durable_objects.bindings = [${bind("LIMITS", "KeyObject")}]
      migrations = [{ tag = "v1", new_classes = ["KeyObject"] }]`;
    const files = { "a.toml": toml, "app.ts": "export default { fetch: () => new Response() };" };
    expect(await check(files)).toEqual(refusal("KeyObject needs SQLite"));
  });
});

test("--env is warned of when the file has no environments", async () => {
  expect(await check({ "a.toml": VARS }, "--env", "prod")).toMatchObject({
    exitCode: 0,
    stderr: expect.stringContaining("has no environments"),
  });
});

test("--env and CLOUDFLARE_ENV choose an environment, which inherits no vars or bindings", async () => {
  const files = {
    "wrangler.toml": `${HEAD}${VARS}[env.bare]\n[env.live]\n${OBJECTS}vars.POLICIES.own = "5/s"`,
  };
  expect((await findingsOn(files)).notes).toEqual([expect.stringContaining("Add --env for bare, live.")]);
  expect(await findingsOn(files, "--env", "live")).toMatchObject({
    env: "live",
    policies: [{ name: "own" }],
    warnings: expect.arrayContaining([expect.stringContaining("vars.RULES does not apply to env.live")]),
  });
  expect(await check(files, "--env", "lve")).toEqual(refusal("the environments are bare, live"));
  expect(await weirHere(["check"], { cwd: folderWith(files)(), env: { CLOUDFLARE_ENV: "bare" } })).toEqual(
    refusal("a binding named KEYS"),
  );
});

test.each([
  ["No ORIGIN", /ORIGIN.*/, ""],
  ["ORIGIN is on this machine", "https://origin.example.com", "http://localhost:3000"],
  ["works only on a route", "https://origin.example.com", "zone"],
  ["ORIGIN is a bare address", "origin.example.com", "203.0.113.4"],
  ["ORIGIN is a bare address", "origin.example.com", "[2001:db8::4]:8443"],
  ["tail_consumers.routes has no effect there", /$/, '[[tail_consumers]]\nroutes = ["example.com/*"]'],
  ["build.ORIGIN has no effect there", /$/, '[build]\nORIGIN = "zone"'],
  ["There are no RULES", /RULES.*/, ""],
  ["secret put JWT_SECRET", '{ name = "all"', '{ key = "jwt:sub"'],
  ["bound as MONITOR", /, \{ name = "MONITOR".*?\}/, ""],
  ["enable_request_signal", /compatibility_flags.*/, ""],
  ["gone.ts does not exist", "[vars]", 'main = "gone.ts"\n[vars]'],
])("it warns, and still succeeds: %s", async (warning, from, to) => {
  const { warnings } = await findingsOn({ "wrangler.toml": (HEAD + VARS).replace(from, to) });
  expect(warnings).toEqual([expect.stringContaining(warning)]);
});

describe("configuration in code", () => {
  const project = (code, vars = "") => ({
    "wrangler.toml": `main = "worker.ts"\nalias.edge-weir = ${JSON.stringify(join(ROOT, "src/index.ts"))}\n${HEAD}${vars}`,
    "worker.ts": `import { env } from "cloudflare:workers";
      import { createLimiter, createWorker } from "edge-weir";
      export { KeyObject, MonitorObject } from "edge-weir";\n${code}`,
  });
  const worker = (rule) =>
    `export default createWorker({ origin: "https://example.com", policies: { coded: "3/s" }, rules: [${rule}] });`;

  test("is read from createWorker, which wins over the vars and may read vars of its own", async () => {
    const vars = '[vars]\nRULE_NAME = "mine"\nPOLICIES = { two = "2/hour" }';
    const code = `console.log("noise");\n${worker('{ name: env.RULE_NAME, policy: "coded" }')}`;
    expect(await findingsOn(project(code, vars))).toMatchObject({
      policies: [{ name: "coded", rules: ["mine"], embedded: false }],
      warnings: [expect.stringContaining("vars.POLICIES has no effect")],
    });
  });

  test("is read from createLimiter", async () => {
    const code = 'export const limiter = createLimiter(env.KEYS, { policies: { inner: "3/s" } });';
    expect(await findingsOn(project(code))).toMatchObject({
      policies: [{ name: "inner", embedded: true }],
      warnings: [],
    });
  });

  test.each([
    ["worker.ts: RULES[0].policy:", worker('{ policy: "codde" }')],
    ["worker.ts: RULES[0].key[0]:", worker('{ policy: "coded", key: (request) => request.url }')],
    ["got Infinity", "export default createWorker({ policies: { a: { limit: 1 / 0, period: '1s' } } });"],
    [
      "worker.ts: ORIGIN: expected",
      'export default createWorker({ origin: new URL("https://example.com") });',
    ],
    ["worker.ts: createWorker.polices: unknown", "export default createWorker({ polices: {} });"],
    [
      "worker.ts: policies.a.period:",
      "createLimiter(env.KEYS, { policies: { a: { limit: 1, period: 5 } } });",
    ],
  ])("has its mistakes named: %s", async (message, code) => {
    expect(await check(project(code))).toEqual(refusal(message));
  });

  test("gets a warning for a doubtful pattern, and can still be deployed", async () => {
    const { warnings } = await findingsOn(project(worker('{ path: "/api/.*", policy: "coded" }')));
    expect(warnings).toEqual([expect.stringContaining('write "/api/*"')]);
  });

  test.each([
    ["does not call createWorker at its top level", "export default { fetch: () => createWorker({}) };"],
    [
      "does not call createLimiter at its top level",
      "export default { fetch: () => createLimiter(env.KEYS) };",
    ],
    ["stopped when it was run (Cannot read", `env.SECRET.trim();\n${worker("")}`],
    ["could not be bundled (worker.ts, line 4:", "export default {"],
  ])("is valid only as far as it was seen, if it %s", async (gap, code) => {
    const { stdout, exitCode } = await check(project(code));
    expect(exitCode).toBe(0);
    expect(stdout).toContain("is valid as far as it could be checked");
    expect(stdout).toContain(`worker.ts ${gap}`);
  });

  test("may use the runtime's globals, Node's modules, a jurisdiction, and an app as its origin", async () => {
    const code = `const name = typeof HTMLRewriter + require("node:path").basename("a/b");
      createLimiter(env.KEYS, { policies: { inner: "3/s" }, jurisdiction: "eu" });
      const origin = { fetch() {} };
      origin.self = origin;
      export default createWorker({ origin, policies: { coded: "3/s" }, rules: [{ name, policy: "coded" }] });`;
    expect(await findingsOn(project(code))).toMatchObject({
      policies: [{ name: "coded" }, { name: "inner" }],
      rules: ["functionb"],
      warnings: [],
    });
  });

  test.each([
    (url) => `await fetch("${url}");`,
    (url) => `await (await import("cloudflare:sockets")).connect("${new URL(url).host}").opened;`,
  ])("reaches no network while it is looked at: %#", async (reach) => {
    const origin = await startOrigin();
    onTestFinished(() => origin.stop());
    let connections = 0;
    origin.server.on("connection", () => connections++);
    const { warnings } = await findingsOn(project(`${worker('{ policy: "coded" }')}\n${reach(origin.url)}`));
    expect(warnings).toEqual([expect.stringContaining("stopped when it was run (Disallowed operation")]);
    // A connection that the Worker had made would be accepted before this one.
    await (await fetch(origin.url)).arrayBuffer();
    expect(connections).toBe(1);
  });

  test("is warned of if it does not export a class that is bound", async () => {
    const files = project(worker('{ policy: "coded" }'));
    files["worker.ts"] = files["worker.ts"].replace("KeyObject, ", "");
    expect((await findingsOn(files)).warnings).toEqual([
      expect.stringContaining("does not export KeyObject"),
    ]);
  });

  test.each(["env", "process.env"])("is not refused for want of a secret from %s", async (env) => {
    const { stdout, exitCode } = await check(
      project(`export default createWorker({ origin: ${env}.BASE + "/app" });`),
    );
    expect(exitCode).toBe(0);
    expect(stdout).toContain('That may be for want of BASE, so "origin" is not checked.');
  });

  test("may turn overload control on for a priority in the vars, in settings that cannot be checked", async () => {
    const code = 'export default createWorker({ settings: { overload: true, corsOrigins: env.APP + "" } });';
    const { warnings } = await findingsOn(project(code, VARS.replace("{ name", '{ priority = "last", name')));
    expect(warnings[0]).toContain('so "settings" is not checked');
  });
});

test("says how overload control is set", async () => {
  const settings = "SETTINGS = { overload = { shadow = true, maxInFlight = 8 } }";
  const { stdout } = await check({ "a.toml": `${HEAD}${VARS}${settings}` });
  expect(stdout).toContain("Overload control is in shadow, and turns nobody away.");
  expect(stdout).toContain("500 ms later than usual, or past 8 calls at once.");
});

const EXAMPLES = readdirSync(join(ROOT, "examples"), { recursive: true }).filter((path) =>
  path.endsWith("wrangler.toml"),
);

test.each(EXAMPLES)("examples/%s passes, with the policies of any limiter that it embeds", async (path) => {
  const file = join(ROOT, "examples", path);
  const { stdout, exitCode } = await weirHere(["check", file, "--json"]);
  const embeds = readFileSync(file, "utf8").includes("KeyObject");
  expect([exitCode, JSON.parse(stdout).policies.length > 0]).toEqual([0, embeds]);
});

test("a table of origins is listed, and a warning names its entry", async () => {
  const entries = `"Bücher.example" = { url = "https://a.example", rewriteHost = true, overload = { maxInFlight = 8 } }, "b.example" = "http://localhost:3000"`;
  const { stdout } = await check({
    "a.toml": `routes = ["b.example/*", "c.example/*"]\n${withTable(entries)}`,
  });
  expect(stdout).toMatch(
    /^xn--bcher-kva\.example +https:\/\/a\.example +yes +full at 500ms late or 8 calls$/m,
  );
  expect(stdout.match(/^Warning.*/gm)).toEqual([
    'Warning: ORIGIN."b.example" is on this machine, where a deployed Worker cannot reach it.',
    "Warning: ORIGIN has no entry for c.example, which is on a route, so its visitors get 404.",
  ]);
});

test("a host that no rule is for gets a warning, and so does a rule's host that no origin is for", async () => {
  const { warnings } = await findingsOn({
    "a.toml": `routes = ["c.shop.example/*"]\n${HEAD}[vars]
      ORIGIN = { "a.example, www.a.example" = "https://o.example", "*.shop.example" = "https://p.example" }
      POLICIES = { two = "2/hour" }
      RULES = [{ policy = "two", host = ["A.example", "www.a.exmaple", "*.b.example"] }]`,
  });
  expect(warnings).toEqual([
    expect.stringContaining("No rule applies on www.a.example,"),
    expect.stringContaining("No rule applies on c.shop.example,"),
    "RULES[0].host: ORIGIN has no entry for www.a.exmaple.",
  ]);
});

test("a table in code may hold a whole app as an origin", async () => {
  const worker = `import { createWorker } from ${JSON.stringify(join(ROOT, "src/index.ts"))};
    export { KeyObject, MonitorObject } from ${JSON.stringify(join(ROOT, "src/index.ts"))};
    const app = { fetch() {} };
    app.self = app;
    export default createWorker({ origin: { "a.example": app, "*": { url: app } } });`;
  const { origins, warnings } = await findingsOn({
    "a.toml": `main = "w.js"\n${withTable('"*" = "zone"')}`,
    "w.js": worker,
  });
  expect(origins.map(({ url }) => url)).toEqual(["a service binding", "a service binding"]);
  expect(warnings).toEqual(['vars.ORIGIN has no effect, because createWorker is given "origin".']);
});
