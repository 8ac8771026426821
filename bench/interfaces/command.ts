import { match } from "node:assert/strict";
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { ROOT } from "../../harness/bundle.ts";
import { API_TOKEN } from "../../harness/runtime.ts";
import type { Stage } from "./stage.ts";
import type { Sample, Trial } from "./trial.ts";

const run = promisify(execFile);

/** The built command, from its start to its exit. */
export async function command({ runtime }: Stage): Promise<Trial> {
  await run("npm", ["run", "build"], { cwd: ROOT });
  const env = { ...process.env, WEIR_URL: runtime.url, WEIR_TOKEN: API_TOKEN };
  const sampleOf = (label: string, args: string[], expected: RegExp): Sample => ({
    label: `\`${label}\``,
    use: async () => match((await run(process.execPath, args, { cwd: ROOT, env })).stdout, expected),
  });
  const weir = "dist/cli/main.js";
  return {
    name: "the command",
    small: sampleOf("weir --help", [weir, "--help"], /list-overrides/),
    large: sampleOf("weir check POLICY KEY", [weir, "check", "ample", "typed"], /^allowed/i),
    floor: sampleOf("node -p 1", ["-p", "1"], /1/),
    isOutside: true,
  };
}
