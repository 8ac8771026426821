import { parse } from "smol-toml";
import { expect, test } from "vitest";
import page from "../../docs/configuration.md?raw";
import { parseConfig } from "../../src/config/config.ts";
import { routeFor } from "../support/route.ts";

const POLICIES = { api: { limit: 1, period: "1s" } };
const codeIn = (text) => Array.from(text.matchAll(/`([^`]+)`/g), ([, code]) => code);
const tableUnder = (heading) =>
  /\|---.*\n((?:\|.*\n)+)/
    .exec(page.slice(page.indexOf(`# ${heading}\n`)))[1]
    .trim()
    .split("\n")
    .map((row) => row.split("|").slice(1, -1).map(codeIn));

test("the reference's examples are valid", () => {
  const examples = Array.from(page.matchAll(/```toml\n([^`]+)```/g), ([, toml]) =>
    parseConfig(parse(toml).vars),
  );
  expect(examples.map(({ rules }) => rules.length)).toEqual([2, 0, 2, 0, 0]);
});

test.each([
  ["Policies", { POLICIES: { api: { unknown: 1 } } }],
  ["Rules", { RULES: { unknown: 1 } }],
  ["Settings", { SETTINGS: { unknown: 1 } }],
])("the reference lists every field of %s", (heading, vars) => {
  let accepted = [];
  try {
    parseConfig(vars);
  } catch ({ message }) {
    accepted = message.split("the fields here are ")[1].split(", ");
  }
  expect(
    tableUnder(heading)
      .flatMap(([field]) => field)
      .sort(),
  ).toEqual(accepted.sort());
});

test.each(tableUnder("Path matching"))(
  "the pattern %s matches as the reference says",
  async (path, hits, misses) => {
    const config = parseConfig({ POLICIES, RULES: { policy: "api", path } });
    const matched = [];
    for (const spelling of [...hits, ...misses])
      if ((await routeFor(config, spelling)).matches.length > 0) matched.push(spelling);
    expect([matched, config.doubts]).toEqual([hits, []]);
  },
);
