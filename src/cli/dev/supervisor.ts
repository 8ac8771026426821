import { resolve } from "node:path";
import { type Launch, runWranglerDev } from "./wrangler-run.ts";

/** A restart has failed unless Weir then stays up for this long. */
const STEADY_MS = 5000;
const MAX_FAILED_RESTARTS = 3;

export interface Supervised {
  port: number;
  /** Resolves once nothing is left running, with an error unless the signal was the reason. */
  ended: Promise<Error | undefined>;
}

/** Keeps `wrangler dev` running on one port until `signal` aborts. Resolves once Weir first answers. */
export async function superviseWrangler(
  launch: Launch,
  wantedPort: number,
  signal: AbortSignal,
): Promise<Supervised> {
  const logPath = resolve(process.env.WRANGLER_LOG_PATH || ".wrangler/logs");
  const runOn = (port: number) =>
    runWranglerDev({ ...launch, args: [...launch.args, `--port=${port}`] }, logPath, signal);
  const failure = (text: string) => new Error(`${text}.\nWrangler keeps its logs in ${logPath}`);

  signal.throwIfAborted();
  const first = runOn(wantedPort);
  const port = await first.ready;
  if (port === undefined) throw failure(`Weir did not start: ${await first.ended}`);

  const restartWhenEnded = async () => {
    let cause = await first.ended;
    let failedRestarts = 0;
    while (!signal.aborted) {
      if (failedRestarts === MAX_FAILED_RESTARTS) {
        return failure(`Giving up after ${failedRestarts} failed restarts in a row: ${cause}`);
      }
      console.error(`${cause}. Starting it again.`);
      const run = runOn(port);
      const readyAtMs = (await run.ready) ? performance.now() : Number.POSITIVE_INFINITY;
      cause = await run.ended;
      failedRestarts = performance.now() - readyAtMs < STEADY_MS ? failedRestarts + 1 : 0;
    }
  };
  return { port, ended: restartWhenEnded() };
}
