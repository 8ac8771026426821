import { once } from "node:events";
import { dirname, join } from "node:path";
import { exitOnSignal } from "./exit.ts";
import type { CommonOptions } from "./options.ts";
import { readDeployable } from "./project/deployable.ts";
import { warningsAbout } from "./project/warnings.ts";
import { jsonText, plainText } from "./terminal.ts";
import { requireWrangler } from "./wrangler/find.ts";
import { readFlags, withCommonFlags } from "./wrangler/flags.ts";
import { spawnWrangler } from "./wrangler/spawn.ts";

/** Runs `wrangler deploy`, unless Weir could not run on the configuration. It ends as wrangler does. */
export async function deploy(wranglerArgs: string[], options: CommonOptions): Promise<void> {
  const args = withCommonFlags(wranglerArgs, options);
  const project = await readDeployable(readFlags(args));
  const program = join(requireWrangler(dirname(project.environment.path)), "bin/wrangler.js");
  const warnings = warningsAbout(project);
  if (!options.json) for (const warning of warnings) console.log(`Warning: ${plainText(warning)}`);

  const wrangler = spawnWrangler([program, "deploy", ...args], { json: options.json });
  const exited = once(wrangler, "exit");
  exitOnSignal(() => {
    wrangler.kill();
    return exited;
  });
  const [exitCode] = await exited;
  process.exitCode = wrangler.killed ? 1 : (exitCode ?? 1);
  if (options.json) console.log(jsonText({ succeeded: process.exitCode === 0, warnings }));
}
