import { existsSync } from "node:fs";
import type { Command } from "commander";
import { show } from "../../invalid.ts";
import { UsageError } from "../failure.ts";
import { type CommonOptions, withCommonOptions } from "../options.ts";
import { performOperation, withFields } from "../remote/commands.ts";

const TWO_USES = `With no argument or a FILE, it validates the configuration, and warns of what is probably not meant.

With a POLICY and a KEY, it asks a running Weir for a decision, and exits 3 on a refusal.`;

/** `check` is both a command and an operation. The operation needs two arguments, which tells them apart. */
export function addCheck(program: Command): void {
  const command = withCommonOptions(program.command("check"));
  withFields(command, "check")
    .usage("[options] [FILE | POLICY KEY]")
    .summary("validate the configuration, or ask for a decision")
    .description(TWO_USES)
    .action(async () => {
      const { config, env, json, ...fields } = command.opts<CommonOptions>();
      const [file, key] = command.args;
      if (key !== undefined || Object.keys(fields).length > 0) {
        if (env !== undefined)
          throw new UsageError("--env: WEIR_URL says where a check goes, and no file does");
        return performOperation(command, "check");
      }
      if (file !== undefined && config !== undefined)
        throw new UsageError("Name the file once, either as an argument or with --config.");
      if (file !== undefined && /^[\w-]+$/.test(file) && !existsSync(file))
        throw new UsageError(
          `There is no file ${show(file)}. If that is a policy, add a key: weir check ${file} KEY`,
        );
      const { checkConfig } = await import("./check.ts");
      await checkConfig({ config: file ?? config, env, json });
    });
}
