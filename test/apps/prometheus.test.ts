import { spawnSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { findProgram } from "../../harness/apps/programs.ts";
import { startPrometheus } from "../../harness/apps/prometheus.ts";
import { type Origin, startOrigin } from "../../harness/origin.ts";
import { Runtime, weir } from "../../harness/runtime.ts";
import { send } from "../support/send.ts";

const READ_TOKEN = "local-read-token";
const VISITOR = "192.0.2.7";
const EVENTUALLY = { timeout: 60_000, interval: 200 };

let origin: Origin;
let runtime: Runtime;

async function scrape() {
  const headers = { Authorization: `Bearer ${READ_TOKEN}` };
  return (await fetch(`${runtime.url}/_weir/metrics`, { headers })).text();
}

beforeAll(async () => {
  origin = await startOrigin(({ url }, response) => response.writeHead(Number(url.slice(1))).end());
  const POLICIES = { site: { limit: 3, period: "1d" }, unused: { limit: 1, period: "1d" } };
  const vars = { ORIGIN: origin.url, POLICIES, RULES: { policy: "site" }, SETTINGS: { timeout: "30s" } };
  runtime = await Runtime.start(await weir({ ...vars, READ_TOKEN }));
  for (const status of [200, 404, 500, 200, 200]) await send(runtime.url, `/${status}`, { ip: VISITOR });
  await runtime.call("ban", { address: "203.0.113.66", duration: "1h" });
  await vi.waitUntil(
    async () => (await scrape()).includes('weir_requests_total{outcome="refused"} 2'),
    EVENTUALLY,
  );
});
afterAll(() => Promise.all([runtime?.stop(), origin?.stop()]));

test("promtool finds no fault in the metrics, which name no client", async () => {
  const input = await scrape();
  const { status, stdout, stderr } = spawnSync(findProgram("promtool"), ["check", "metrics"], { input });
  expect([status, `${stdout}${stderr}`]).toEqual([0, ""]);
  expect(input).not.toMatch(/192\.0\.2|203\.0\.113/);
});

test("what was scraped outlives a crash", async () => {
  const before = await scrape();
  await runtime.restart();
  expect(await scrape()).toBe(before);
});

test("Prometheus scrapes Weir as the manual says, and answers the manual's queries", async () => {
  const manual = await readFile("docs/monitoring.md", "utf8");
  const job = /```yaml\n([^`]+)```/
    .exec(manual)[1]
    .replace("scheme: https", "scheme: http")
    .replace("example.com", new URL(runtime.url).host);
  const prometheus = await startPrometheus({
    "prometheus.yml": `global: { scrape_interval: 1s }\n${job}`,
    "weir-read-token": `${READ_TOKEN}\n`,
  });
  onTestFinished(prometheus.stop);
  async function valuesOf(query) {
    const response = await fetch(`${prometheus.url}/api/v1/query?${new URLSearchParams({ query })}`);
    return (await response.json()).data.result.map(({ value }) => Number(value[1]));
  }

  await expect.poll(() => valuesOf("up"), EVENTUALLY).toEqual([1]);
  for (const [query, value] of [
    ["sum(weir_requests_total)", 5],
    ['weir_decisions_total{policy="site",outcome="allowed"}', 3],
    ['weir_decisions_total{policy="unused",outcome="refused"}', 0],
    ['weir_origin_responses_total{class="5xx"}', 1],
    ["weir_origin_latency_seconds_count", 3],
    ["weir_bans", 1],
    ["weir_brake_pulled", 0],
  ])
    expect(await valuesOf(query), query).toEqual([value]);

  const queries = /```promql\n([^`]+)```/.exec(manual)[1].trim().split("\n\n");
  for (const query of queries) await expect.poll(() => valuesOf(query), EVENTUALLY).not.toEqual([]);
});
