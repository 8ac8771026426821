import { parseArgs } from "node:util";
import { parse } from "../src/config/parse.ts";
import { numberOrText, wholeNumber } from "../src/config/values.ts";
import type { DevStack, DevStackOptions } from "./dev-stack.ts";
import { exitOnSignal, exitWith } from "./exit.ts";

const DEFAULT_PORT = 8787;

/** Runs a stack as the whole of a script, which then ends only on a signal or with a message that says why. */
export async function serve(
  options: Omit<DevStackOptions, "port" | "signal">,
  onReady: (stack: DevStack) => void,
): Promise<void> {
  const interrupted = new AbortController();
  const run = async () => {
    const flags = parseArgs({
      args: options.args ?? [],
      options: { port: { type: "string" } },
      strict: false,
    });
    const wanted = flags.values.port ?? (process.env.PORT || DEFAULT_PORT);
    const port = parse(numberOrText(wholeNumber(0, 65_535)), wanted, "PORT");
    // Loading wrangler takes a second or more, and a signal must be heard meanwhile.
    const { startDevStack } = await import("./dev-stack.ts");
    const stack = await startDevStack({ ...options, port, signal: interrupted.signal });
    onReady(stack);
    return stack.stopped;
  };
  const ended = run().catch((error: Error) => error);
  exitOnSignal(() => {
    interrupted.abort();
    return ended;
  });
  const error = await ended;
  if (error && !interrupted.signal.aborted) exitWith(error);
}
