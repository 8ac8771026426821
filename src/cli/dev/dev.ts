import type { CommonOptions } from "../options.ts";
import { withCommonFlags } from "../wrangler/flags.ts";
import { serve } from "./serve.ts";
import { welcome } from "./welcome.ts";

const PASSED_ON = ["ORIGIN", "JWT_SECRET", "READ_TOKEN", "ALERT_URL"];

/** Runs the project on this machine until it is interrupted. */
export function dev(wranglerArgs: string[], options: CommonOptions): Promise<void> {
  const { json } = options;
  const vars = Object.fromEntries(
    PASSED_ON.filter((name) => process.env[name]).map((name) => [name, process.env[name]]),
  );
  return serve({ vars, args: withCommonFlags(wranglerArgs, options), keepState: true, json }, (stack) =>
    // The JSON is one line, so that a script can wait for it while the command goes on running.
    console.log(json ? JSON.stringify({ url: stack.url, notes: stack.notes }) : welcome(stack)),
  );
}
