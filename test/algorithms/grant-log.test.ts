import fc from "fast-check";
import { expect, test } from "vitest";
import {
  add,
  dropFrom,
  dropThrough,
  EMPTY_LOG,
  entries,
  newestMs,
  remove,
} from "../../src/algorithms/grant-log.ts";

test("a log of many pages holds what a plain map would, wherever it is changed", () => {
  const kinds = fc.oneof(
    { weight: 200, arbitrary: fc.constant("add") },
    { weight: 60, arbitrary: fc.constant("remove") },
    fc.constantFrom("dropFrom", "dropThrough"),
  );
  const steps = fc.array(fc.tuple(kinds, fc.nat(600), fc.integer({ min: 1, max: 3 })), {
    minLength: 800,
    maxLength: 800,
  });
  const property = fc.property(steps, (steps) => {
    let [log, droppedMs] = [EMPTY_LOG, 0];
    const model = new Map();
    for (const [kind, offsetMs, permits] of steps) {
      const atMs = droppedMs + 1 + (kind === "dropThrough" ? offsetMs >> 2 : offsetMs);
      log = { add, remove, dropFrom, dropThrough }[kind](log, atMs, permits);
      if (kind === "dropThrough") droppedMs = atMs;
      if (kind === "add" || kind === "remove")
        model.set(atMs, (model.get(atMs) ?? 0) + (kind === "add" ? permits : -permits));
      for (const [heldMs, held] of model)
        if (held <= 0 || heldMs <= droppedMs || (kind === "dropFrom" && heldMs >= atMs)) model.delete(heldMs);
    }
    expect([...entries(log)]).toEqual([...model].sort(([a], [b]) => a - b));
    expect([log.total, newestMs(log)]).toEqual([
      [...model.values()].reduce((a, b) => a + b, 0),
      Math.max(...model.keys()),
    ]);
    expect(Math.max(...[...log.sealed, log.open].map(({ length }) => length))).toBeLessThanOrEqual(128);
  });
  fc.assert(property, { seed: 20261226, numRuns: 30 });
});
