import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { ROOT } from "../../harness/bundle.ts";
import { run } from "./run.ts";

/** The path of the tarball that would be published. */
export async function packTarball(directory: string): Promise<string> {
  const output = await run(ROOT, "npm", [
    "pack",
    "--json",
    "--foreground-scripts=false",
    "--pack-destination",
    directory,
  ]);
  const [{ filename, files }] = JSON.parse(output) as [{ filename: string; files: { path: string }[] }];
  const strays = files.filter(
    ({ path }) =>
      !/^(package\.json|(README|CHANGELOG)\.md|wrangler\.toml|(docs|examples|presets)\/.*|dist\/.*\.(js|d\.ts))$/.test(
        path,
      ),
  );
  assert.deepEqual(strays, [], "the tarball holds files that users do not need");
  return join(directory, filename);
}

/** The URL of a new repository with the checkout's files as they are now, and so with nothing built. */
export async function commitCopy(directory: string): Promise<string> {
  const repository = join(directory, "repository");
  const listing = await run(ROOT, "git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
  for (const path of listing.split("\0")) {
    if (path && existsSync(join(ROOT, path))) await cp(join(ROOT, path), join(repository, path));
  }
  const identity = [
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.com",
    "-c",
    "commit.gpgsign=false",
  ];
  await run(repository, "git", ["init"]);
  await run(repository, "git", ["add", "."]);
  await run(repository, "git", [...identity, "commit", "--message", "Copy"]);
  return `git+${pathToFileURL(repository)}`;
}
