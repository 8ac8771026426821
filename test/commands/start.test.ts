import { exec } from "node:child_process";
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { ROOT } from "../../harness/bundle.ts";
import { startDev } from "../../harness/dev.ts";
import { startOrigin } from "../../harness/origin.ts";
import { DEMO_PASSWORD } from "../../src/cli/dev/demo-origin.ts";
import { DEV_TOKENS } from "../../src/cli/loopback.ts";
import { configure, expectNothingLeft, npm, npmStart, readAs, SHIPPED, scratchFolder } from "./npm-run.ts";

const KEYS = '[[durable_objects.bindings]]\nname = "KEYS"\nclass_name = "KeyObject"\n';
const OBJECTS = `${KEYS}[[migrations]]\ntag = "v1"\nnew_sqlite_classes = ["KeyObject"]\n`;
const post = (url, body, headers = {}) => fetch(url, { method: "POST", body, headers });

describe("npm start", () => {
  test("prints commands that work, and Ctrl-C leaves nothing running", async () => {
    const run = await npmStart();
    const login = async (password) =>
      (await post(`${run.url}/login`, new URLSearchParams({ email: "pat@example.com", password }))).status;
    expect([await login("guess"), await login(DEMO_PASSWORD)]).toEqual([401, 200]);

    const printed = [];
    for (const command of run.output.match(/(?<=^ {2})curl .*/gm))
      printed.push((await promisify(exec)(command)).stdout);
    expect(printed).toEqual([
      expect.stringMatching(/^HTTP\/1.1 200.*RateLimit: "visitors".*The demo origin got GET \//s),
      expect.stringMatching(/^(200 ){10,}429 /),
      expect.stringContaining('"allowed":true'),
    ]);

    const weirLines = run.output.match(/(?<=^ {2})WEIR_URL=.*/gm);
    const answers = await Promise.all(weirLines.map((line) => promisify(exec)(line, { cwd: ROOT })));
    expect(answers.map(({ stdout }) => stdout)).toEqual([
      expect.stringMatching(/^In the last 15m/m),
      expect.stringMatching(/203\.0\.113\.7 .* in (1h|59m)/),
    ]);

    const dashboard = await fetch(/Dashboard: +(\S+)/.exec(run.output)[1]);
    expect(dashboard.headers.get("Content-Type")).toContain("text/html");
    const Authorization = `Bearer ${/Admin token: (\S+)/.exec(run.output)[1]}`;
    const inspected = await post(`${run.url}/_weir/v1/inspect`, '{"key":"ip:127.0.0.1"}', { Authorization });
    expect(await inspected.json()).toMatchObject({
      buckets: expect.arrayContaining([expect.objectContaining({ policy: "visitors" })]),
    });

    expect((await run.survivors()).join()).toContain("workerd");
    process.kill(-run.pid, "SIGINT");
    await expectNothingLeft(run);
    expect(run.output).not.toContain("workerd was killed");
  });

  test("ORIGIN puts it before another server, and SIGTERM to npm alone leaves nothing running", async () => {
    const origin = await startOrigin((request, response) => response.end(`mine: ${request.url}`));
    onTestFinished(() => origin.stop());
    const run = await npmStart([], { ORIGIN: origin.url });
    expect(await (await fetch(`${run.url}/a?b`)).text()).toBe("mine: /a?b");
    process.kill(run.pid, "SIGTERM");
    await expectNothingLeft(run);
  });

  test("ORIGIN may be a table, whose hosts the printed commands ask for, and whose zone is the demo", async () => {
    const origin = await startOrigin((_request, response) => response.end("mine"));
    onTestFinished(() => origin.stop());
    const ORIGIN = JSON.stringify({ "*.a.example": origin.url, "b.example": { url: "zone" } });
    const run = await npmStart([], { ORIGIN });
    expect(run.output).toContain(`Origin of *.a.example: ${origin.url}.\nOrigin of b.example: a demo site.`);
    const [command] = run.output.match(/(?<=^ {2})curl .*/m);
    const answerOn = async (host) => (await promisify(exec)(command.replace("www.a.example", host))).stdout;
    expect(await answerOn("www.a.example")).toMatch(/mine$/);
    expect(await answerOn("b.example")).toContain("The demo origin got GET /");
    expect(await answerOn("c.example")).toMatch(/^HTTP\/1.1 404/);
  });

  test("says so when its port is taken", async () => {
    const squatter = await startOrigin();
    onTestFinished(() => squatter.stop());
    const { port } = new URL(squatter.url);
    const run = npm("start", [], { PORT: port });
    expect(await run.exitCode).toBe(1);
    expect(run.output).toContain(`Port ${port} is taken`);
  });

  test("the demo stands in for a zone, and a jurisdiction is left out", async () => {
    const dev = await startDev(["--var", 'SETTINGS:{"jurisdiction":"eu"}'], { ORIGIN: "zone" });
    onTestFinished(() => dev.stop());
    expect(dev.notes.join()).toMatch(/"zone".*jurisdiction/);
    expect(await (await fetch(dev.url)).text()).toContain("demo origin");
    // This has no fallback, so it shows that an object answered.
    const Authorization = `Bearer ${DEV_TOKENS.ADMIN_TOKEN}`;
    expect((await post(`${dev.url}/_weir/v1/inspect`, '{"key":"a"}', { Authorization })).status).toBe(200);
  });

  test("refuses to be its own origin", async () => {
    const vacated = await startOrigin();
    await vacated.stop();
    const env = { PORT: new URL(vacated.url).port, ORIGIN: vacated.url };
    await expect(startDev([], env)).rejects.toThrow("is Weir's own address");
  });
});

describe("the host that the Worker sees", () => {
  // This Worker takes Weir's place, as only it can tell what request.url is.
  const echo = `export class KeyObject {}
    export default { fetch: ({ url, headers }) => Response.json([url, headers.get("Origin")]) };`;
  const head = `name = "echo"
    main = "echo.js"
    compatibility_date = "2026-04-26"
    migrations = [{ tag = "v1", new_sqlite_classes = ["KeyObject"] }]`;

  async function startEcho(toml, args = []) {
    const flags = configure(`${head}\n${toml}\n${KEYS}`, { "echo.js": echo });
    const dev = await startDev([...flags, ...args]);
    onTestFinished(() => dev.stop());
    return { url: dev.url, configPath: flags[1] };
  }

  const seenAt = async (url) => (await post(`${url}/a?b`, "", { Origin: url })).json();

  async function expectLocalHost(url) {
    for (const used of [url, url.replace("127.0.0.1", "localhost")])
      expect(await seenAt(used)).toEqual([`${used}/a?b`, used]);
  }

  test("is the browser's in spite of a route, until the user names another", async () => {
    const { url, configPath } = await startEcho('route = "example.com/*"');
    await expectLocalHost(url);
    appendFileSync(configPath, '[dev]\nhost = "mine.test"\n');
    await expect
      .poll(() => seenAt(url), { timeout: 30_000 })
      .toEqual(["http://mine.test/a?b", "http://mine.test"]);
  });

  test("is the browser's in spite of an environment's custom domain and routes", async () => {
    const toml = `[env.live]
      routes = [{ pattern = "example.com", custom_domain = true }, "example.org/*"]
      durable_objects = { bindings = [{ name = "KEYS", class_name = "KeyObject" }] }`;
    await expectLocalHost((await startEcho(toml, ["--env", "live"])).url);
  });
});

test("npm run deploy hands its arguments to wrangler, and no development token", async () => {
  const folder = scratchFolder();
  const run = npm("deploy", ["--dry-run", "--outdir", folder]);
  expect(await run.exitCode, run.output).toBe(0);
  expect(run.output).toContain("env.POLICIES");
  expect(run.output).not.toContain("_TOKEN");
  const bundle = readFileSync(join(folder, "index.js"), "utf8");
  expect(bundle).toContain("KeyObject");
  expect(bundle).not.toMatch(/dev-(api|admin)-token/);
});

test.each([
  ["start", []],
  ["deploy", ["--dry-run"]],
  ["start", ["--"]],
  ["deploy", ["--", "--dry-run"]],
])("npm run %s %j stops on a bad configuration and names the field", async (script, args) => {
  const run = npm(script, [...args, ...configure(SHIPPED.replace('period = "15m"', "period = 15"))]);
  expect(await run.exitCode).toBe(1);
  expect(run.output).toContain("wrangler.toml: POLICIES.logins.period: 15 is ambiguous");
  expect(run.output).not.toMatch(/^\s+at /m);
});

describe("reading wrangler's configuration", () => {
  test.each([
    ['[[vars.RULE]]\npolicy = "a"', "vars.RULE: unknown var"],
    ["[vars.policies]", "vars.policies: unknown var"],
    ['[[RULES]]\npolicy = "a"', "RULES: unknown field"],
    ['[[var.RULES]]\npolicy = "a"', "var: unknown field"],
    ['[vars]\nORIGIN = "example.com"', "ORIGIN: expected an http or https URL"],
    ["[vars]\nORIGIN = zone", "wrangler.toml, line 2: "],
  ])("%j is refused", async (toml, message) => {
    await expect(readAs("deploy", configure(`${toml}\n${OBJECTS}`))).rejects.toThrow(message);
  });

  test.each(["dev", "deploy"])(
    "%s stops on a doubtful pattern, with the one that was meant",
    async (command) => {
      const flags = configure(SHIPPED.replace("/login/oauth/*", "/login/oauth/.*"));
      await expect(readAs(command, flags)).rejects.toThrow(
        /RULES\[1\].exceptPath: .*; write "\/login\/oauth\/\*"/,
      );
    },
  );

  test("a token among the vars is refused, and not shown", async () => {
    const refusal = /^(?!.*hunter2).*vars.API_TOKEN: a token is a secret/;
    await expect(readAs("deploy", configure(`[vars]\nAPI_TOKEN = "hunter2"\n${KEYS}`))).rejects.toThrow(
      refusal,
    );
    await expect(readAs("deploy", ["--var", "API_TOKEN:hunter2"])).rejects.toThrow(refusal);
  });

  test("--env chooses the vars and the bindings", async () => {
    const flags = configure(`${OBJECTS}
      [env.staging]
      vars = { SETTINGS = { timeout = 5 } }
      durable_objects = { bindings = [{ name = "KEYS", class_name = "KeyObject" }] }
      [env.bare]`);
    expect((await readAs("deploy", flags)).config.settings.timeoutMs).toBe(2000);
    for (const env of [["--env", "staging"], ["--env=staging"], ["-e", "staging"]])
      await expect(readAs("deploy", [...flags, ...env])).rejects.toThrow("SETTINGS.timeout: 5 is ambiguous");
    await expect(readAs("deploy", [...flags, "--env", "bare"])).rejects.toThrow("a binding named KEYS");
  });

  test("ORIGIN may be a service binding", async () => {
    const flags = configure(`${OBJECTS}[[services]]\nbinding = "ORIGIN"\nservice = "site"`);
    expect((await readAs("deploy", flags)).config.origins).toMatchObject([{ binding: expect.anything() }]);
  });

  test(".dev.vars counts locally, and not for a deployment", async () => {
    const flags = configure(OBJECTS, { ".dev.vars": "ORIGIN=nowhere\nAPI_TOKEN=mine" });
    await expect(readAs("dev", flags)).rejects.toThrow('got "nowhere"');
    expect((await readAs("deploy", flags)).config.origins).toEqual([]);
  });
});
