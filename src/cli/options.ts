import type { Command } from "commander";

export interface CommonOptions {
  config?: string;
  env?: string;
  json?: boolean;
}

/** Adds the flags of every command that reads a project. The first two mean what they mean to wrangler. */
export function withCommonOptions(command: Command): Command {
  return command
    .option("-c, --config <FILE>", "the wrangler file (default: the nearest one, from this folder up)")
    .option("-e, --env <NAME>", "an environment in that file")
    .option("--json", "print JSON instead of text");
}
