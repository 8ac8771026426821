import { createReadStream, createWriteStream, mkdtempSync, rmSync, statSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";

const isPipe = (path: string) => {
  const stats = path === "-" ? undefined : statSync(path, { throwIfNoEntry: false });
  return path === "-" || Boolean(stats && !stats.isFile() && !stats.isDirectory());
};

/** Paths to the same logs that can be read more than once. A pipe is copied to a file that lasts as long as the process. */
export async function rereadable(paths: string[]): Promise<string[]> {
  if (!paths.some(isPipe)) return paths;
  const folder = mkdtempSync(join(tmpdir(), "weir-suggest-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  // A signal would end the process without that event, and leave visitors' addresses lying about.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const)
    process.on(signal, () => process.exit(128 + constants.signals[signal]));

  return Promise.all(
    [...new Set(paths)].map(async (path, at) => {
      if (!isPipe(path)) return path;
      const copy = join(folder, path === "-" ? "standard input" : `pipe ${at + 1}`);
      await pipeline(path === "-" ? process.stdin : createReadStream(path), createWriteStream(copy));
      return copy;
    }),
  );
}
