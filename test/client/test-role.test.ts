import { createExecutionContext } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { createClient } from "../../src/client/index.ts";
import { METHODS } from "../../src/operations/table.ts";
import { operationPath } from "../../src/paths.ts";
import { createTestLimiter } from "../../src/testing/index.ts";
import { createWorker } from "../../src/worker.ts";

const policies = { api: "2/hour" };
const worker = createWorker({ policies, rules: [], settings: { timeout: "30s" } });

test.each([
  ...METHODS.map((method) => [method, {}]),
  ...["api", { name: "own", limit: 1, period: "1h" }].flatMap((policy) => [
    ["setRate", { policy, key: "role", rate: "5/hour" }],
    ["pause", { policy, key: "role", duration: "1s" }],
  ]),
])("the test limiter's role api fails %s %j just as API_TOKEN does", async (method, body) => {
  const init = { method: "POST", headers: { Authorization: `Bearer ${env.API_TOKEN}` } };
  const request = new Request(`https://weir${operationPath(method)}`, {
    ...init,
    body: JSON.stringify(body),
  });
  const real = await worker.fetch(request, env, createExecutionContext());

  const client = createClient(createTestLimiter({ policies, role: "api" }));
  const failure = await client[method](body).then(
    () => ({ status: 200 }),
    (error) => error,
  );
  expect([failure.status, failure.message]).toEqual([real.status, (await real.json()).detail]);
});
