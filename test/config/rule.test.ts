import { expect, test } from "vitest";
import { parseConfig } from "../../src/config/config.ts";

const POLICIES = {
  api: { limit: 100, period: "1m" },
  logins: { algorithm: "sliding-window", limit: 5, period: "1m" },
};
const readAll = (RULES) => parseConfig({ POLICIES, RULES }).rules;
const read = (fields) => readAll([{ policy: "api", ...fields }])[0];

test("a rule counts each request once by address unless it says otherwise", () => {
  expect(read({})).toEqual({
    action: "count",
    index: 0,
    policies: [expect.objectContaining({ name: "api" })],
    keySources: [{ kind: "ip" }],
    onMissingKey: "ip",
    cost: 1,
    maxWaitMs: 0,
    shards: 1,
  });
});

test.each([
  [{ policy: [" API ", "logins", "api"] }, { policies: [{ name: "api" }, { name: "logins" }] }],
  [{ method: " post " }, { methods: new Set(["POST"]) }],
  [{ method: ["get", "Put"] }, { methods: new Set(["GET", "HEAD", "PUT"]) }],
  [{ key: "Header: X-API-Key" }, { keySources: [{ kind: "header", name: "x-api-key" }], onMissingKey: "ip" }],
  [{ key: ["IP", "body:email"] }, { keySources: [{ kind: "ip" }, { kind: "body" }], onMissingKey: "reject" }],
  [{ key: "body:email", onMissingKey: "Skip" }, { onMissingKey: "skip" }],
  [{ key: "param:id", path: "/users/:id" }, { keySources: [{ kind: "param", name: "id" }] }],
  [{ key: "Basic User" }, { keySources: [{ kind: "basic-user" }], onMissingKey: "ip" }],
  [{ key: "basic-user", countStatus: 401 }, { onMissingKey: "skip" }],
  [{ key: "param:order_id", path: "/orders/{order-id}" }, { keySources: [{ name: "order_id" }] }],
  [
    { name: " Logins ", action: "Count" },
    { name: "Logins", action: "count" },
  ],
  [
    { when: { country: " de", asn: ["AS64496", 64497] } },
    { when: [{ country: ["DE"], asn: [64496, 64497] }] },
  ],
  [{ when: { country: "uk" } }, { when: [{ country: ["GB"] }] }],
  [{ priority: " First " }, { priority: "first", policies: [{ name: "api" }] }],
  [
    { priority: "last", policy: undefined },
    { priority: "last", policies: [] },
  ],
  [{ cost: "5" }, { cost: 5 }],
  [{ cost: 0 }, { cost: 0 }],
  [{ cost: "Response_Bytes" }, { cost: "response-bytes" }],
  [{ settle: " Header : X-Tokens-Used " }, { costHeader: "x-tokens-used" }],
  [{ maxWait: "2 s" }, { maxWaitMs: 2000 }],
  [{ countStatus: [401, " 403 "] }, { countStatus: new Set([401, 403]) }],
  [{ countStatus: "5XX" }, { countStatus: new Set(Array.from({ length: 100 }, (_, units) => 500 + units)) }],
  [{ key: "global", shards: "4" }, { shards: 4 }],
])("%j is understood", (fields, expected) => {
  expect(read(fields)).toMatchObject(expected);
});

test.each([
  [{ policy: "apl" }, 'policy: expected a configured policy ("api", "logins"), got "apl"'],
  [{ policy: [] }, "policy: expected at least one value"],
  [{ paths: "/a" }, "paths: unknown field"],
  [{ path: "login" }, 'path[0]: expected a path that starts with "/", got "login"'],
  [{ path: "POST /login" }, 'path[0]: expected only a path, got "POST /login"; the rest goes in `method`'],
  [{ policy: "5/min" }, 'policy: expected a configured policy ("api", "logins"), got "5/min"'],
  [{ path: [] }, "path: expected at least one value"],
  [{ exceptPath: ["/a", 7] }, "exceptPath[1]: expected a path pattern, got 7"],
  [{ host: "https://example.com" }, "host[0]: expected a host name"],
  [{ method: "GET, POST" }, 'method[0]: expected a method such as "POST", or a list of them'],
  [{ key: "user" }, "key[0]: expected one of ip, global, bearer"],
  [{ key: "header:" }, "key[0]: expected one of"],
  [{ key: "param:id", path: ["/a/:id", "/b"] }, 'key: "param:id" needs ":id" in each'],
  [
    { key: Array.from("abcdefgh", (name) => `query:${name}`) },
    "key: these sources make keys of more than 512",
  ],
  [{ cost: -1 }, "cost: expected a whole number from 0"],
  [{ cost: 1.5 }, "cost: expected a whole number from 0"],
  ...["x-tokens", "cookie:tokens", "header:", "header:x-*", "header:a b", true].map((settle) => [
    { settle },
    'settle: expected a header of the response, such as "header:x-tokens-used"',
  ]),
  [{ cost: "response-bytes", settle: "header:n" }, 'settle: does not go with cost "response-bytes"'],
  [{ maxWait: 5 }, "maxWait: 5 is ambiguous"],
  [{ maxWait: "2h" }, 'maxWait: expected a duration from 0ms to 1h, got "2h"'],
  [{ countStatus: 600 }, "countStatus[0]: expected a status such as 401"],
  [{ countStatus: "400-499" }, "countStatus[0]: expected a status such as 401"],
  [{ cost: "response-bytes", countStatus: 200 }, "countStatus: does not go with"],
  [{ cost: "response-bytes", maxWait: "1s" }, "maxWait: does not go with"],
  [{ cost: "response-bytes", exceptResponse: { status: 302 } }, "exceptResponse: does not go with"],
  [{ exceptResponse: {} }, "exceptResponse[0]: expected at least one field"],
  [{ exceptResponse: 302 }, "exceptResponse[0]: expected a table such as { status = 302 }, got 302"],
  [{ when: {} }, "when[0]: expected at least one field"],
  [{ when: { ip: [] } }, "when[0].ip: expected at least one value"],
  [{ when: { header: {} } }, "when[0].header: expected at least one name"],
  [{ when: { header: "x-key" } }, "when[0].header: expected a table"],
  [{ when: { header: { "a b": true } } }, "when[0].header: expected a header's name"],
  [{ unless: { country: "Germany" } }, "unless[0].country[0]: expected a country code"],
  [{ unless: { headers: { a: true } } }, "unless[0].headers: unknown field"],
  [{ action: "deny" }, 'policy: does not go with action "deny"'],
  [{ action: "allow", policy: undefined, key: "ip" }, 'key: does not go with action "allow"'],
  [{ action: "block" }, 'action: expected one of "count", "allow", "deny"'],
  [{ priority: "high" }, 'priority: expected one of "first", "last", got "high"'],
  [{ priority: 1 }, 'priority: expected one of "first", "last", got 1'],
  [{ priority: "first", action: "allow", policy: undefined }, 'priority: does not go with action "allow"'],
  [{ priority: "last", action: "deny", policy: undefined }, 'priority: does not go with action "deny"'],
  [{ priority: "last", policy: undefined, key: "ip" }, "key: needs a policy"],
  [{ name: "3" }, "name: expected a name of 1 to 64 characters that is not a number"],
  [{ shards: 2 }, 'shards: needs key = "global"'],
  [{ shards: 2, key: "global", policy: "logins" }, "shards: needs a token bucket"],
  [{ shards: 101, key: "global" }, "shards: 101 is too many"],
])("%j is refused", (fields, message) => {
  expect(() => read(fields)).toThrow(`RULES[0].${message}`);
});

test.each([
  [[{ policy: "api" }, { path: "/" }], "RULES[1].policy: this field is required"],
  [["allow", "deny"].map((action) => ({ name: "a", action })), 'RULES[1].name: an earlier rule is named "a"'],
  [["api"], 'RULES[0]: expected an object, got "api"'],
  [[[{ policy: "api" }]], "RULES[0]: expected an object, got a list"],
  [{ login: { policy: "api" } }, "RULES[0].login: unknown field"],
  [[2, 4].map((shards) => ({ policy: "api", key: "global", shards })), "RULES[1].shards: expected 2"],
])("the rules %j are refused", (rules, message) => {
  expect(() => readAll(rules)).toThrow(message);
});

test("one rule stands for a list of one", () => {
  expect(readAll({ policy: "api" })).toEqual([read({})]);
});

test.each([
  [[{ policy: "slots", settle: "header:n" }], "RULES[0].settle: needs a policy that is not for concurrency"],
  [
    [
      { policy: "api", settle: "header:n" },
      { policy: "api", cost: "response-bytes" },
    ],
    'RULES[0].settle: does not go with "api", under which RULES[1] counts bytes',
  ],
])("the rules %j have nothing that could be settled", (RULES, message) => {
  const POLICIES = { api: "100/minute", slots: { algorithm: "concurrency", limit: 1 } };
  expect(() => parseConfig({ POLICIES, RULES })).toThrow(message);
});
