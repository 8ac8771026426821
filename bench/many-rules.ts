import { type Contender, type Quota, service } from "./contenders.ts";

/** Rules of the kinds that a large API has. Most share their start with the request's path, and some have none. */
const KINDS = [
  (n: number) => ({ path: `/api/v1/things-${n}/:id` }),
  (n: number) => ({ path: `/api/v1/orders/{id}/step-${n}`, method: ["GET", "POST"] }),
  (n: number) => ({ path: [`/:tenant/reports-${n}/*`, `*.type${n}`] }),
  (n: number) => ({ path: "/api/*", host: `shop-${n}.example.com` }),
  (n: number) => ({ path: "/api/*", when: [{ header: { "x-plan": `plan-${n}` } }, { query: { plan: n } }] }),
];

/** The proxy under `count` rules, of which only the last matches. */
export function manyRules(count: number, quota: Quota, originUrl: string): Contender {
  const others = Array.from({ length: count - 1 }, (_, n) => KINDS[n % KINDS.length]?.(n));
  const rules = [...others, { path: "/api/v1/orders/:id/cancel" }].map((rule) => ({
    ...rule,
    policy: "bench",
  }));
  const proxy = service(quota);
  const path = "/api/v1/orders/41/cancel";
  return {
    ...proxy,
    label: `Weir, ${count} rules`,
    vars: { ...proxy.vars, ORIGIN: originUrl, RULES: rules },
    path,
    async prepare(url) {
      const response = await fetch(url + path, { headers: { "CF-Connecting-IP": "10.0.0.0" } });
      const body = await response.text();
      if (!response.ok) throw new Error(`the proxy with ${count} rules answered ${response.status}: ${body}`);
      if (!response.headers.has("RateLimit")) throw new Error(`no rule counts ${path}`);
    },
  };
}
