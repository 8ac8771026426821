import { bundle } from "../../harness/bundle.ts";
import { startOrigin } from "../../harness/origin.ts";
import { Runtime, weir } from "../../harness/runtime.ts";
import { type Caller, inParallel } from "./caller.ts";
import type { Probe } from "./probe.ts";
import { CAPACITY } from "./quotas.ts";

/** Weir as a proxy in front of a real origin. */
export interface Site {
  runtime: Runtime;
  /** Each front Worker's URL. They all share one namespace. */
  urls(): string[];
  /** The caller's requests that have reached the origin. */
  admitted(caller: Caller): number;
  probe(caller: Caller): Promise<Probe>;
  /** Visits until the caller is refused, and gives up at twice the capacity. */
  drain(caller: Caller): Promise<void>;
}

interface SiteOptions {
  /** Each applies to the path of its name. */
  policies: Record<string, object>;
  vars?: object;
  fronts?: number;
  /** The Worker, which must answer probes. */
  entry?: string;
}

export async function withSite(options: SiteOptions, use: (site: Site) => Promise<void>): Promise<void> {
  const { policies, vars, fronts = 1, entry = "bench/chaos/workers/probed.ts" } = options;
  const script = await bundle(entry);
  const arrivals = new Map<unknown, number>();
  const origin = await startOrigin(({ headers: { "x-forwarded-for": address } }, response) => {
    arrivals.set(address, (arrivals.get(address) ?? 0) + 1);
    response.end("ok");
  });
  const rules = Object.keys(policies).map((policy) => ({ path: `/${policy}`, policy }));
  const allVars = { ORIGIN: origin.url, POLICIES: policies, RULES: rules, ...vars };
  const names = Array.from({ length: fronts }, (_, index) => `front-${index}`);
  const workers = await Promise.all(names.map((name) => weir(allVars, { name, objectsOf: names[0] })));
  const runtime = await Runtime.start(...workers.map((worker) => ({ ...worker, script })));
  try {
    await use({
      runtime,
      urls: () => names.map((name) => runtime.urlOf(name)),
      admitted: ({ address }) => arrivals.get(address) ?? 0,
      async probe({ key }) {
        const response = await fetch(runtime.url, { headers: { "Probe-Key": key } });
        return (await response.json()) as Probe;
      },
      drain: (caller) => inParallel(8, 2 * CAPACITY, async () => (await caller.visit(runtime.url)) === 200),
    });
  } finally {
    await runtime.stop();
    await origin.stop();
  }
}
