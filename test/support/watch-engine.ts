import { afterAll, afterEach, expect } from "vitest";
import { watchEngine } from "../../sim/invariants.ts";

/* A test fails if any of its commands broke one of the engine's invariants. Importing this file is all it takes. */

const flaws = [];
afterAll(watchEngine((flaw) => flaws.push(flaw)));
afterEach(() => {
  expect(flaws.splice(0).slice(0, 3), "the engine's invariants").toEqual([]);
});
