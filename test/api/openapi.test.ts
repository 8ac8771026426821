import { createExecutionContext } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { beforeAll, expect, test } from "vitest";
import { Admin, createWorker } from "../../src/index.ts";
import { METHODS } from "../../src/operations/table.ts";
import { operationPath } from "../../src/paths.ts";
import { useControlledClock } from "../support/clock.ts";
import { newKey } from "../support/objects.ts";
import { misfits, resolve } from "./json-schema.ts";

useControlledClock();
const worker = createWorker({
  policies: {
    api: {
      algorithm: "fixed-window",
      limit: 30,
      period: "month",
      history: "400d",
      plans: { pro: { limit: 90 } },
    },
    streams: { algorithm: "concurrency", limit: 3 },
  },
  rules: { policy: "api" },
  settings: { timeout: "30s" },
});
const send = (path, init) =>
  worker.fetch(new Request(`https://weir.test${path}`, init), env, createExecutionContext());
const post = (method, body) =>
  send(operationPath(method), {
    method: "POST",
    headers: { Authorization: `Bearer ${env.ADMIN_TOKEN}` },
    body: JSON.stringify(body),
  });

let document: object;
beforeAll(async () => {
  document = await (await send("/_weir/openapi.json")).json();
});

const named = (name) => ({ $ref: `#/components/schemas/${name}` });
function schemasOf(method) {
  const { requestBody, responses } = document.paths[operationPath(method)].post;
  const [request, answer] = [requestBody, responses[200]].map(
    ({ content }) => content["application/json"].schema,
  );
  return { request, answer };
}

test("the document is open, and holds the rules that requests are held to", () => {
  const { openapi, paths, components } = document;
  expect(openapi).toBe("3.1.0");
  expect(Object.keys(paths)).toEqual(["/_weir/health", "/_weir/metrics", ...METHODS.map(operationPath)]);
  expect(components.schemas.CheckRequest).toMatchObject({
    required: ["policy", "key"],
    additionalProperties: false,
    properties: { cost: { type: "integer", minimum: 0, maximum: 1e12, default: 1 } },
  });
  expect(components.schemas.CheckAllRequest).toMatchObject({
    required: ["checks"],
    properties: { checks: { items: named("CheckRequest") }, parallel: { type: "boolean", default: false } },
  });
});

test("every reference resolves, and every schema is referred to", () => {
  const references = new Set(JSON.stringify(document).match(/(?<="\$ref":")[^"]+/g));
  expect([...references].filter(($ref) => !resolve(document, { $ref }))).toEqual([]);
  expect(
    Object.keys(document.components.schemas).filter((name) => !references.has(named(name).$ref)),
  ).toEqual([]);
});

test("operations and schemas share what they have in common by name", () => {
  const { schemas } = document.components;
  expect(schemasOf("peek")).toEqual({ request: named("CheckRequest"), answer: named("Decision") });
  expect(schemasOf("topUp")).toEqual({ request: named("TopUpRequest"), answer: named("TopUpAnswer") });
  expect(schemasOf("reset")).toEqual({ request: named("KeyAndPolicyRequest"), answer: named("KeyReport") });
  expect(schemas.JointDecision.properties.decisions.items).toEqual(named("Decision"));
  expect(schemas.BucketReport.properties.rate).toEqual(named("StatedRate"));
  expect(schemas.CheckRequest.properties.policy.anyOf).toContainEqual(named("InlinePolicy"));
});

const ALGORITHMS = ["token-bucket", "sliding-window", "fixed-window", "smooth", "concurrency"];

test.each([
  ["algorithm", ["InlinePolicy", "RateFields", "PlanFields", "StatedRate"], ALGORITHMS],
  ["scope", ["InlinePolicy", "RateFields", "PlanFields", "StatedRate"], ["overall", "per-client"]],
  ["onError", ["InlinePolicy", "StatedPolicy"], ["allow", "deny", "local"]],
  ["reason", ["Decision"], ["limited", "blocked", "cost-exceeds-limit", "overloaded", "unavailable"]],
  ["outcome", ["ExplainAnswer"], ["forward", "refuse", "deny", "reject"]],
])("the words for %s are listed", (field, names, words) => {
  for (const name of names)
    expect(document.components.schemas[name].properties[field].enum, name).toEqual(words);
});

test("a word is listed in one spelling, and taken in any", async () => {
  const policy = { name: "own", algorithm: "Sliding Window", limit: 1, period: "1s" };
  expect(misfits(document, named("InlinePolicy"), policy)).toEqual(["/algorithm"]);
  expect((await post("check", { policy, key: newKey() })).status).toBe(200);
  const explain = { url: "/", method: "post" };
  expect(misfits(document, named("ExplainRequest"), explain)).toEqual(["/method"]);
  expect((await post("explain", explain)).status).toBe(200);
});

test("every operation takes and answers what the document says, over HTTP and RPC", async () => {
  const key = newKey();
  const bucket = { policy: "api", key };
  const slot = { policy: "streams", key, id: "slot" };
  const inline = { name: "own", limit: 5, period: "1s", plans: { pro: "50/second", team: { limit: 9 } } };
  const bodies = {
    check: { ...bucket, id: "a" },
    checkAll: { checks: [slot, { policy: inline, key, plan: "pro" }] },
    acquire: { ...bucket, maxWaitMs: 0 },
    peek: bucket,
    settle: { ...bucket, id: "a", cost: 0 },
    charge: { ...bucket, cost: 2 },
    release: slot,
    renew: slot,
    pause: { ...bucket, duration: "1m" },
    setRate: { ...bucket, rate: "4/hour" },
    getRate: bucket,
    usage: bucket,
    block: { key, duration: "1h" },
    unblock: { key },
    reset: { key, policy: "other" },
    inspect: { key },
    setPlan: { key, plan: "pro", anchor: "2026-01-31" },
    topUp: { ...bucket, permits: 5, id: "payment" },
    revokeTopUp: { ...bucket, id: "payment" },
    listUsage: { policy: "api" },
    explain: { url: "/", method: "POST" },
    ban: { address: "192.0.2.1", duration: "1m" },
    unban: { address: "192.0.2.2" },
    brake: { rate: { limit: 10, period: "1s" } },
    setPolicy: { policy: "api", change: { shadow: false }, duration: "1m" },
  };
  const admin = new Admin(createExecutionContext(), env);
  for (const method of METHODS) {
    const body = bodies[method] ?? {};
    const { request, answer } = schemasOf(method);
    expect(misfits(document, request, body), method).toEqual([]);
    const overHttp = await (await post(method, body)).json();
    const overRpc = JSON.parse(JSON.stringify(await admin[method](body)));
    for (const given of [overHttp, overRpc]) expect(misfits(document, answer, given), method).toEqual([]);
  }
});

test("a problem is as the document says", async () => {
  const { schema } = document.components.responses.problem.content["application/problem+json"];
  expect(misfits(document, schema, await (await post("check", {})).json())).toEqual([]);
});
