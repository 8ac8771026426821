import { type Command, Option } from "commander";
import { METHODS, type Method, OPERATIONS } from "../../operations/table.ts";
import type { CommonOptions } from "../options.ts";
import { type Field, fieldsOf, hyphenated } from "./fields.ts";

/** Adds a command for every operation that the program does not have yet. */
export function addOperations(program: Command): void {
  const taken = program.commands.map((command) => command.name());
  for (const method of METHODS.filter((method) => !taken.includes(hyphenated(method)))) {
    const command = program.command(hyphenated(method));
    withFields(command, method)
      .description(OPERATIONS[method].summary.replace(/^./, (initial) => initial.toLowerCase()))
      .option("--json", "print the answer as JSON")
      // Every command takes this flag, so a script may pass it to all, but an operation reads no file.
      .addOption(new Option("-c, --config <FILE>").hideHelp())
      .action(() => performOperation(command, method));
    if (method === "listUsage")
      command.addOption(new Option("--csv", "print the list as CSV").conflicts("json"));
  }
}

/**
 * Gives a command the fields of an operation's request. Commander is told that all are optional, because an argument
 * may also be given as a flag of its name.
 */
export function withFields(command: Command, method: Method): Command {
  const fields = fieldsOf(method);
  for (const field of fields) {
    if (field.isArgument) command.argument(`[${usageOf(field)}]`, field.help);
    command.addOption(optionFor(field).hideHelp(field.isArgument));
    // This has a flag of its own, since a switch that could take a value would swallow the argument after it.
    if (field.name === "verifiedBot")
      command.option(
        "--bot-category <CATEGORY>",
        'as --verified-bot, for a bot of a category such as "Search Engine Crawler"',
        (category) => void command.setOptionValue(field.name, [category]),
      );
  }
  // `readRequest` refuses an argument too many, and can then tell that "ban ADDRESS 1h" lacks its flag.
  return command
    .allowExcessArguments()
    .usage(["[options]", ...fields.filter(({ isRequired }) => isRequired).map(usageOf)].join(" "));
}

function usageOf({ isArgument, flag, placeholder, kind }: Field): string {
  if (!isArgument) return `${flag} ${placeholder}`;
  return kind === "list" ? `${placeholder}...` : placeholder;
}

function optionFor({ flag, placeholder, kind, help }: Field): Option {
  if (kind === "switch") return new Option(flag, help);
  // Every value is kept, since commander would let a repeated flag silently replace the one before.
  return new Option(`${flag} <${placeholder}>`, help).argParser((value, earlier: string[] = []) => [
    ...earlier,
    value,
  ]);
}

export async function performOperation(command: Command, method: Method): Promise<void> {
  const { readRequest } = await import("./request.ts");
  const { perform } = await import("./perform.ts");
  await perform(method, readRequest(command, method), command.opts<CommonOptions>());
}
