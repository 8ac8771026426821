import { Command } from "commander";
import { ownManifest } from "./own-package.ts";

/** Every command. Each loads its code only when it runs, so that none waits for another's libraries. */
export function createProgram(): Command {
  // A command inherits these settings only if it is made after them, with `program.command`.
  const program = new Command("weir")
    .description("An exact rate limiter for your own Cloudflare account.")
    .version(ownManifest().version)
    .enablePositionalOptions()
    .showHelpAfterError("Add --help to see how it is used.")
    .exitOverride();
  return program;
}
