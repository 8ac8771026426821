import { expect, test } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { createSite } from "../proxy/site.ts";

const NAMES = Array.from({ length: 101 }, (_, index) => `p${index}`);
const POLICIES = Object.fromEntries(NAMES.map((name) => [name, { limit: 10, period: "1d" }]));

/** A rule with a hundred policies, and another with one more. */
const rulesOf = (first, second) => [
  { policy: NAMES.slice(0, 100), ...first },
  { policy: NAMES[100], ...second },
];
const doubtsAbout = (first, second) => parseConfig({ POLICIES, RULES: rulesOf(first, second) }).doubts;

test.each([
  [{}, { key: "ip" }, 'the key source "ip"'],
  [{ key: "header:X-Key" }, { key: "header:x-key" }, 'the key source "header:x-key"'],
  [{ key: ["ip", "path"] }, { key: ["ip", "path"] }, 'the key source "ip|path"'],
  [{ key: "global" }, { key: "global" }, 'the key source "global"'],
  [{ key: "global", shards: 2 }, { key: "global", shards: 3 }, 'the shards of the key source "global"'],
])("100 policies on %j and one more on %j are refused", (first, second, source) => {
  expect(() => doubtsAbout(first, second)).toThrow(
    `RULES[1].policy: a key holds at most 100 policies, and the rules so far put more on ${source}`,
  );
});

test.each([
  [{}, { key: "bearer" }],
  [{ key: "bearer" }, {}],
  [{ key: "bearer" }, { key: ["ip", "cookie:session"] }],
])("100 policies on %j and one more on %j are doubted, as they may meet at an address", (first, second) => {
  expect(doubtsAbout(first, second)).toEqual([
    expect.stringMatching(/^RULES\[1\]\.policy: .* at most 100 policies, .* "ip", .* onMissingKey/),
  ]);
});

test.each([
  [{}, { policy: "P0" }],
  [{}, { key: "bearer", onMissingKey: "skip" }],
  [{}, { key: "bearer", onMissingKey: "reject" }],
  [{}, { key: ["ip", "path"] }],
  [{}, { key: "global" }],
  [{ key: "global" }, { key: "global", shards: 2 }],
])("100 policies on %j fit beside %j", (first, second) => {
  expect(doubtsAbout(first, second)).toEqual([]);
});

test("a visitor is served under as many policies as a configuration may put on one key", async () => {
  const site = createSite({ policies: POLICIES, rules: rulesOf({}, { key: "global" }) });
  expect(await site.statuses(1)).toEqual([200]);
});
