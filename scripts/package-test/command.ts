import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { combinedLine } from "../../harness/log-lines.ts";
import type { Line } from "./lines.ts";
import { run } from "./run.ts";
import { shellIn } from "./shell.ts";

const START_TIMEOUT_MS = 180_000;
const STATS_TIMEOUT_MS = 60_000;
/** The shipped policy for logins allows 40. */
const LOGINS = { allowed: 40, refused: 3 };
const GUESSER = "203.0.113.7";

const IN_CODE = `import { createWorker } from "edge-weir";
export { Admin, KeyObject, Limiter, MonitorObject } from "edge-weir";
export default createWorker({ policies: { coded: "2/hour" }, rules: [{ policy: "coded" }] });
`;

/** Does what docs/command.md tells a new user to do, in a new folder, with the package from `source`. */
export async function tryCommand(directory: string, line: Line, source: string): Promise<void> {
  const project = new NewProject(directory, line);
  await project.init(source);
  await project.install();
  assert.match(await project.weir("check"), /^wrangler\.toml is valid, with 3 policies and 2 rules\./);
  assert.match(
    await project.weir("check", "../my-blog/wrangler.toml"),
    /is valid, with 2 policies and 6 rules\./,
  );
  await project.addRoute();
  await project.start((url) => limitAndBan(project, url));
  await project.moveConfigurationIntoCode();
  await project.replayToPage();
  assert.match(
    await project.npm("run", "deploy", "--", "--dry-run"),
    /no effect.*env\.KEYS.*--dry-run: exiting/s,
  );
}

async function limitAndBan(project: NewProject, url: string): Promise<void> {
  const statusOf = async (path: string, method = "GET") => {
    const response = await fetch(url + path, { method, headers: { "CF-Connecting-IP": GUESSER } });
    await response.arrayBuffer();
    return response.status;
  };
  assert.equal(await statusOf("/"), 200, "the demo site is not served under the local host");
  const statuses: number[] = [];
  while (statuses.length < LOGINS.allowed + LOGINS.refused) statuses.push(await statusOf("/signin", "POST"));
  assert.deepEqual(statuses, [...Array(LOGINS.allowed).fill(200), ...Array(LOGINS.refused).fill(429)]);

  // Counts reach the monitor in batches.
  const refusals = new RegExp(
    `^logins +${LOGINS.allowed} +${LOGINS.refused}$.*^ip:${GUESSER} +${LOGINS.refused} +logins: limited$`,
    "ms",
  );
  const deadlineMs = Date.now() + STATS_TIMEOUT_MS;
  let stats = "";
  while (!refusals.test(stats) && Date.now() < deadlineMs) stats = await project.weir("stats");
  assert.match(stats, refusals);

  assert.match(await project.weir("ban", GUESSER, "--duration", "1h"), new RegExp(GUESSER));
  assert.equal(await statusOf("/"), 403);
}

/** The project that `weir init` writes, and a shell in it. */
class NewProject {
  readonly #parent: string;
  readonly #directory: string;
  readonly #line: Line;
  readonly #env: NodeJS.ProcessEnv;

  constructor(parent: string, line: Line) {
    this.#parent = parent;
    this.#directory = join(parent, "my-weir");
    this.#line = line;
    this.#env = {
      ...shellIn(this.#directory, line),
      PORT: "0",
      npm_config_prefer_offline: "true",
      npm_config_audit: "false",
    };
  }

  async init(source: string): Promise<void> {
    await mkdir(this.#parent);
    const npx = (...args: string[]) =>
      run(this.#parent, "npx", ["--yes", "--package", source, ...args], this.#env);
    assert.match(await npx("weir", "init", "my-weir"), /cd my-weir\n +npm install\n +npm start/);
    await npx("weir", "init", "my-blog", "--app", "WordPress");
    const blog = await readFile(join(this.#parent, "my-blog/wrangler.toml"), "utf8");
    assert.match(blog, /^name = "my-blog"$.*^# Weir before WordPress/ms);
    // Each run has a new source, so npx would keep ever more copies. The project must also do without that copy.
    const [copy] = /^.*\/_npx\/\w+(?=\/)/.exec(await npx("--call", "command -v weir")) ?? [];
    assert.ok(copy, "npx did not run a copy of its own");
    await rm(copy, { recursive: true });
  }

  /** Installs what `weir init` has asked for, and then upgrades to the line's tools as a user would. */
  async install(): Promise<void> {
    await this.npm("install");
    const { wrangler, hono } = this.#line.tools;
    if (this.#line.name !== "locked") await this.npm("install", `wrangler@${wrangler}`, `hono@${hono}`);
    assert.equal((await this.npm("exec", "--", "wrangler", "--version")).trim(), wrangler);
  }

  /**
   * `weir dev` hides routes from wrangler in a way that could fail unseen on another version. Every request would then
   * have the route's host, and meet this rule.
   */
  async addRoute(): Promise<void> {
    const path = join(this.#directory, "wrangler.toml");
    const rule = '[[vars.RULES]]\nhost = "example.com"\naction = "deny"\n';
    await writeFile(path, `route = "example.com/*"\n${await readFile(path, "utf8")}\n${rule}`);
  }

  /** Runs `npm start` during `visit`, and then presses Ctrl-C. */
  async start(visit: (url: string) => Promise<void>): Promise<void> {
    const npm = spawn("npm", ["start"], {
      cwd: this.#directory,
      env: this.#env,
      stdio: ["ignore", "pipe", "inherit"],
      detached: true,
      timeout: START_TIMEOUT_MS,
    });
    const closed = once(npm, "close");
    try {
      for await (const text of createInterface(npm.stdout)) {
        this.#env.WEIR_URL = /^Weir is running on (\S+)/.exec(text)?.[1];
        if (this.#env.WEIR_URL) return await visit(this.#env.WEIR_URL);
      }
      throw new Error("npm start ended before it was ready");
    } finally {
      npm.stdout.resume();
      if (npm.pid && npm.exitCode === null && !npm.signalCode) process.kill(-npm.pid, "SIGINT");
      await closed;
    }
  }

  async moveConfigurationIntoCode(): Promise<void> {
    const main = join(this.#directory, "worker.ts");
    await writeFile(main, IN_CODE.replace('policy: "coded"', 'policy: "codde"'));
    await assert.rejects(this.weir("check"), /worker\.ts: RULES\[0\]\.policy: .*codde/);
    await writeFile(main, IN_CODE);
    assert.match(await this.weir("check"), /is valid, with 1 policy and 1 rule\..*^coded +2 per /ms);
  }

  async replayToPage(): Promise<void> {
    const log = combinedLine({ atMs: Date.now(), address: GUESSER }).repeat(5);
    await writeFile(join(this.#directory, "access.log"), log);
    assert.match(await this.weir("replay", "access.log", "--html", "report.html"), /2 allowed, 3 refused/);
    const page = await readFile(join(this.#directory, "report.html"), "utf8");
    assert.ok(page.includes(GUESSER), "the page does not name who was refused");
    assert.ok(page.includes("var uPlot="), "the page lacks its chart library");
  }

  weir(...args: string[]): Promise<string> {
    return run(this.#directory, "npx", ["weir", ...args], this.#env);
  }

  npm(...args: string[]): Promise<string> {
    return run(this.#directory, "npm", args, this.#env);
  }
}
