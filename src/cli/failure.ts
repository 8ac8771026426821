import { plainLines } from "./terminal.ts";

export const EXIT_CODES = { failed: 1, usage: 2, refused: 3 } as const;

/** The command line itself is at fault. The command ends with this message and exit code 2. */
export class UsageError extends Error {}

/** Prints why the command failed, with no stack trace. The message may quote a file or a server. */
export function report(error: unknown): void {
  console.error(plainLines(error instanceof Error ? error.message : String(error)));
}

/** Ends a command that a running wrangler would keep alive. */
export function exitWith(error: unknown): never {
  report(error);
  process.exit(EXIT_CODES.failed);
}
