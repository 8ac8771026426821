import { setFlagsFromString } from "node:v8";
import type { Command } from "commander";
import { type CommonOptions, withCommonOptions } from "../options.ts";

export type LogOptions = CommonOptions & { logFormat?: string };
export type ReplayOptions = LogOptions & { html?: string; host?: string };

/**
 * A replay makes garbage very fast. V8 would take routes for long-lived and make them old, where they are dear to
 * collect, and it would be slow to enlarge its young generation. It would also wait for threads of its own,
 * whose core the log's reader is using.
 */
const HEAP_FLAGS = "--no-allocation-site-pretenuring --semi-space-growth-factor=16 --no-parallel-scavenge";

const LOG_FORMAT_HELP =
  "the text of nginx's log_format or Apache's LogFormat, or haproxy, alb, cloudfront, envoy or w3c";

/** Adds `weir replay` and `weir suggest`. */
export function addLogCommands(program: Command): void {
  const add = (
    name: string,
    load: () => Promise<(paths: string[], options: ReplayOptions) => Promise<void>>,
  ) =>
    withCommonOptions(program.command(name))
      .argument("[LOG...]", 'access logs, plain or .gz, in any order. "-" or none reads standard input')
      .option("--log-format <FORMAT>", LOG_FORMAT_HELP)
      .action(async (paths: string[], options: ReplayOptions, command: Command) => {
        // With no file named, a person at a terminal would only see the command hang.
        if (paths.length === 0 && process.stdin.isTTY)
          command.error("error: name an access log, or pipe one in");
        const run = await load();
        setFlagsFromString(HEAP_FLAGS);
        await run(paths.length > 0 ? paths : ["-"], options);
      });

  add("replay", async () => (await import("./run.ts")).runReplay)
    .description("run access logs through the rules, and tell who would have been refused")
    .option("--html <FILE>", "also write the report as one page, with a timeline")
    .option("--host <NAME>", "the site's host name, for rules that name one and logs that do not");
  add("suggest", async () => (await import("../suggest/run.ts")).runSuggest).description(
    "propose policies and rules from access logs, ready to paste",
  );
}
