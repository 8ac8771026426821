import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { tryCommand } from "./package-test/command.ts";
import { type Line, lockedLine, newestLine } from "./package-test/lines.ts";
import { Project } from "./package-test/project.ts";
import { commitCopy, packTarball } from "./package-test/sources.ts";

// Installs the package as users do, outside the checkout, and sees it type-check and limit traffic there.

const newest = newestLine();
if (!newest) console.log("skipped  newest tools: they need Node.js 22.19. Set NEWEST_NODE to such a binary.");
const lines = newest ? [lockedLine(), newest] : [lockedLine()];

async function testLine(line: Line, directory: string, sources: Record<string, string>): Promise<void> {
  for (const [kind, source] of Object.entries(sources)) {
    const project = new Project(join(directory, `${line.name}-${kind}`), line);
    // Both sources install the same code, so what depends only on the runtime is tried with one.
    const triesRuntimes = kind === "tarball";
    await project.install(source, triesRuntimes ? line.testTools : {});
    await project.checkTypes();
    await project.checkExamples();
    await project.checkEmbeddedBundle();
    await project.limitTraffic();
    if (triesRuntimes) await project.limitBurstUnderOldDate();
    if (triesRuntimes && line.testTools) await project.limitBurstInVitest();
    if (triesRuntimes) await project.followTestingPage();
    console.log(`passed   from ${kind}, on wrangler ${line.tools.wrangler} and Hono ${line.tools.hono}`);
  }
}

/** These take turns, because npx keeps one copy of a source for all who name it. */
async function testCommand(directory: string, sources: Record<"tarball" | "git", string>): Promise<void> {
  const trials: [Line, keyof typeof sources][] = [
    [lockedLine(), "git"],
    [lockedLine(), "tarball"],
  ];
  if (newest) trials.push([newest, "tarball"]);
  for (const [line, kind] of trials) {
    await tryCommand(join(directory, `${line.name}-${kind}-command`), line, sources[kind]);
    console.log(`passed   the command from ${kind}, on wrangler ${line.tools.wrangler}`);
  }
}

const directory = await mkdtemp(join(tmpdir(), "weir-package-"));
try {
  const sources = { tarball: await packTarball(directory), git: await commitCopy(directory) };
  const runs = [...lines.map((line) => testLine(line, directory, sources)), testCommand(directory, sources)];
  // Every run gets to its end, so that none is still running when the directory goes.
  for (const outcome of await Promise.allSettled(runs)) {
    if (outcome.status === "fulfilled") continue;
    console.error(outcome.reason);
    process.exitCode = 1;
  }
} finally {
  await rm(directory, { recursive: true, force: true });
}
