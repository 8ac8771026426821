import { constants } from "node:os";

const PARENT_POLL_MS = 250;

/** Exits on Ctrl-C and its kin. Unlike a death by the signal, that runs the "exit" listeners, which end the children. */
export function exitOnSignal(): void {
  const exit = (signal: NodeJS.Signals) => process.exit(128 + constants.signals[signal]);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, exit);
  // npm hands a signal to the shell that runs this command, and some shells die without passing it on.
  const parentPid = process.ppid;
  setInterval(() => {
    if (process.ppid === parentPid) return;
    console.error("Stopping, because the process that started this command has ended.");
    exit("SIGHUP");
  }, PARENT_POLL_MS).unref();
}
