import { exports } from "cloudflare:workers";
import { expect, test } from "vitest";
import { EXACT_OUTCOMES, outcomesOfBurst } from "./burst.js";

test("parallel requests are limited exactly", async () => {
  // Calling the app directly would put all of them in the test's own request.
  const outcomes = await outcomesOfBurst(() => exports.default.fetch("https://example.com/"));
  expect(outcomes).toEqual(EXACT_OUTCOMES);
});
