import { spawn } from "node:child_process";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Plugin } from "esbuild";
import { bundle, ROOT } from "../harness/bundle.ts";

/** One edit to the source. `find` must be in the file exactly once, and `$&` in `replace` stands for it. */
export interface Fault {
  name?: string;
  file: string;
  find: string;
  replace: string;
}

/** Bundles one of the simulator's modules, on the source as it is or with a fault in it. No file is changed. */
export async function bundleWith(entry: string, fault?: Fault): Promise<string> {
  const plugins: Plugin[] = [];
  if (fault) {
    const path = join(ROOT, fault.file);
    const source = await readFile(path, "utf8");
    if (source.split(fault.find).length !== 2)
      throw new Error(`${fault.file} should hold this exactly once: ${fault.find}`);
    const contents = source.replace(fault.find, fault.replace);
    plugins.push({
      name: "fault",
      setup: (build) =>
        build.onLoad({ filter: /\.ts$/ }, (file) =>
          file.path === path ? { contents, loader: "ts" } : undefined,
        ),
    });
  }
  return bundle(entry, { platform: "node", target: "node20", plugins, logLevel: "silent" });
}

/** A search that takes this long has met a loop that never ends. */
const MAX_SEARCH_MS = 15 * 60_000;

/** Runs `npm run simulate` with these arguments on a faulty source, in a process of its own. Returns what it found. */
export async function searchWith(fault: Fault, args: string[]): Promise<string | undefined> {
  const script = await bundleWith("sim/simulate.ts", fault);
  const child = spawn(process.execPath, ["--input-type=module", "-", ...args], {
    stdio: ["pipe", "ignore", "pipe"],
    timeout: MAX_SEARCH_MS,
  });
  let report = "";
  child.stderr.on("data", (text) => {
    report += text;
  });
  child.stdin.end(script);
  const code = await new Promise((resolve) => child.on("close", resolve));
  if (code === 0) return undefined;
  if (code === 2) throw new Error(report);
  return report.match(/^Seed .*/m)?.[0] ?? "the search crashed, or never ended";
}
