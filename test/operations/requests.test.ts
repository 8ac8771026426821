import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "../../src/config/parse.ts";
import { anyCheckRequest, checkRequest } from "../../src/operations/requests.ts";

function outcomeOf(schema, input) {
  try {
    return parse(schema, input);
  } catch (error) {
    return error.message;
  }
}

test("the shortcut for plain checks gives what the schema gives", () => {
  const edges = [
    "",
    "api",
    " api",
    "api\n",
    "a:b",
    "é",
    "\ud800",
    ...[64, 65, 512, 513].map((length) => "a".repeat(length)),
  ];
  const value = fc.oneof(
    { weight: 6, arbitrary: fc.constantFrom(...edges) },
    fc.constantFrom(undefined, null, 7),
    fc.string(),
  );
  const more = fc.dictionary(fc.constantFrom("cost", "id", "client", "maxWaitMs", "other"), value, {
    maxKeys: 1,
  });
  const request = fc.tuple(value, value, more).map(([policy, key, rest]) => ({ policy, key, ...rest }));
  const property = fc.property(fc.oneof({ weight: 9, arbitrary: request }, fc.jsonValue()), (input) => {
    expect(outcomeOf(checkRequest, input)).toEqual(outcomeOf(anyCheckRequest, input));
  });
  fc.assert(property, { seed: 20261226, numRuns: 3000 });
});
