import type { KeyObjectProtocol } from "../engine/protocol.ts";
import { isCommonKey } from "../rules/common-keys.ts";
import type { Backend } from "./backend.ts";
import { objectsBackend } from "./backends/objects.ts";
import { refusalCache, withRefusalCache } from "./backends/refusal-cache.ts";
import { withSharedCalls } from "./backends/shared-calls.ts";
import type { Host } from "./host.ts";
import { Memory } from "./leases/memory.ts";
import { withLeases } from "./leases/with-leases.ts";
import { type Namespace, type Placement, stubOf } from "./namespace.ts";
import { type Fallback, newOutages, withFallback } from "./outages/fallback.ts";

export interface ConnectionSettings extends Placement {
  timeoutMs: number;
}

/** What an isolate knows of one set of objects. All of its limiters share this, whatever their timeouts and hints. */
const memoryOn = (host: Host) => ({
  refusals: refusalCache(),
  buckets: new Memory(host),
  outages: newOutages(),
  backendsBySettings: new Map<string, Backend>(),
});

const memories = new WeakMap<Namespace, Map<string | undefined, ReturnType<typeof memoryOn>>>();

/** The backend for a Durable Object namespace. A command meets the wrappers from the last to the first. */
export function connect(
  namespace: Namespace,
  { timeoutMs, jurisdiction, locationHint }: ConnectionSettings,
  host: Host,
): Backend {
  const byJurisdiction = memories.get(namespace) ?? new Map();
  const memory: ReturnType<typeof memoryOn> = byJurisdiction.get(jurisdiction) ?? memoryOn(host);
  memories.set(namespace, byJurisdiction.set(jurisdiction, memory));
  const settings = `${timeoutMs} ${locationHint}`;
  const known = memory.backendsBySettings.get(settings);
  if (known) return known;

  // Any other key has no hint, so that its object is created near the visitor that it counts.
  const placementOf = (key: string): Placement =>
    locationHint && isCommonKey(key) ? { jurisdiction, locationHint } : { jurisdiction };
  const objects = objectsBackend(
    (key) => stubOf<KeyObjectProtocol>(namespace, key, placementOf(key)),
    timeoutMs,
    host,
    (key, command, reply) => dependable.takeLate(key, command, reply),
  );
  const shared = withSharedCalls(objects, host);
  const dependable: Fallback = withFallback(shared, host, memory.buckets, memory.outages);
  const cached = withRefusalCache(dependable, host, memory.refusals);
  const backend = withLeases({ backend: cached, host, owe: dependable.owe }, memory.buckets);
  memory.backendsBySettings.set(settings, backend);
  return backend;
}
