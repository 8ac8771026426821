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
