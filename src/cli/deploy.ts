import { spawn } from "node:child_process";
import { once } from "node:events";
import { dirname, join } from "node:path";
import { exitOnSignal } from "./exit.ts";
import { readDeployable } from "./project/deployable.ts";
import { warningsAbout } from "./project/warnings.ts";
import { jsonText, plainText } from "./terminal.ts";
import type { WranglerOptions } from "./wrangler/commands.ts";
import { NO_CALLS_HOME, requireWrangler } from "./wrangler/installed.ts";

/** Runs `wrangler deploy ...args`, unless Weir could not run on the configuration. It ends as wrangler does. */
export async function deploy(args: string[], options: WranglerOptions): Promise<void> {
  const project = await readDeployable(options);
  const program = join(requireWrangler(dirname(project.environment.path)), "bin/wrangler.js");
  const warnings = warningsAbout(project);
  if (!options.json) for (const warning of warnings) console.log(`Warning: ${plainText(warning)}`);

  const wrangler = spawn(process.execPath, [program, "deploy", ...args], {
    env: { ...process.env, ...NO_CALLS_HOME },
    // Standard output is kept for the JSON, so all that wrangler prints goes to standard error.
    stdio: ["inherit", options.json ? process.stderr : "inherit", "inherit"],
  });
  exitOnSignal();
  process.once("exit", () => wrangler.kill());
  const [exitCode] = await once(wrangler, "exit");
  process.exitCode = exitCode ?? 1;
  if (options.json) console.log(jsonText({ succeeded: exitCode === 0, warnings }));
}
