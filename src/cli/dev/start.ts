import { once } from "node:events";
import { createServer } from "node:net";
import { dirname } from "node:path";
import { type Config, parseConfig } from "../../config/config.ts";
import { trustOf } from "../../config/jwt.ts";
import { doubtsAboutTokens } from "../../config/token-length.ts";
import { OWN_PATH } from "../../paths.ts";
import { exitOnSignal } from "../exit.ts";
import { exitWith } from "../failure.ts";
import { HOST, localPort } from "../loopback.ts";
import { mistakesInObjects } from "../project/objects.ts";
import { entryOf } from "../project/origins.ts";
import { type LocalVars, type Project, readProject, stopAtMistake } from "../project/project.ts";
import { varAsText } from "../project/wrangler-file.ts";
import type { WranglerOptions } from "../wrangler/commands.ts";
import { loadFromWrangler, requireWrangler } from "../wrangler/installed.ts";
import { adaptToThisMachine } from "./adapt.ts";
import { becomeWranglerDev } from "./wrangler-dev.ts";

/** What wrangler is told unless the user says otherwise. */
const DEFAULT_FLAGS = { "--ip": HOST, "--inspector-port": 0, "--log-level": "warn" };

export interface Running extends Pick<Project, "servesWeir" | "config"> {
  url: string;
  /** What stands behind Weir, and what differs from a deployment. */
  notes: string[];
}

/**
 * Runs the project on loopback for as long as this process lives, and resolves once it answers. `args` are wrangler's,
 * and `givenVars` take the place of the configured ones.
 */
export async function start(
  args: string[],
  options: WranglerOptions,
  givenVars: LocalVars,
): Promise<Running> {
  exitOnSignal();
  const port = localPort(options.port);
  const project = await readLocalProject(options);
  const { environment, code, servesWeir } = project;
  const vars = { ...project.vars, ...(servesWeir && givenVars) };
  const config = parseConfig(vars, code.options);
  // This throws if a rule reads tokens that nothing could verify, which the Worker would say only in its log.
  trustOf(config.rules, config.settings.jwt, vars.JWT_SECRET);
  await requireOwnPort(port, config);

  const local = servesWeir ? await adaptToThisMachine({ ...project, vars, config }) : undefined;
  const overrides = { ...givenVars, ...local?.overrides };
  const notes = [...(local?.notes ?? []), ...code.gaps, ...doubtsAboutTokens({ ...vars, ...overrides })];
  const isGiven = (flag: string) => args.some((arg) => arg.split("=")[0] === flag);
  const defaults = Object.entries({ ...DEFAULT_FLAGS, "--port": port }).filter(([flag]) => !isGiven(flag));
  const boundPort = await becomeWranglerDev(requireWrangler(dirname(environment.path)), [
    ...args,
    ...["--local", "--show-interactive-dev-session=false", ...defaults.map((pair) => pair.join("="))],
    ...Object.entries(overrides).flatMap(([name, value]) => ["--var", `${name}:${varAsText(value)}`]),
  ]);
  const url = `http://${HOST}:${boundPort}`;
  await requireHealth(url, code.isOwn).catch((error) => exitWith(`Weir did not start: ${error.message}`));
  return { url, servesWeir, config, notes };
}

/** Reads the project as `wrangler dev` would, where `.dev.vars` and `.env` win over the file's vars. */
export async function readLocalProject(options: WranglerOptions): Promise<Project> {
  const env = options.env ?? process.env.CLOUDFLARE_ENV;
  const project = await readProject(options, ({ path, vars, secrets }) => {
    const { unstable_getVarsForDev }: typeof import("wrangler") = loadFromWrangler(dirname(path), "wrangler");
    const bindings = unstable_getVarsForDev(path, options.envFile, vars as never, env, true, secrets);
    return Object.fromEntries(Object.entries(bindings).map(([name, { value }]) => [name, value]));
  });
  stopAtMistake(project.environment.path, mistakesInObjects(project));
  return project;
}

async function requireOwnPort(port: number, { origins }: Config): Promise<void> {
  const probe = createServer().listen(port, HOST);
  await once(probe, "listening").catch(({ code }) => {
    const cause = code === "EADDRINUSE" ? "is taken" : `cannot be used (${code})`;
    throw new Error(`Port ${port} ${cause}. Choose another with PORT, such as PORT=${port + 1}.`);
  });
  await once(probe.close(), "close");
  for (const origin of origins) {
    const host = origin.baseUrl && new URL(origin.baseUrl).host;
    if (host === `${HOST}:${port}` || host === `localhost:${port}`)
      throw new Error(
        `${entryOf(origin, origins)}: ${host} is Weir's own address. Give Weir another with PORT.`,
      );
  }
}

/** A Worker with code of its own may not route to Weir's health check, so any answer shows that it has started. */
async function requireHealth(url: string, hasOwnCode: boolean): Promise<void> {
  const health = await fetch(`${url}${OWN_PATH}/health`, { redirect: "manual" }).catch(({ cause }: Error) => {
    throw new Error(`it could not be reached on ${url}: ${cause}`);
  });
  if (!health.ok && !hasOwnCode) throw new Error(`it answered ${health.status}: ${await health.text()}`);
  await health.body?.cancel();
}
