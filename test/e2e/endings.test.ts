import { expect, test } from "vitest";
import { runEndings } from "../../bench/chaos/endings.ts";
import { Findings } from "../../bench/chaos/scenario.ts";

test("requests that end in every way leave no slot held, and never put more at the origin than the limit", async () => {
  const findings = new Findings();
  await runEndings(findings, 200, 1);
  expect(findings.violations).toEqual([]);
});
