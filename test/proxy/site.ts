import { createExecutionContext } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { decodeCommands } from "../../src/engine/wire.ts";
import { createWorker } from "../../src/worker.ts";

export const ADDRESS = "192.0.2.7";
export const perHour = (limit, more = {}) => ({ algorithm: "sliding-window", limit, period: "1h", ...more });

/** The real namespace, with objects of its own for each site, and a note of each call. */
function ownNamespace(calls, prefix, jurisdiction?) {
  return {
    jurisdiction: (name) => ownNamespace(calls, prefix, name),
    getByName: (key) => ({
      run(json) {
        calls.push({ key, jurisdiction, ops: decodeCommands(json).map(({ op }) => op) });
        return env.KEYS.getByName(`${prefix} ${jurisdiction} ${key}`).run(json);
      },
    }),
  };
}

/** The Worker with this configuration, before an origin that answers with the status in `X-Status`. */
export function createSite({
  policies = { site: perHour(2) },
  rules,
  settings = {},
  answer = answerAsAsked,
  ...options
}) {
  const calls = [];
  const reached = [];
  const origin = {
    async fetch(url, init) {
      const request = new Request(url, init);
      reached.push(request);
      return answer(request);
    },
  };
  // The deadline is generous, so that a loaded machine cannot turn a decision into a degraded one.
  const worker = createWorker({
    origin,
    ...options,
    policies,
    rules,
    settings: { timeout: "30s", ...settings },
  });
  const bindings = { KEYS: ownNamespace(calls, crypto.randomUUID()), ADMIN_TOKEN: env.ADMIN_TOKEN };

  const send = async (target = "/", { ip = ADDRESS, headers = {}, ...init } = {}) => {
    const url = target.startsWith("/") ? `https://example.com${target}` : target;
    const request = new Request(url, { headers, ...init });
    if (ip) request.headers.set("CF-Connecting-IP", ip);
    return worker.fetch(request, bindings, createExecutionContext());
  };
  const status = async (target?, init?) => (await send(target, init)).status;
  const statuses = async (count, target?, init?) => {
    const all = [];
    while (all.length < count) all.push(await status(target, init));
    return all;
  };
  const call = async (operation, body) => {
    const headers = { Authorization: `Bearer ${env.ADMIN_TOKEN}` };
    const init = { method: "POST", headers, body: JSON.stringify(body) };
    return (await send(`/_weir/v1/${operation}`, init)).json();
  };
  const remaining = async (policy, key) => (await call("peek", { policy, key, cost: 0 })).remaining;
  return { send, status, statuses, call, remaining, calls, reached, bindings };
}

function answerAsAsked({ headers }) {
  const location = headers.has("X-Location") ? { Location: headers.get("X-Location") } : {};
  return new Response("ok", { status: Number(headers.get("X-Status") ?? 200), headers: location });
}

/** What one rule makes of a request: the key whose object is asked, "skipped", or the 4xx and its detail. */
export async function outcomeOf(rule, target?, init?) {
  const site = createSite({ rules: { policy: "site", ...rule } });
  const response = await site.send(target, init);
  if (response.ok) return site.calls.map(({ key }) => key).join() || "skipped";
  return `${response.status} ${(await response.json()).detail}`;
}
