import { bundle } from "../harness/bundle.ts";
import type { Checkout } from "../harness/release.ts";
import { API_TOKEN, type WorkerSpec } from "../harness/runtime.ts";
import { type ShippedVars, shippedVars } from "../harness/shipped.ts";
import type { Mechanism } from "./mechanisms.ts";

/** One Worker that is put under load. */
export interface Contender {
  label: string;
  role: "weir" | "peer" | "ceiling";
  entry: string;
  /** The commit that it is built from. By default it is built from the working tree. */
  checkout?: Checkout;
  /** Durable Object classes, by binding. */
  objects?: Record<string, string>;
  vars?: object;
  /** For one whose vars come from a wrangler.toml, those of the commit in this directory. */
  varsIn?(directory: string): object;
  /** It holds leases, whose calls are further apart than a round is long. Only the distance part counts those. */
  isLeasing?: boolean;
  hasOverdraft?: boolean;
  /** The contender whose answer it sends, with no limiter. */
  model?: Contender;
  /** What a visit asks for. By default it is "/". */
  path?: string;
  /** Readies the Worker, and throws if it is not in the state that the workload claims. Runs around each round. */
  prepare?(url: string): Promise<void>;
}

export interface Quota {
  limit: number;
  periodMs: number;
}

const MIDDLEWARE_ENTRY = "bench/workers/middleware.ts";
const KEYS = { KEYS: "KeyObject" };
const policiesOf = ({ limit, periodMs }: Quota, more = {}) => ({
  bench: { limit, period: `${periodMs}ms`, ...more },
});

export const EMPTY_CALL: Contender = {
  label: "one empty object call",
  role: "ceiling",
  entry: "bench/workers/empty-call.ts",
  objects: KEYS,
};

export const passThrough = (originUrl: string): Contender => ({
  label: "plain pass-through",
  role: "ceiling",
  entry: "bench/workers/pass-through.ts",
  vars: { ORIGIN: originUrl },
});

export const rewriting = (originUrl: string): Contender => ({
  ...passThrough(originUrl),
  label: "a proxy that only rewrites headers",
  entry: "bench/workers/rewriting.ts",
});

/** The application with no limiter, sending what the model sends. */
export const sameBytes = (model: Contender): Contender => ({
  label: "the same bytes with no limiter",
  role: "ceiling",
  entry: "bench/workers/same-bytes.ts",
  model,
});

export const peer = ({ limit, periodMs }: Quota): Contender => ({
  label: "hono-rate-limiter",
  role: "peer",
  entry: "bench/workers/peer.ts",
  objects: KEYS,
  vars: { QUOTA: { limit, windowMs: periodMs } },
});

export const middleware = (quota: Quota, policyFields = {}): Contender => ({
  label: "Weir",
  role: "weir",
  entry: MIDDLEWARE_ENTRY,
  objects: KEYS,
  vars: { POLICIES: policiesOf(quota, policyFields) },
});

/** The middleware under the policy that the shipped wrangler.toml has for visitors. */
export const overdrawing = (): Contender => ({
  label: "Weir, with the shipped `overdraft`",
  role: "weir",
  entry: MIDDLEWARE_ENTRY,
  objects: KEYS,
  vars: { POLICIES: { bench: shippedVars().POLICIES.visitors } },
  hasOverdraft: true,
});

/** The Weir Worker with one policy and no origin, so that it serves the JSON API. */
export const service = (quota: Quota): Contender => ({
  label: "Weir",
  role: "weir",
  entry: "src/index.ts",
  objects: { ...KEYS, MONITOR: "MonitorObject" },
  vars: { API_TOKEN, POLICIES: policiesOf(quota) },
});

/** Gives the vars that differ from the shipped ones. */
export type Change = (vars: ShippedVars) => Partial<ShippedVars>;

/** The Weir Worker with the wrangler.toml that it ships with, and `ORIGIN` set. */
export function shipped(originUrl: string, change?: Change): Contender {
  function varsIn(directory?: string) {
    const vars = shippedVars(directory);
    return { ...vars, ...change?.(vars), ORIGIN: originUrl };
  }
  return {
    label: "Weir as shipped",
    role: "weir",
    entry: "src/index.ts",
    objects: { ...KEYS, MONITOR: "MonitorObject" },
    vars: varsIn(),
    varsIn,
  };
}

/** One of Weir's contenders, with `lease` on its policy. */
export function leasing(contender: Contender): Contender {
  const { POLICIES } = contender.vars as { POLICIES: ReturnType<typeof policiesOf> };
  return {
    ...contender,
    label: `${contender.label}, with lease`,
    vars: { ...contender.vars, POLICIES: { bench: { ...POLICIES.bench, lease: "10s" } } },
    isLeasing: true,
  };
}

/** The contender less each mechanism in turn. Only the plain middleware can be taken apart, so any other gives none. */
export function withoutEach(contender: Contender, mechanisms: Mechanism[]): Contender[] {
  if (contender.entry !== MIDDLEWARE_ENTRY || contender.hasOverdraft) return [];
  return mechanisms.map((mechanism) => ({
    ...contender,
    label: `${contender.label}, without ${mechanism}`,
    entry: "bench/workers/without.ts",
    vars: { ...contender.vars, WITHOUT: mechanism },
  }));
}

/** `entry` may be the source of a Worker that wraps the contender's. */
export async function workerOf(
  name: string,
  { checkout, objects = {}, vars = {} }: Contender,
  entry: Parameters<typeof bundle>[0],
): Promise<WorkerSpec> {
  return {
    name,
    script: await (checkout?.bundle ?? bundle)(entry),
    bindings: { ...vars },
    durableObjects: Object.fromEntries(
      Object.entries(objects).map(([binding, className]) => [binding, { className, useSQLite: true }]),
    ),
  };
}
