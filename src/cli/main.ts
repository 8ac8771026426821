#!/usr/bin/env node
import { run } from "./run.ts";

// A reader such as `head` closes the pipe once it has seen enough, and that is no failure.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
    process.exit();
  });
}

await run(process.argv.slice(2));
