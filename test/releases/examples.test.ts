import { rm, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ROOT } from "../../harness/bundle.ts";
import { type Checkout, checkOut, RELEASED_COMMIT } from "../../harness/release.ts";
import { run } from "../../scripts/package-test/run.ts";

/* The last release's examples and their own tests, unchanged, with today's Weir in place of that release's. */

let checkout: Checkout;
const write = (path: string, text: string) => writeFile(join(checkout.directory, path), text);
const runTool = (name: string, ...args: string[]) =>
  run(checkout.directory, join(ROOT, "node_modules/.bin", name), args);

beforeAll(async () => {
  checkout = await checkOut(RELEASED_COMMIT);
  await rm(join(checkout.directory, "src"), { recursive: true });
  await symlink(join(ROOT, "src"), join(checkout.directory, "src"));
  // That release's set-up would build today's dashboard with its own script.
  await write("test/dashboard/global-setup.ts", "export default () => {};");
});
afterAll(() => checkout.remove());

test.each([
  ["Workers", { extends: "./tsconfig.json", include: ["examples"] }],
  ["Node.js", { extends: "./tsconfig.node.json", include: ["examples/express"] }],
])("the examples for %s compile", async (_, config) => {
  await write("examples.json", JSON.stringify(config));
  expect(await runTool("tsc", "--project", "examples.json")).toBe("");
});

test("the examples pass their tests", { timeout: 180_000 }, async () => {
  const files = ["test/e2e/examples.test.ts", "test/e2e/llm-gateway.test.ts"];
  const report = JSON.parse(await runTool("vitest", "run", "--project=e2e", "--reporter=json", ...files));
  expect(report).toMatchObject({ success: true, numPendingTests: 0, testResults: { length: files.length } });
});
