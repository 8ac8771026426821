import { execFile } from "node:child_process";
import { mkdtemp, rm, symlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { bundle, ROOT } from "./bundle.ts";

/** The last release, whose Workers and objects meet today's during a deploy. */
export const RELEASED_COMMIT = "03610a87074f3b79268a18c695a6be518b592442";

/** Another commit's files, in a temporary directory. They are built with the libraries that are installed today. */
export interface Checkout {
  /** The commit's full hash. */
  commit: string;
  directory: string;
  /** As `bundle`, but a relative path and the package's own name lead to this commit's files. */
  bundle(entry: Parameters<typeof bundle>[0]): Promise<string>;
  remove(): Promise<void>;
}

const run = (cwd: string, command: string, ...args: string[]) => promisify(execFile)(command, args, { cwd });

/** Takes a commit out of this repository's history, and makes its `src` ready to be bundled. */
export async function checkOut(revision: string): Promise<Checkout> {
  const commit = await findCommit(revision);
  const directory = await mkdtemp(join(tmpdir(), "weir-commit-"));
  const remove = () => rm(directory, { recursive: true, force: true });
  try {
    await run(ROOT, "git", "archive", "--output", join(directory, "commit.tar"), commit);
    await run(directory, "tar", "-xf", "commit.tar");
    await symlink(join(ROOT, "node_modules"), join(directory, "node_modules"));
    // The Worker imports the dashboard's assets, which are generated and so are in no commit.
    await run(directory, process.execPath, "--import", "tsx", "scripts/build-dashboard.ts");
  } catch (error) {
    await remove();
    throw error;
  }
  return { commit, directory, remove, bundle: (entry) => bundle(entry, { absWorkingDir: directory }) };
}

/** The last release's Weir Worker, as a script. */
export async function bundleRelease(): Promise<string> {
  const checkout = await checkOut(RELEASED_COMMIT);
  return checkout.bundle("src/index.ts").finally(checkout.remove);
}

async function findCommit(revision: string): Promise<string> {
  try {
    return (await run(ROOT, "git", "rev-parse", "--verify", `${revision}^{commit}`)).stdout.trim();
  } catch (cause) {
    const remedy =
      'this needs git and a clone with its history. In a shallow one, run "git fetch --unshallow"';
    throw new Error(`commit ${revision} is missing: ${remedy}`, { cause });
  }
}
