import assert from "node:assert/strict";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";

/** Writes each code block of a page to the file that the comment on its first line names. */
export async function writePageFiles(page: string, folder: string): Promise<void> {
  await mkdir(folder);
  for (const [, code = ""] of (await readFile(page, "utf8")).matchAll(/^```\w*\n(.*?)^```$/gms)) {
    const name = /^(?:\/\/|#) ([\w.-]+)\n/.exec(code)?.[1];
    assert.ok(name, `${page}: this code block names no file, so it would not be run:\n${code}`);
    await writeFile(join(folder, name), code);
  }
}
