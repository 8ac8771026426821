import type { Command } from "commander";
import { type CommonOptions, withCommonOptions } from "../options.ts";
import { LOGS_ARGUMENT, logsOrInput } from "../replay/command.ts";

export function addSuggest(program: Command): void {
  withCommonOptions(program.command("suggest"))
    .description("propose policies and rules from access logs, ready to paste")
    .argument(...LOGS_ARGUMENT)
    .action(async (paths: string[], options: CommonOptions, command: Command) => {
      const { runSuggest } = await import("./run.ts");
      await runSuggest(logsOrInput(paths, command), options);
    });
}
