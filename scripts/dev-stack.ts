import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Config, parseConfig, readVar, type Vars } from "../src/config/config.ts";
import { trustOf } from "../src/config/jwt.ts";
import { startDemoOrigin } from "./demo-origin.ts";
import { type LocalVars, readProject } from "./project.ts";
import { superviseWrangler } from "./supervisor.ts";
import { HOST } from "./wrangler-run.ts";

/** These exist only on the command line of `wrangler dev`, so no deployment can get them. */
const TOKENS = { API_TOKEN: "dev-api-token", ADMIN_TOKEN: "dev-admin-token" };

export interface DevStackOptions {
  /** By default, any free one. */
  port?: number;
  /** These take the place of the configured vars. */
  vars?: LocalVars;
  /** More arguments for `wrangler dev`. A `--port` among them gives way to `port`. */
  args?: string[];
  /** Keep the counts from one run to the next, as `wrangler dev` does. By default each run starts afresh. */
  keepState?: boolean;
  /** Aborting it stops the stack, even while that is starting. */
  signal?: AbortSignal;
}

export interface DevStack {
  url: string;
  apiToken: string;
  adminToken: string;
  config: Config;
  /** What stands behind Weir, and what differs from a deployment. */
  notes: string[];
  /** Resolves once nothing is left running, with an error if that is because wrangler kept failing. */
  stopped: Promise<Error | undefined>;
  stop(): Promise<void>;
}

/** `wrangler dev` on loopback, before the configured origin or else the demo. Resolves once Weir answers. */
export async function startDevStack(options: DevStackOptions = {}): Promise<DevStack> {
  const { port = 0, args = [], keepState = false, signal } = options;
  const vars = { ...readProject("dev", args).vars, ...options.vars };
  const config = parseConfig(vars);
  // This throws if a rule reads tokens that nothing could verify, which the Worker would say only in its log.
  trustOf(config.rules, config.settings.jwt, vars.JWT_SECRET);
  await requireFreePort(port);
  requireNoLoop(config, port);

  const { baseUrl, binding } = config.origin ?? {};
  const demo = baseUrl || binding ? undefined : await startDemoOrigin();
  const notes = [`Origin: ${demo ? "a demo site" : (baseUrl ?? "the service binding ORIGIN")}.`];
  const overrides: Vars = { ...options.vars, ...TOKENS, ...(demo && { ORIGIN: demo.url }) };
  if (demo && config.origin) notes.push('ORIGIN = "zone" exists only on Cloudflare, so the demo stands in.');
  if (config.settings.jurisdiction) {
    overrides.SETTINGS = { ...(readVar(vars, "SETTINGS") as object), jurisdiction: undefined };
    notes.push("SETTINGS.jurisdiction exists only on Cloudflare, so it is left out here.");
  }

  const stateDirectory = keepState ? undefined : mkdtempSync(join(tmpdir(), "weir-dev-"));
  const defaults = { ip: HOST, "inspector-port": 0, "log-level": "warn", "persist-to": stateDirectory };
  const stopping = new AbortController();
  if (signal?.aborted) stopping.abort();
  signal?.addEventListener("abort", () => stopping.abort());
  const starting = superviseWrangler(devArgs(args, defaults, overrides), port, stopping.signal);
  const stopped = starting
    .then(({ ended }) => ended)
    .catch((error: Error) => error)
    .finally(() => {
      demo?.stop();
      if (stateDirectory) rmSync(stateDirectory, { recursive: true, force: true, maxRetries: 5 });
    });
  const stop = async () => {
    stopping.abort();
    await stopped;
  };

  try {
    const url = `http://${HOST}:${(await starting).port}`;
    return { url, apiToken: TOKENS.API_TOKEN, adminToken: TOKENS.ADMIN_TOKEN, config, notes, stopped, stop };
  } catch (error) {
    await stopped;
    throw error;
  }
}

function devArgs(args: string[], defaults: Record<string, unknown>, vars: Vars): string[] {
  const isGiven = (flag: string) => args.some((arg) => arg.split("=")[0] === `--${flag}`);
  const asText = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));
  return [
    // The supervisor names the port, since a restart must keep the one that port 0 turned into.
    ...args.filter((arg, index) => arg.split("=")[0] !== "--port" && args[index - 1] !== "--port"),
    "--local",
    "--show-interactive-dev-session=false",
    ...Object.entries(defaults).flatMap(([flag, value]) =>
      value === undefined || isGiven(flag) ? [] : `--${flag}=${value}`,
    ),
    ...Object.entries(vars).flatMap(([name, value]) => ["--var", `${name}:${asText(value)}`]),
  ];
}

async function requireFreePort(port: number): Promise<void> {
  const probe = createServer().listen(port, HOST);
  await once(probe, "listening").catch(({ code }) => {
    const cause = code === "EADDRINUSE" ? "is taken" : `cannot be used (${code})`;
    throw new Error(`Port ${port} ${cause}. Choose another with PORT, such as PORT=${port + 1}.`);
  });
  await once(probe.close(), "close");
}

function requireNoLoop({ origin }: Config, port: number): void {
  const host = origin?.baseUrl && new URL(origin.baseUrl).host;
  if (host === `${HOST}:${port}` || host === `localhost:${port}`) {
    throw new Error(`ORIGIN: ${host} is Weir's own address. Give Weir another with PORT.`);
  }
}
