#!/usr/bin/env node
import { run } from "./program.ts";

// A reader such as `head` closes the pipe once it has seen enough, and that is no failure.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
    process.exit();
  });
}

// In a checkout, "npm run weir" starts in its root, but paths are typed from where the user stands.
if (process.env.npm_lifecycle_event === "weir") process.chdir(process.env.INIT_CWD ?? ".");

await run(process.argv.slice(2));
