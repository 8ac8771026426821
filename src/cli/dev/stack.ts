import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { type Config, parseConfig } from "../../config/config.ts";
import { trustOf } from "../../config/jwt.ts";
import { doubtsAboutTokens } from "../../config/token-length.ts";
import { DEV_TOKENS, HOST } from "../loopback.ts";
import type { LocalVars } from "../project/project.ts";
import { requireWrangler } from "../wrangler/find.ts";
import { adaptToThisMachine } from "./adapt.ts";
import { readLocalProject } from "./local-project.ts";
import { superviseWrangler } from "./supervisor.ts";

export interface DevStackOptions {
  /** By default, any free one. */
  port?: number;
  /** These take the place of the configured vars. */
  vars?: LocalVars;
  /** More arguments for `wrangler dev`. A `--port` among them gives way to `port`. */
  args?: string[];
  /** Keep the counts from one run to the next, as `wrangler dev` does. By default each run starts afresh. */
  keepState?: boolean;
  /** Keeps wrangler off standard output. */
  json?: boolean;
  /** Aborting it stops the stack, even while that is starting. */
  signal?: AbortSignal;
}

export interface DevStack {
  url: string;
  apiToken: string;
  adminToken: string;
  /** False for an app that only embeds a limiter or calls one, and so has no proxy, API or dashboard. */
  servesWeir: boolean;
  config: Config;
  /** What stands behind Weir, and what differs from a deployment. */
  notes: string[];
  /** Resolves once nothing is left running, with an error if that is because wrangler kept failing. */
  stopped: Promise<Error | undefined>;
  stop(): Promise<void>;
}

/** `wrangler dev` on loopback, before the configured origin or else the demo. Resolves once Weir answers. */
export async function startDevStack(options: DevStackOptions = {}): Promise<DevStack> {
  const { port = 0, args = [], keepState = false, json, signal } = options;
  const project = await readLocalProject(args);
  const { environment, code, servesWeir } = project;
  const vars = { ...project.vars, ...(servesWeir && options.vars) };
  const config = parseConfig(vars, code.options);
  // This throws if a rule reads tokens that nothing could verify, which the Worker would say only in its log.
  trustOf(config.rules, config.settings.jwt, vars.JWT_SECRET);
  await requireFreePort(port);
  requireNoLoop(config, port);

  const local = servesWeir ? await adaptToThisMachine({ ...project, vars, config }) : undefined;
  const overrides = { ...options.vars, ...local?.overrides };
  const notes = [...(local?.notes ?? []), ...code.gaps, ...doubtsAboutTokens({ ...vars, ...overrides })];

  const stateDirectory = keepState ? undefined : mkdtempSync(join(tmpdir(), "weir-dev-"));
  const defaults = { ip: HOST, "inspector-port": 0, "log-level": "warn", "persist-to": stateDirectory };
  const stopping = new AbortController();
  if (signal?.aborted) stopping.abort();
  signal?.addEventListener("abort", () => stopping.abort());
  const launch = {
    wranglerFolder: requireWrangler(dirname(environment.path)),
    args: devArgs(args, defaults),
    vars: overrides,
    json,
    hasOwnCode: code.isOwn,
  };
  const starting = superviseWrangler(launch, port, stopping.signal);
  const stopped = starting
    .then(({ ended }) => ended)
    .catch((error: Error) => error)
    .finally(() => {
      local?.demo?.stop();
      if (stateDirectory) rmSync(stateDirectory, { recursive: true, force: true, maxRetries: 5 });
    });
  const stop = async () => {
    stopping.abort();
    await stopped;
  };

  try {
    const url = `http://${HOST}:${(await starting).port}`;
    const { API_TOKEN: apiToken, ADMIN_TOKEN: adminToken } = DEV_TOKENS;
    return { url, apiToken, adminToken, servesWeir, config, notes, stopped, stop };
  } catch (error) {
    await stopped;
    throw error;
  }
}

function devArgs(args: string[], defaults: Record<string, unknown>): string[] {
  const isGiven = (flag: string) => args.some((arg) => arg.split("=")[0] === `--${flag}`);
  return [
    // The supervisor names the port, since a restart must keep the one that port 0 turned into.
    ...args.filter((arg, index) => arg.split("=")[0] !== "--port" && args[index - 1] !== "--port"),
    "--local",
    "--show-interactive-dev-session=false",
    ...Object.entries(defaults).flatMap(([flag, value]) =>
      value === undefined || isGiven(flag) ? [] : `--${flag}=${value}`,
    ),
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
