import { execSync } from "node:child_process";
import { chmodSync, rmSync } from "node:fs";

// One file for each module and no bundle, so that a user's bundler can leave out the modules that go unused.
rmSync("dist", { recursive: true, force: true });
execSync("tsc -p tsconfig.build.json", { stdio: "inherit" });
// The command needs Node's types, which clash with those of Workers, so it is compiled by itself.
execSync("tsc -p tsconfig.cli.json", { stdio: "inherit" });
chmodSync("dist/cli/main.js", 0o755);
