import { Command, CommanderError } from "commander";
import { EXIT_CODES, report, UsageError } from "./failure.ts";
import { addInit } from "./init/command.ts";
import { ownManifest } from "./own-package.ts";
import { addLogCommands } from "./replay/commands.ts";
import { addDevAndDeploy } from "./wrangler/commands.ts";

const WHERE_OPERATIONS_GO = `
Operations go to WEIR_URL with WEIR_TOKEN, or else to "weir dev" on this machine.
Exit codes: 1 for a failure, 2 for a usage error, 3 for a refused check.`;

/** Runs `weir ...args`. A failure becomes a message and the process's exit code. */
export async function run(args: string[]): Promise<void> {
  try {
    await (await createProgram(args[0])).parseAsync(args, { from: "user" });
  } catch (error) {
    // Commander has already printed its message, or the help that was asked for.
    if (error instanceof CommanderError) process.exitCode = error.exitCode && EXIT_CODES.usage;
    else {
      report(error);
      process.exitCode = error instanceof UsageError ? EXIT_CODES.usage : EXIT_CODES.failed;
    }
  }
}

/**
 * Makes the program that is about to run the command `name`. Each command loads its code only when it runs, so that
 * none waits for another's libraries.
 */
async function createProgram(name?: string): Promise<Command> {
  // A command inherits these settings only if it is made after them, with `program.command`.
  const program = new Command("weir")
    .description("An exact rate limiter for your own Cloudflare account.")
    .version(ownManifest().version)
    .enablePositionalOptions()
    .configureHelp({ subcommandTerm: (command) => `${command.name()} ${argumentsOf(command)}`.trim() })
    .showHelpAfterError("Add --help to see how it is used.")
    .addHelpText("after", WHERE_OPERATIONS_GO)
    .exitOverride();

  program.commandsGroup("A project:");
  addInit(program);
  addDevAndDeploy(program);
  program.commandsGroup("Access logs:");
  addLogCommands(program);
  if (program.commands.some((command) => command.name() === name)) return program;

  // Even the arguments of these commands are made from the schemas, which takes time that the others can save.
  const { addCheck } = await import("./check/command.ts");
  const { addOperations } = await import("./remote/commands.ts");
  addCheck(program.commandsGroup("A project:"));
  addOperations(program.commandsGroup("Operations on a running Weir:"));
  return program.commandsGroup("Help:").helpCommand("help [COMMAND]", "show how a command is used");
}

const argumentsOf = (command: Command) => command.usage().replace(/\[options\] ?/g, "");
