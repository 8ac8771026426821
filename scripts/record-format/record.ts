import { once } from "node:events";
import { type Origin, startOrigin } from "../../harness/origin.ts";
import { ADMIN_TOKEN, Runtime, weir } from "../../harness/runtime.ts";
import { samplesOf } from "./samples.ts";
import { type Driver, type Scenario, START_MS } from "./scenario.ts";

const STALL_HEADER = "x-stall";
const STATUSES: Record<string, number> = { "/login": 401, "/broken": 500 };

/** Plays a scenario on the bundled probe. Returns what its objects stored, and what they answered from that. */
export async function record(scenario: Scenario, script: string) {
  const origin = await startOrigin((request, response) => {
    if (!request.headers[STALL_HEADER]) response.writeHead(STATUSES[request.url ?? ""] ?? 200).end();
  });
  const runtime = await Runtime.start({ ...(await weir({ ...scenario.vars, ORIGIN: origin.url })), script });
  const driver = drive(runtime, origin);
  try {
    await scenario.write(driver);

    const objects = [];
    const rounds = [];
    for (const { sinceStartMs, questions } of scenario.rounds) {
      await runtime.restart();
      await driver.at(sinceStartMs);
      if (rounds.length === 0) objects.push(...(await storageOf(runtime, scenario)));
      const exchanges = [];
      for (const [operation, body] of questions)
        exchanges.push({ operation, body, answer: await driver.call(operation, body) });
      rounds.push({ atMs: START_MS + sinceStartMs, exchanges });
    }
    return { vars: scenario.vars, binding: scenario.binding, objects, rounds };
  } finally {
    await Promise.all([runtime.stop(), origin.stop()]);
  }
}

function drive(runtime: Runtime, origin: Origin): Driver {
  async function get(path: string, headers = {}): Promise<number> {
    const response = await fetch(runtime.url + path, { headers });
    await response.arrayBuffer();
    return response.status;
  }
  return {
    at: async (sinceStartMs) => void (await get(`/probe/clock?nowMs=${START_MS + sinceStartMs}`)),
    async call<Answer>(operation: string, body?: object) {
      if (operation !== "metrics") return runtime.call<Answer>(operation, body);
      const headers = { Authorization: `Bearer ${ADMIN_TOKEN}` };
      return samplesOf(await (await fetch(`${runtime.url}/_weir/metrics`, { headers })).text()) as Answer;
    },
    visit: (path, address) => get(path, { "CF-Connecting-IP": address }),
    async leaveAtOrigin(path, address) {
      // The request fails when the runtime is killed.
      get(path, { "CF-Connecting-IP": address, [STALL_HEADER]: "1" }).catch(() => {});
      await once(origin.server, "request");
    },
  };
}

function storageOf(runtime: Runtime, { binding, objects }: Scenario): Promise<object[]> {
  return Promise.all(
    objects.map(async (name) => {
      const response = await fetch(`${runtime.url}/probe/storage?${new URLSearchParams({ binding, name })}`);
      if (!response.ok) throw new Error(`the storage of ${name}: ${await response.text()}`);
      return { name, ...((await response.json()) as object) };
    }),
  );
}
