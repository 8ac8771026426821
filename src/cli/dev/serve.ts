import { parseArgs } from "node:util";
import { exitOnSignal } from "../exit.ts";
import { localPort } from "../loopback.ts";
import { type DevStack, type DevStackOptions, startDevStack } from "./stack.ts";

/** Runs a stack as the whole of a command, which then ends only on a signal or with an error that says why. */
export async function serve(
  options: Omit<DevStackOptions, "port" | "signal">,
  onReady: (stack: DevStack) => void,
): Promise<void> {
  const interrupted = new AbortController();
  const { values } = parseArgs({
    args: options.args ?? [],
    options: { port: { type: "string" } },
    strict: false,
  });
  const port = localPort(values.port);
  const run = async () => {
    const stack = await startDevStack({ ...options, port, signal: interrupted.signal });
    onReady(stack);
    return stack.stopped;
  };
  // Loading wrangler takes a second or more, and a signal that comes meanwhile must find its handler.
  exitOnSignal(() => {
    interrupted.abort();
    return ended;
  });
  const ended = run().catch((error: Error) => error);
  const error = await ended;
  if (error && !interrupted.signal.aborted) throw error;
}
