import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { ROOT } from "../../harness/bundle.ts";
import { startOrigin } from "../../harness/origin.ts";
import { ADMIN_TOKEN, API_TOKEN, Runtime, weir as weirWorker } from "../../harness/runtime.ts";
import { DEV_TOKENS } from "../../src/cli/loopback.ts";
import { hyphenated } from "../../src/cli/remote/fields.ts";
import { METHODS } from "../../src/operations/table.ts";
import { weirHere } from "./in-process.ts";
import { weir } from "./run.ts";

const VARS = {
  POLICIES: {
    api: "100/day",
    one: "1/day",
    visitors: "600/minute",
    slots: { algorithm: "concurrency", limit: 2 },
    quota: { algorithm: "fixed-window", limit: 10_000, period: "month", plans: { pro: { limit: 100_000 } } },
    billed: { algorithm: "fixed-window", limit: 10, period: "year", history: "400d" },
  },
  RULES: [{ name: "everything", policy: "visitors", unless: { verifiedBot: "Search Engine Crawler" } }],
};

let runtime: Runtime;
beforeAll(async () => {
  const local = await weirWorker({ ...VARS, ...DEV_TOKENS }, { name: "local" });
  runtime = await Runtime.start(await weirWorker(VARS), local);
});
afterAll(() => runtime.stop());

const asAdmin = () => ({ WEIR_URL: runtime.url, WEIR_TOKEN: ADMIN_TOKEN });
const wordsOf = (line) => (Array.isArray(line) ? line : line.split(" "));
const operate = (line, env = {}) => weirHere(wordsOf(line), { env: { ...asAdmin(), ...env } });
const succeeded = (stdout) => ({ exitCode: 0, stderr: "", stdout: expect.stringMatching(stdout) });
const failed = (exitCode, stderr) => ({ exitCode, stdout: "", stderr: expect.stringMatching(stderr) });

async function answerTo(line) {
  const { stdout, stderr } = await operate([...wordsOf(line), "--json"]);
  expect(stderr).toBe("");
  return JSON.parse(stdout);
}

test("every operation has a command, which does it and tells the result", async () => {
  const steps = [
    ["check api ada --id first", /^Allowed: ada under api\. 99 of 100 left, full in 14m24s\.\n$/],
    ["settle api ada first 5", /Settled: yes\nRemaining: 95/],
    ["charge api ada 10", /85 of 100 left/],
    ["peek api ada --cost 0", /85 of 100 left/],
    ["acquire api ada --max-wait-ms 2s", /84 of 100 left/],
    ["check-all policy=api,key=ada policy=one,key=ada", /^Allowed\.\n.*83 of 100.*\n.*0 of 1 left/],
    ["inspect ada", /api +100 per 1d, token-bucket +100 +1d +17 +83/],
    ["reset ada", /Buckets: none/],
    ["check slots ada --id job", /1 of 2 slots free\. Its id is job\./],
    ["renew slots ada job", /Renewed: yes/],
    ["release slots ada job", /Released: yes\nRemaining: 2/],
    ["pause api bob --duration 1h", /^Ends: .* UTC, in (1h|59m)/],
    ["set-rate api cy 7/minute", /Applied: yes/],
    ["get-rate api cy", /^Rate: 7 per 1m, token-bucket/],
    ["block cy --duration forever", /Blocks:\n.*\n +all +never/],
    ["unblock cy", /Blocks: none/],
    ["set-plan di --plan pro", /Plan: \(name: pro; ends: never\)/],
    ["top-up quota di 5000", /quota +5,000 +never/],
    ["top-up billed eve 70 --id order", /billed +70 +never/],
    ["charge billed eve 30", /50 /],
    ["usage billed eve", /Used: 30\n.*order +50 +never/s],
    ["revoke-top-up billed eve order", /Revoked: 50/],
    ["list-usage billed", /eve .* 10 +30 +20 +0/],
    ["list-overrides", /^Keys:\n/m],
    ["explain /a --ip 192.0.2.7", /everything +visitors +ip:192\.0\.2\.7/],
    ["get-config", /quota +10,000 per month, fixed-window/],
    ["ban 198.51.100.1 --duration forever", /^Bans:\n {2}Address +Ends\n {2}198\.51\.100\.1 +never/],
    ["brake 9/s", /^Brake: .*9 per 1s/],
    ["set-policy one shadow=true", /Shadow: yes|Shadow.*\n.* yes/],
    ["stats", /^In the last 15m.*Brake: .*198\.51\.100\.1.*Changes:/s],
    ["ban 198.51.100.1 2h", /198\.51\.100\.1 .* in (2h|1h59m)/],
    ["top-up api eve 50 --id paid", /Added: yes/],
    ["check api eve", /1 of 100 used and 149 left/],
    ["unban 198.51.100.1", /^Bans: none/],
    ["brake off", /^Brake: none/],
    ["set-policy one null", /^Changes: none/],
  ];
  expect(new Set(steps.map(([line]) => wordsOf(line)[0]))).toEqual(new Set(METHODS.map(hyphenated)));
  for (const [line, text] of steps) expect(await operate(line), line).toEqual(succeeded(text));
});

test.each(["command", "site", "recipes"])("the operations in docs/%s.md succeed", async (page) => {
  const blocks = readFileSync(join(ROOT, `docs/${page}.md`), "utf8").match(/^```sh\n.*?^```/gms);
  const lines = blocks.join("\n").matchAll(/^(?:npx )?weir (.+?)(?: +(?:&&|\||#) .*)?$/gm);
  const commands = [...lines]
    .map(([, line]) => line.match(/"[^"]*"|'[^']*'|\S+/g))
    .map((words) => words.map((word) => word.replace(/^(["'])(.*)\1$/, "$2")))
    .filter(([name, ...rest]) => (name === "check" ? rest[1] : METHODS.map(hyphenated).includes(name)));
  expect(commands.length).toBeGreaterThan(2);
  for (const args of commands) expect(await operate(args), args.join(" ")).toEqual(succeeded(/\w/));
});

test("--json prints the API's answer as it is", async () => {
  expect(await answerTo("get-config")).toEqual(await runtime.call("get-config"));
});

test("explain takes a verified bot, with or without its category", async () => {
  const matchesAs = async (...flags) =>
    (await answerTo(["explain", ...flags, "/a", "--ip", "192.0.2.7"])).matches;
  expect(await matchesAs("--verified-bot")).toHaveLength(1);
  expect(await matchesAs("--bot-category", "Search Engine Crawler")).toEqual([]);
});

test("stats shows who was refused and why, and wrong tokens", async () => {
  await weirHere(["stats"], { env: { ...asAdmin(), WEIR_TOKEN: "a-wrong-token" } });
  for (const _ of [1, 2, 3]) await operate("check one noisy");
  await expect
    .poll(async () => (await operate("stats --duration 5m")).stdout, { timeout: 20_000, interval: 200 })
    .toMatch(
      /^In the last 5m: \d+ allowed, \d+ refused .*^1 request had a wrong token.*^one: limited +\d+$.*^Refused most +Refusals +Why\nnoisy +2 +one: limited$/ms,
    );
});

describe("exit codes", () => {
  test("are the process's own: 0, 3 for a refusal, 1 for a failure and 2 for a usage error", async () => {
    const spawned = (line) => weir(wordsOf(line), { env: asAdmin() });
    expect(await spawned("check one shell")).toEqual(succeeded(/^Allowed/));
    expect(await Promise.all(["check one shell", "check nope shell", "ban"].map(spawned))).toEqual([
      { exitCode: 3, stderr: "", stdout: expect.stringMatching(/^Refused \(limited\).* Try again in 1d\./) },
      failed(1, /^policy: "nope" is not configured.*\n$/),
      failed(2, /^ADDRESS is missing/),
    ]);
  });

  test.each(["check one k --cost 2", "peek one k --cost 2", "check-all policy=one,key=k,cost=2"])(
    "%s is 3, with --json too",
    async (line) => {
      const [text, json] = [await operate(line), await operate(`${line} --json`)];
      expect(text).toMatchObject({ exitCode: 3, stdout: expect.stringContaining("Waiting will not help.") });
      expect([json.exitCode, JSON.parse(json.stdout).allowed]).toEqual([3, false]);
    },
  );

  test.each([
    ["stat", /Did you mean stats\?/],
    ["stats --token abc", /unknown option '--token'/],
    ["stats --duration 60", /^--duration: "60" is ambiguous without a unit/],
    ["set-policy one off", /^CHANGE: "off" is ambiguous/],
    ["brake 200", /^RATE: expected fields such as limit=5/],
    ["ban 192.0.2.1 60", /^--duration: .*ambiguous/],
    ["ban 192.0.2.1", /^--duration is missing.*\nUsage: weir ban \[options\] ADDRESS --duration/],
    ["ban 192.0.2 --duration 1h", /^ADDRESS: expected an address/],
    ["unban 192.0.2.1 192.0.2.2", /^"192.0.2.2" is one argument too many/],
    ["check api", /add a key: weir check api KEY/],
    ["check api k --cost 1.5", /^--cost: expected a whole number/],
    ["check api k --cost 1 --cost 2", /^--cost: given more than once/],
    ["check api k --env live", /^--env: WEIR_URL says where/],
    ["set-rate api k {limit", /^RATE: expected JSON, an inline TOML table, or fields/],
    ["set-rate api k limit=1,limit=2", /^RATE: expected JSON/],
    ["set-rate api k limt=1", /limt/],
    ["explain / --headers nonsense", /^--headers: expected a name and a value/],
  ])("%s is 2, and sends nothing", async (line, message) => {
    const send = refuseToSend();
    expect(await operate(line)).toEqual(failed(2, message));
    expect(send).not.toHaveBeenCalled();
  });
});

describe("input as people type it", () => {
  test.each([
    "500/minute",
    " 500 / min ",
    "limit=500,period=1m",
    "limit=500, period=1 min",
    "limit=500 period=60s",
    '{"limit": 500, "period": "1m"}',
    '{ limit = 500, period = "1m" }',
    "{limit=500,period=1m}",
  ])("%j is a rate", async (rate) => {
    expect((await answerTo(["set-rate", "api", "typist", rate])).rate).toMatchObject({
      limit: 500,
      period: "1m",
    });
  });

  test.each(["007", "1e3", "null", "a=b", '{"a":1}', " two words ", "ключ"])(
    "the key %j stays as it is",
    async (key) => {
      expect((await answerTo(["peek", "api", key])).key).toBe(key);
    },
  );

  test("an argument may be a flag, and a key may start with a hyphen", async () => {
    expect(await answerTo("peek --key=-k api")).toMatchObject({ policy: "api", key: "-k" });
    expect(await operate("peek api -- -k")).toEqual(succeeded(/^Allowed: -k under api/));
  });

  test("null clears a plan", async () => {
    expect((await answerTo("set-plan eve --plan pro")).plan).toMatchObject({ name: "pro" });
    expect((await answerTo("set-plan eve --plan null")).plan).toBeUndefined();
  });

  test.each([
    ["with a slash", (url) => `${url}/`],
    ["with spaces", (url) => ` ${url}\n`],
    ["without a scheme", (url) => new URL(url).host],
  ])("WEIR_URL may be written %s", async (_, write) => {
    expect(await operate("peek api url", { WEIR_URL: write(runtime.url) })).toEqual(succeeded(/^Allowed/));
  });
});

test("text from a key stays text in the terminal, and reads back from JSON", async () => {
  const key = "a\x1b[2J\x9b\u202e\nAllowed";
  for (const args of [
    ["peek", "api", key],
    ["block", key, "--duration", "1m"],
    ["inspect", key],
  ]) {
    const [text, json] = [await operate(args), await operate([...args, "--json"])];
    expect(text).toEqual(succeeded(/a\\x1b\[2J\\x9b\\u\{202e\}\\x0aAllowed/));
    expect(JSON.parse(json.stdout).key).toBe(key);
    expect((text.stdout + json.stdout).replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Cf}]/u);
  }
});

describe("tokens", () => {
  test("with neither variable, operations go to the port of weir dev with its token", async () => {
    const env = { PORT: new URL(runtime.urlOf("local")).port };
    expect(await weirHere(["get-config"], { env })).toEqual(succeeded(/Role: admin/));
  });

  test.each([
    "https://weir.invalid",
    "weir.invalid",
    "http://localhost.invalid",
    "http://127.0.0.1.invalid",
    "http://127.0.0.1@weir.invalid",
    "ht\ttp://weir.invalid",
  ])("the token of weir dev is not sent to %j", async (url) => {
    const send = refuseToSend();
    expect(await operate("stats", { WEIR_URL: url, WEIR_TOKEN: undefined })).toEqual(
      failed(1, /^WEIR_TOKEN is not set/),
    );
    expect(send).not.toHaveBeenCalled();
  });

  test("another machine is taken to be on https", async () => {
    const send = refuseToSend();
    await operate("reset k", { WEIR_URL: "weir.invalid" });
    expect(new Request(...send.mock.calls[0]).url).toBe("https://weir.invalid/_weir/v1/reset");
  });

  test.each([
    [
      "an unknown token",
      () => ({ WEIR_TOKEN: "hunter2" }),
      /does not know the token in WEIR_TOKEN.*ADMIN_TOKEN/,
    ],
    [
      "a lesser token",
      () => ({ WEIR_TOKEN: API_TOKEN }),
      /does not open this operation, which needs ADMIN_TOKEN/,
    ],
    ["no token", () => ({ WEIR_TOKEN: undefined }), /does not take the token of "weir dev"/],
    ["a token that is no header", () => ({ WEIR_TOKEN: "hunter2\nhunter2" }), /^WEIR_TOKEN: /],
    ["the two swapped", () => ({ WEIR_URL: "hunter2", WEIR_TOKEN: runtime.url }), /^WEIR_URL: /],
    ["a token in the URL", () => ({ WEIR_URL: runtime.url.replace("//", "//me:hunter2@") }), /^WEIR_URL: /],
  ])("%s is explained, and no token is shown", async (_, env, message) => {
    const result = await operate("reset k", env());
    expect(result).toEqual(failed(1, message));
    expect(result.stderr).not.toMatch(/hunter2|(local|dev)-(api|admin)-token/);
  });
});

describe("a server that is not Weir", () => {
  test("is named if it does not answer", async () => {
    const vacated = await startOrigin();
    await vacated.stop();
    expect(await operate("reset k", { WEIR_URL: vacated.url })).toEqual(
      failed(1, `^Nothing answers at ${vacated.url} \\(ECONNREFUSED\\)`),
    );
  });

  test.each([
    ['{"allowed":true}', /not what this version of Weir gives/],
    ["<html>Welcome</html>", /status 200: not Weir's answer/],
  ])("does not allow a check by answering %s", async (body, message) => {
    const other = await startOrigin((_, response) => response.end(body));
    onTestFinished(() => other.stop());
    expect(await operate("check api k", { WEIR_URL: other.url })).toEqual(failed(1, message));
  });
});

/** Takes the place of `fetch` for one test, so that nothing can leave this process. */
function refuseToSend() {
  const send = vi.spyOn(globalThis, "fetch").mockRejectedValue(new Error("nothing may be sent"));
  onTestFinished(() => send.mockRestore());
  return send;
}

test("list-usage follows the cursors, and its CSV keeps odd keys as text", async () => {
  const keys = ["=1+1", "a,b", "two\nlines", ...Array.from({ length: 120 }, (_, n) => `org:${n}`)];
  await Promise.all(keys.map((key) => runtime.call("check", { policy: "billed", key })));
  const csv = async () => (await operate("list-usage billed --csv")).stdout;
  await expect.poll(async () => (await csv()).match(/^"org:/gm)?.length, { timeout: 10_000 }).toBe(120);
  expect(await csv()).toMatch(
    /^key,client,plan,.*\r\n"'=1\+1","","",.*\r\n"a,b",.*\r\n"two\nlines",.*,10,1,0,0\r\n$/s,
  );
  expect(await operate("list-usage billed --at 15/01/2026")).toMatchObject({
    stdout: "",
    stderr: expect.stringMatching(/at: .*15\/01\/2026/),
  });
});
