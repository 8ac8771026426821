import { constants } from "node:os";

const PARENT_POLL_MS = 250;

/** On Ctrl-C and its kin, waits for `stop` and then exits. */
export function exitOnSignal(stop: () => Promise<unknown>): void {
  let isStopping = false;
  const exit = (signal: NodeJS.Signals) => {
    isStopping = true;
    stop().finally(() => process.exit(128 + constants.signals[signal]));
  };
  // Not `once`: Ctrl-C may arrive twice, from the terminal and from npm.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, exit);
  // npm hands a signal to the shell that runs this command, and some shells die without passing it on.
  const parentPid = process.ppid;
  setInterval(() => {
    if (isStopping || process.ppid === parentPid) return;
    console.error("Stopping, because the process that started this command has ended.");
    exit("SIGHUP");
  }, PARENT_POLL_MS).unref();
}

/** How a process ended, in words that follow its name. */
export function describeExit(code: number | null, signal: NodeJS.Signals | null): string {
  return signal ? `was killed by ${signal}` : `exited with code ${code}`;
}
