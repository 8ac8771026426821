import type { Command } from "commander";
import { type CommonOptions, withCommonOptions } from "../options.ts";

const DEV_ENVIRONMENT = `
Environment:
  PORT    the port on 127.0.0.1 (default: 8787)
  ORIGIN  a server of your own to stand before, such as http://127.0.0.1:3000
  JWT_SECRET, READ_TOKEN and ALERT_URL are passed on to the Worker.`;

/** The two commands that run wrangler. Whatever they do not know, they hand on to it. */
export function addDevAndDeploy(program: Command): void {
  const add = (name: string) =>
    withCommonOptions(program.command(name))
      .argument("[FLAG...]", `more arguments for "wrangler ${name}"`)
      .allowUnknownOption();

  add("dev")
    .description("run the project on this machine")
    .addHelpText("after", DEV_ENVIRONMENT)
    .action(async (args: string[], options: CommonOptions) => {
      const { dev } = await import("../dev/dev.ts");
      await dev(args, options);
    });
  add("deploy")
    .description("check the configuration, and deploy it to Cloudflare")
    .action(async (args: string[], options: CommonOptions) => {
      const { deploy } = await import("../deploy.ts");
      await deploy(args, options);
    });
}
