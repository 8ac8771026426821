import { relative } from "node:path";
import { parseArgs } from "node:util";
import type { Unstable_Config } from "wrangler";
import schema from "wrangler/config-schema.json" with { type: "json" };
import { type Config, parseConfig, VAR_NAMES, type Vars } from "../src/config/config.ts";
import { wranglerLibrary } from "./wrangler-library.ts";

const { experimental_readRawConfig, unstable_getVarsForDev, unstable_readConfig } = wranglerLibrary;

/** Locally a secret comes with the vars, from `.dev.vars` or the environment. */
export type LocalVars = Vars & { JWT_SECRET?: string };

/** What wrangler would give the Worker, and what Weir makes of it. */
export interface Project {
  vars: LocalVars;
  config: Config;
}

const SECRET_NAME = /^((API|ADMIN)[-_]?TOKEN|JWT[-_]?SECRET)$/i;

/** Reads the configuration as `wrangler COMMAND ...args` would, and throws if Weir could not run on it. */
export function readProject(command: "dev" | "deploy", args: string[]): Project {
  const flags = readFlags(args);
  const wrangler = readWranglerConfig(flags);
  try {
    requireKnownFields(wrangler, flags.env);
    requireKnownVars({ ...wrangler.vars, ...flags.vars });
    if (!wrangler.durable_objects.bindings.some(({ name }) => name === "KEYS")) {
      throw new Error("durable_objects: expected a binding named KEYS. Each environment needs its own");
    }
    const vars = {
      ...(command === "dev" ? withDevVars(wrangler, flags) : wrangler.vars),
      ...(wrangler.services?.some(({ binding }) => binding === "ORIGIN") && { ORIGIN: { fetch } }),
      ...flags.vars,
    };
    const config = parseConfig(vars);
    if (config.doubts.length > 0) throw new Error(config.doubts.join("\n"));
    return { vars, config };
  } catch (error) {
    throw new Error(`${relative(".", wrangler.configPath ?? "wrangler.toml")}: ${(error as Error).message}`);
  }
}

/** Those of wrangler's flags that bear on the configuration. */
function readFlags(args: string[]) {
  const options = {
    config: { type: "string", short: "c" },
    env: { type: "string", short: "e" },
    "env-file": { type: "string", multiple: true },
    var: { type: "string", multiple: true },
  } as const;
  const { values } = parseArgs({ args, options, strict: false });
  if (values.cwd) throw new Error("--cwd: name the file with --config instead");
  const pairs = (values.var ?? []).map((pair) => String(pair).split(":"));
  return {
    config: values.config?.toString(),
    env: values.env?.toString() ?? process.env.CLOUDFLARE_ENV,
    envFiles: values["env-file"]?.map(String),
    vars: Object.fromEntries(pairs.map(([name, ...value]) => [name, value.join(":")])),
  };
}
type Flags = ReturnType<typeof readFlags>;

function readWranglerConfig({ config, env }: Flags): Unstable_Config {
  try {
    return unstable_readConfig({ config, env }, { hideWarnings: true });
  } catch (error) {
    const { message, location } = error as Error & { location?: { file: string; line: number } };
    if (!location) throw new Error(message);
    const hint = message.includes("invalid value") ? '. Text needs quotes, as in period = "15m"' : "";
    throw new Error(`${relative(".", location.file)}, line ${location.line}: ${message}${hint}`);
  }
}

/** Wrangler only warns of `[[RULES]]` or `[[var.RULES]]`, and would deploy without them. */
function requireKnownFields({ configPath }: Unstable_Config, env = ""): void {
  const { rawConfig } = experimental_readRawConfig({ config: configPath });
  const unknown = Object.keys({ ...rawConfig, ...rawConfig.env?.[env] }).find(
    (field) => !(field in schema.definitions.RawConfig.properties),
  );
  if (unknown) throw new Error(`${unknown}: unknown field; Weir's ${VAR_NAMES.join(", ")} go under "vars"`);
}

function requireKnownVars(vars: object): void {
  for (const name of Object.keys(vars)) {
    if (SECRET_NAME.test(name)) {
      const what = /token/i.test(name) ? "a token" : "a signing key";
      throw new Error(`vars.${name}: ${what} is a secret; remove it, and use "npx wrangler secret put"`);
    }
    if (!VAR_NAMES.some((known) => known === name)) {
      throw new Error(`vars.${name}: unknown var; the vars are ${VAR_NAMES.join(", ")}`);
    }
  }
}

/** Locally, `.dev.vars` and `.env` win over the file's vars. */
function withDevVars({ userConfigPath, vars, secrets }: Unstable_Config, { envFiles, env }: Flags): Vars {
  const bindings = unstable_getVarsForDev(userConfigPath, envFiles, vars, env, true, secrets);
  return Object.fromEntries(Object.entries(bindings).map(([name, { value }]) => [name, value]));
}
