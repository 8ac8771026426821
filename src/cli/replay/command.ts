import type { Command } from "commander";
import { type CommonOptions, withCommonOptions } from "../options.ts";

export interface ReplayOptions extends CommonOptions {
  html?: string;
  host?: string;
}

export const LOGS_ARGUMENT = [
  "[LOG...]",
  'access logs, plain or gzipped, in any order. "-" or none reads standard input',
] as const;

/** With no file named, a person at a terminal would only see the command hang. */
export function logsOrInput(paths: string[], command: Command): string[] {
  if (paths.length === 0 && process.stdin.isTTY) command.error("error: name an access log, or pipe one in");
  return paths.length > 0 ? paths : ["-"];
}

export function addReplay(program: Command): void {
  withCommonOptions(program.command("replay"))
    .description("run access logs through the rules, and tell who would have been refused")
    .argument(...LOGS_ARGUMENT)
    .option("--html <FILE>", "also write the report as one page, with a timeline")
    .option("--host <NAME>", "the site's host name, for rules that name one and logs that do not")
    .action(async (paths: string[], options: ReplayOptions, command: Command) => {
      const { runReplay } = await import("./run.ts");
      await runReplay(logsOrInput(paths, command), options);
    });
}
