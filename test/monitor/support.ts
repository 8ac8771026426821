import { createExecutionContext, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { Tally } from "../../src/monitor/tally.ts";
import { createWorker } from "../../src/worker.ts";

export const decision = (fields = {}) => ({ allowed: true, policy: "site", key: "ada", ...fields });

/** What an isolate would report after one allowed request from each of these addresses. */
export function summaryOf(addresses) {
  const tally = new Tally(256);
  for (const address of addresses) tally.count([decision()], { address });
  return tally.summary();
}

/** A real monitor of its own. */
export function newMonitor() {
  const name = crypto.randomUUID();
  const stub = () => env.MONITOR.getByName(name);
  const inside = (action) => runInDurableObject(stub(), action);
  return {
    stub,
    inside,
    report: (addresses) => stub().report({ summary: summaryOf(addresses), revision: 0 }),
    rows: () => inside((_object, { storage }) => Object.fromEntries(storage.kv.list())),
    async crash() {
      await inside((_object, ctx) => ctx.storage.sync());
      await inside((_object, ctx) => ctx.abort("crash")).catch(() => {});
    },
  };
}

/** Real objects of its own. Each `front()` is a Worker that shares no memory with the others, like a new isolate. */
export function newSite(options = {}, moreBindings = {}) {
  const prefix = crypto.randomUUID();
  const monitor = newMonitor();
  const askedKeys = new Set();
  const keyObject = (key) => {
    askedKeys.add(key);
    return env.KEYS.getByName(prefix + key);
  };

  function front(deployed = {}) {
    const worker = createWorker({
      origin: { fetch: async () => new Response("ok") },
      ...options,
      ...deployed,
      settings: { timeout: "30s", ...options.settings },
    });
    const bindings = {
      KEYS: { getByName: keyObject },
      MONITOR: { getByName: monitor.stub },
      ADMIN_TOKEN: env.ADMIN_TOKEN,
      ...moreBindings,
    };
    const send = (path, init) =>
      worker.fetch(
        new Request(path.replace(/^\//, "https://example.com/"), init),
        bindings,
        createExecutionContext(),
      );
    const visit = (address = "192.0.2.7") => send("/", { headers: { "CF-Connecting-IP": address } });
    return {
      visit,
      send,
      async metrics() {
        const headers = { Authorization: `Bearer ${env.ADMIN_TOKEN}` };
        return (await send("/_weir/metrics", { headers })).text();
      },
      status: async (address?) => (await visit(address)).status,
      async call(operation, body = {}) {
        const headers = { Authorization: `Bearer ${env.ADMIN_TOKEN}` };
        return (
          await send(`/_weir/v1/${operation}`, { method: "POST", headers, body: JSON.stringify(body) })
        ).json();
      },
    };
  }
  return { front, monitor, askedKeys };
}

export async function statusesOf(front, count, address?) {
  const counts = {};
  for (const status of await Promise.all(Array.from({ length: count }, () => front.status(address))))
    counts[status] = (counts[status] ?? 0) + 1;
  return counts;
}

/** `expect.poll` would move the controlled clock. */
export async function until(holds) {
  for (let tries = 0; tries < 600; tries++) {
    if (await holds()) return;
    await scheduler.wait(50);
  }
  throw new Error(`never held: ${holds}`);
}
