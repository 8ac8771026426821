import { expect, test } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { routeFor } from "../support/route.ts";

const config = parseConfig({
  POLICIES: { api: "1/s" },
  SETTINGS: { overload: true },
  RULES: [
    { path: "/checkout/report", priority: "last" },
    { path: "/checkout/*", priority: "first" },
    { path: "/hooks/*", method: "POST", priority: "first", policy: "api" },
    { when: { query: { action: "diff" } }, priority: "last" },
    { path: "/checkout/health", action: "allow" },
  ],
});

test.each([
  ["GET /", undefined, [], 0],
  ["GET /checkout/pay", "first", [1], 0],
  ["GET /?Action=DIFF", "last", [3], 0],
  // The earliest rule decides, and each that matches is counted.
  ["GET /checkout/report", "last", [0, 1], 0],
  ["GET /checkout/pay?action=diff", "first", [1, 3], 0],
  ["POST /hooks/paid", "first", [2], 1],
  // A request that only might be in a rule's scope is limited by it, and gets no favour from it.
  ["GET /hooks/paid?_method=POST", undefined, [2], 1],
  ["GET /checkout/..%2Fsearch", undefined, [], 0],
  ["GET /checkout/health", undefined, [], 0],
])("%s has the priority %s, under the rules %j with %i checks", async (request, ...expected) => {
  const [method, target] = request.split(" ");
  const { priority, matches, checks } = await routeFor(config, target, { method });
  expect([priority, matches.map(({ rule }) => rule.index), checks.length]).toEqual(expected);
});
