import { parseArgs } from "node:util";
import type { CommonOptions } from "../options.ts";

/** Those of wrangler's flags that bear on the configuration. */
export function readFlags(args: string[]) {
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
    env: values.env?.toString(),
    envFiles: values["env-file"]?.map(String),
    flagVars: Object.fromEntries(pairs.map(([name, ...value]) => [name, value.join(":")])),
  };
}

/** Puts back the two flags that the command has taken out of its arguments, since wrangler needs them too. */
export function withCommonFlags(args: string[], { config, env }: CommonOptions): string[] {
  const flags = Object.entries({ config, env }).filter(([, value]) => value !== undefined);
  return [...args, ...flags.map(([flag, value]) => `--${flag}=${value}`)];
}
