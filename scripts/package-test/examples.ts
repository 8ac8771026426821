import assert from "node:assert/strict";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";

const EXAMPLE = /@example\n *\* ```ts\n(.*?) *\* ```\n/gs;

/** Returns the code of each `@example` in a folder's TypeScript, under a file name that tells where it came from. */
export async function examplesIn(folder: string): Promise<Map<string, string>> {
  const examples = new Map<string, string>();
  for (const path of await readdir(folder, { recursive: true })) {
    if (!path.endsWith(".ts")) continue;
    const text = await readFile(join(folder, path), "utf8");
    const found = [...text.matchAll(EXAMPLE)];
    assert.equal(found.length, text.split("@example\n").length - 1, `${path}: an example has no ts fence`);
    const name = path.replace(/(\.d)?\.ts$/, "").replace(/[/\\]/g, "-");
    for (const [index, [, code = ""]] of found.entries())
      examples.set(`${name}-${index + 1}.ts`, code.replace(/^ *\* ?/gm, ""));
  }
  assert.ok(examples.size > 0, `${folder} has no examples`);
  return examples;
}
