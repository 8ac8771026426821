import { Console } from "node:console";
import type { WranglerOptions } from "../wrangler/commands.ts";
import { start } from "./start.ts";
import { welcome } from "./welcome.ts";

const PASSED_ON = ["ORIGIN", "JWT_SECRET", "READ_TOKEN", "ALERT_URL"];

/** Runs the project on this machine until it is interrupted. */
export async function dev(args: string[], options: WranglerOptions): Promise<void> {
  // Standard output is kept for the JSON, so all that wrangler prints goes to standard error.
  if (options.json) globalThis.console = new Console(process.stderr);
  const vars = Object.entries(process.env).filter(([name, value]) => PASSED_ON.includes(name) && value);
  const running = await start(args, options, Object.fromEntries(vars));
  // The JSON is one line, so that a script can wait for it while the command goes on running.
  const text = options.json ? JSON.stringify({ url: running.url, notes: running.notes }) : welcome(running);
  process.stdout.write(`${text}\n`);
}
