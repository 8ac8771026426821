import { dirname } from "node:path";
import type { Environment } from "../project/environment.ts";
import { type Project, readProject } from "../project/project.ts";
import { requireWrangler } from "../wrangler/find.ts";
import { readFlags } from "../wrangler/flags.ts";
import { loadWrangler } from "../wrangler/library.ts";

/** Reads the project as `wrangler dev ...args` would, where `.dev.vars` and `.env` win over the file's vars. */
export function readLocalProject(args: string[]): Promise<Project> {
  const flags = readFlags(args);
  const env = flags.env ?? process.env.CLOUDFLARE_ENV;
  const localVars = ({ path, vars, secrets }: Environment) => {
    const { unstable_getVarsForDev } = loadWrangler(requireWrangler(dirname(path)));
    const bindings = unstable_getVarsForDev(path, flags.envFiles, vars as never, env, true, secrets);
    return Object.fromEntries(Object.entries(bindings).map(([name, { value }]) => [name, value]));
  };
  return readProject({ ...flags, localVars });
}
