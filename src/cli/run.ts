import { CommanderError } from "commander";
import { EXIT_CODES, report, UsageError } from "./failure.ts";
import { createProgram } from "./program.ts";

/** Runs `weir ...args`. A failure becomes a message and the process's exit code. */
export async function run(args: string[]): Promise<void> {
  try {
    const program = await createProgram(args[0]);
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    if (error instanceof CommanderError) {
      // Commander has already printed its message, or the help that was asked for.
      process.exitCode = error.exitCode === 0 ? 0 : EXIT_CODES.usage;
    } else {
      report(error);
      process.exitCode = error instanceof UsageError ? EXIT_CODES.usage : EXIT_CODES.failed;
    }
  }
}
