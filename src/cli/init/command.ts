import { type Command, Option } from "commander";

export function addInit(program: Command): void {
  program
    .command("init")
    .description("write a small project that runs Weir")
    .argument("[DIR]", "its folder", ".")
    .addOption(
      new Option("--app <NAME>", "start with the preset for an application, such as wordpress")
        .argParser((name, earlier: string[] = []) => [...earlier, name])
        .conflicts("config"),
    )
    .option(
      "--from <SOURCE>",
      "the package as a tarball, git URL or folder (default: where this copy came from)",
    )
    .option("-c, --config <FILE>", 'start with the vars in this file, such as "weir suggest" prints')
    .option("--json", "print JSON instead of text")
    .action(async (folder, options) => (await import("./init.ts")).init(folder, options));
}
