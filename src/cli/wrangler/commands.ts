import { type Command, Option } from "commander";
import { withCommonOptions } from "../options.ts";
import type { ProjectOptions } from "../project/project.ts";

/** Those of wrangler's flags that Weir must know of. */
export interface WranglerOptions extends ProjectOptions {
  envFile?: string[];
  port?: string;
}

const DEV_ENVIRONMENT = `
Environment:
  PORT    the port on 127.0.0.1 (default: 8787)
  ORIGIN  a server of your own to stand before, such as http://127.0.0.1:3000
  JWT_SECRET, READ_TOKEN and ALERT_URL are passed on to the Worker.`;

/** The two commands that run wrangler. It gets their arguments as they were typed, but for `--json`. */
export function addDevAndDeploy(program: Command): void {
  const typed = () => program.args.slice(1).filter((arg) => arg !== "--json" && arg !== "--");
  withWranglerOptions(program.command("dev"))
    .description("run the project on this machine")
    .addHelpText("after", DEV_ENVIRONMENT)
    .action(async (_, options) => (await import("../dev/dev.ts")).dev(typed(), options));
  withWranglerOptions(program.command("deploy"))
    .description("check the configuration, and deploy it to Cloudflare")
    .action(async (_, options) => (await import("../deploy.ts")).deploy(typed(), options));
}

export function withWranglerOptions(command: Command): Command {
  withCommonOptions(command).argument("[FLAG...]", `more arguments for "wrangler ${command.name()}"`);
  for (const flag of ["--var <PAIR...>", "--env-file <FILE...>", "--port <PORT>", "--cwd <DIR>"])
    command.addOption(new Option(flag).hideHelp());
  // Given several files, wrangler serves the first, and runs the others beside it.
  command.options.find(({ long }) => long === "--config")?.argParser((file, first) => first ?? file);
  // pnpm passes on the "--" that npm drops. Wrangler obeys the flags after it, so they must be read here too.
  command.hook("preAction", () => void command.parseOptions(command.args.filter((arg) => arg !== "--")));
  return command.allowUnknownOption().on("option:cwd", () => {
    throw new Error("--cwd: name the file with --config instead");
  });
}
