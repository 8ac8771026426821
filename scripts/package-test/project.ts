import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { build } from "esbuild";
import { ROOT } from "../../harness/bundle.ts";
import { examplesIn } from "./examples.ts";
import type { Line } from "./lines.ts";
import { writePageFiles } from "./page-files.ts";
import { run } from "./run.ts";
import { shellIn } from "./shell.ts";

const DEV_TIMEOUT_MS = 120_000;
/** After requests have hung, the pool reports the failure but never exits. */
const VITEST_TIMEOUT_MS = 90_000;
/** Before 2024-10-14, a promise that another request resolves goes on in that other request. */
const OLD_COMPATIBILITY_DATE = "2024-07-01";

/** The ways in which users get their types. Libraries are checked too, as that is where the declarations are. */
const TYPE_SETUPS = [
  ["--module", "preserve", "--types", "@cloudflare/workers-types", "env.d.ts", "worker.ts"],
  ["--module", "preserve", "--types", "@cloudflare/workers-types", "types/released.ts", "types/current.ts"],
  ["--module", "preserve", "worker-configuration.d.ts", "worker.ts"],
  ["--module", "nodenext", "--types", "node", "--allowJs", "--checkJs", "visitor.js"],
];

/** A user's new Worker project, which runs on its line's Node.js and its own tools. */
export class Project {
  readonly #directory: string;
  readonly #line: Line;
  readonly #env: NodeJS.ProcessEnv;

  constructor(directory: string, line: Line) {
    this.#directory = directory;
    this.#line = line;
    this.#env = shellIn(directory, line);
  }

  async install(source: string, moreTools: Line["tools"] = {}): Promise<void> {
    await cp(join(ROOT, "test/package"), this.#directory, { recursive: true });
    const manifest = { private: true, type: "module", dependencies: { ...this.#line.tools, ...moreTools } };
    await writeFile(join(this.#directory, "package.json"), JSON.stringify(manifest));
    await this.#run("npm", "install", "--prefer-offline", "--no-audit", "--no-fund", source);
  }

  async checkTypes(): Promise<void> {
    await this.#run("wrangler", "types");
    for (const setup of TYPE_SETUPS)
      await this.#run("tsc", "--noEmit", "--strict", "--lib", "esnext", ...setup);
  }

  /** Type-checks the example in every doc comment, as users find it in the installed declarations. */
  async checkExamples(): Promise<void> {
    const examples = await examplesIn(join(this.#directory, "node_modules/edge-weir/dist"));
    const inSource = await examplesIn(join(ROOT, "src"));
    assert.deepEqual(examples, inSource, "the declarations lack examples that the source has");
    for (const [name, code] of examples) await writeFile(join(this.#directory, "examples", name), code);
    await this.#run("tsc", "--project", "examples");
  }

  async checkEmbeddedBundle(): Promise<void> {
    const contents = 'export { createLimiter, KeyObject } from "edge-weir"; export * from "edge-weir/hono";';
    const { metafile } = await build({
      stdin: { contents, resolveDir: this.#directory },
      bundle: true,
      format: "esm",
      external: ["cloudflare:*"],
      metafile: true,
      write: false,
    });
    const modules = Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs));
    assert.ok(modules.some((path) => path.endsWith("key-object.js")));
    const unneeded = modules.filter((path) => /dist\/(api|dashboard|monitor|proxy)\/|re2js/.test(path));
    assert.deepEqual(unneeded, [], "an embedded limiter bundles parts of the Worker");
  }

  limitTraffic(): Promise<void> {
    return this.#visit("visitor.js");
  }

  limitBurstUnderOldDate(): Promise<void> {
    const config = ["--config", "embedded/wrangler.toml"];
    return this.#visit("embedded/crowd.js", ...config, "--compatibility-date", OLD_COMPATIBILITY_DATE);
  }

  /** The pool sets compatibility flags of its own, so an app can fail in its tests and nowhere else. */
  async limitBurstInVitest(): Promise<void> {
    await run(this.#directory, "vitest", ["run", "--root", "embedded"], this.#env, VITEST_TIMEOUT_MS);
  }

  /** Runs the tests in docs/testing.md: in plain Node.js, and in the pool on the line that has it. */
  async followTestingPage(): Promise<void> {
    await writePageFiles(join(ROOT, "docs/testing.md"), join(this.#directory, "testing"));
    await this.#run("node", "--test", "testing/app.test.js");
    if (this.#line.testTools)
      await run(this.#directory, "vitest", ["run", "--root", "testing"], this.#env, VITEST_TIMEOUT_MS);
  }

  /** Starts `wrangler dev`, and runs the script with its URL. */
  async #visit(script: string, ...devArgs: string[]): Promise<void> {
    const args = ["dev", "--ip", "127.0.0.1", "--port", "0", "--inspector-port", "0", ...devArgs];
    const dev = spawn("wrangler", args, {
      cwd: this.#directory,
      env: this.#env,
      stdio: ["ignore", "pipe", "inherit"],
      timeout: DEV_TIMEOUT_MS,
    });
    const closed = once(dev, "exit");
    try {
      for await (const line of createInterface(dev.stdout)) {
        const url = /Ready on (\S+)/.exec(line)?.[1];
        if (url) return void (await this.#run("node", script, url));
      }
      throw new Error("wrangler dev ended before it was ready");
    } finally {
      dev.kill();
      await closed;
    }
  }

  #run(command: string, ...args: string[]): Promise<string> {
    return run(this.#directory, command, args, this.#env);
  }
}
