import { execFile } from "node:child_process";
import { promisify } from "node:util";
import OpenAI from "openai";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Origin, startOrigin } from "../../harness/origin.ts";
import { Runtime, weir } from "../../harness/runtime.ts";

const POLICIES = {
  quota: "1/month",
  small: "10/minute",
  pace: "1/second",
  logins: { algorithm: "sliding-window", limit: 2, period: "15m", blockFor: "1h" },
};
const RULES = [
  { path: "/quota/*", policy: "quota", key: ["bearer", "body:model"] },
  { path: "/dear/*", policy: "small", cost: 11 },
  { path: "/paced/*", policy: "pace" },
  { path: "/basic", policy: "logins", key: "basic-user", countStatus: 401 },
];

function answer(request, response) {
  const isAllowed =
    request.url !== "/basic" || request.headers.authorization === `Basic ${btoa("pat:right")}`;
  response.writeHead(isAllowed ? 200 : 401, {
    "Content-Type": "application/json",
    "WWW-Authenticate": "Basic",
  });
  request.resume().on("end", () => response.end('{"id":"done"}'));
}

let origin: Origin;
let runtime: Runtime;
beforeAll(async () => {
  origin = await startOrigin(answer);
  runtime = await Runtime.start(
    await weir({ ORIGIN: origin.url, POLICIES, RULES, SETTINGS: { timeout: "30s" } }),
  );
});
afterAll(() => Promise.all([runtime.stop(), origin.stop()]));

/** OpenAI's own client with its default retries, and the status of each of its tries. */
function openAiAt(path) {
  const tries = [];
  const noting = async (url, init) => {
    const response = await fetch(url, init);
    tries.push(response.status);
    return response;
  };
  const client = new OpenAI({ apiKey: "customer", baseURL: runtime.url + path, fetch: noting });
  const ask = (content = "Hello") =>
    client.chat.completions.create({ model: "small", messages: [{ role: "user", content }] });
  return { ask, tries };
}

test("OpenAI's client has a long prompt counted, and then fails at once on the spent quota", async () => {
  const { ask, tries } = openAiAt("/quota");
  expect(await ask("word ".repeat(40_000))).toMatchObject({ id: "done" });
  await expect(ask()).rejects.toMatchObject({
    message: expect.stringMatching(/^429 Over the limit of quota\. Try again in \d+ s\.$/),
    code: "limited",
  });
  expect(tries).toEqual([200, 429]);
});

test("it fails at once on a cost above the limit", async () => {
  const { ask, tries } = openAiAt("/dear");
  await expect(ask()).rejects.toMatchObject({
    message: "429 Over the limit of small. Waiting will not help.",
    code: "cost-exceeds-limit",
  });
  expect(tries).toEqual([429]);
});

test("it still waits out a short refusal", async () => {
  const { ask, tries } = openAiAt("/paced");
  while (!tries.includes(429)) await ask();
  expect(tries.slice(-2)).toEqual([429, 200]);
});

test("curl --anyauth is never locked out by a right password, and its guesses are limited", async () => {
  const statuses = [];
  for (const password of ["right", "right", "right", "a", "b", "c"]) {
    const flags = ["-q", "-s", "-o", "/dev/null", "-w", "%{http_code}", "--noproxy", "*", "--anyauth"];
    const { stdout } = await promisify(execFile)("curl", [
      ...flags,
      "-u",
      `pat:${password}`,
      `${runtime.url}/basic`,
    ]);
    statuses.push(Number(stdout));
  }
  expect(statuses).toEqual([200, 200, 200, 401, 401, 429]);
});
