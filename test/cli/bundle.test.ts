import { expect, test } from "vitest";
import { bundle } from "../../harness/bundle.ts";

test("the command adds nothing to the Worker's bundle", async () => {
  const inputs = [];
  const listInputs = {
    name: "list-inputs",
    setup: (build) => build.onEnd(({ metafile }) => void inputs.push(...Object.keys(metafile.inputs))),
  };
  await bundle("src/index.ts", { metafile: true, plugins: [listInputs] });
  expect(inputs).toContain("src/worker.ts");
  expect(inputs.filter((path) => /^src\/cli\/|\/(commander|smol-toml|jsonc-parser)\//.test(path))).toEqual(
    [],
  );
});

test.each([
  ["the client", { source: 'export { createClient } from "edge-weir/client";' }, 24],
  ["all of edge-weir/client, with the guard", { source: 'export * from "edge-weir/client";' }, 46],
  ["Hono with Weir embedded", "bench/workers/middleware.ts", 186],
  ["the Weir Worker", "src/index.ts", 715],
])("%s stays within its budget, minified", async (_, entry, budgetKilobytes) => {
  const bytes = Buffer.byteLength(await bundle(entry, { minify: true }));
  expect(bytes / 1000).toBeLessThanOrEqual(budgetKilobytes);
});
