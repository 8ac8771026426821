import type { KeyObjectProtocol } from "../engine/protocol.ts";
import type { Backend } from "./backend.ts";
import { localCounts, withFallback } from "./backends/fallback.ts";
import { objectsBackend } from "./backends/objects.ts";
import { refusalCache, withRefusalCache } from "./backends/refusal-cache.ts";
import { withSharedCalls } from "./backends/shared-calls.ts";
import type { Host } from "./host.ts";
import { type Namespace, stubOf } from "./namespace.ts";

export interface ConnectionSettings {
  timeoutMs: number;
  jurisdiction?: string;
}

/** What an isolate knows of one set of objects. All of its limiters share this, whatever their timeouts. */
const memoryOn = (host: Host) => ({
  refusals: refusalCache(),
  local: localCounts(host),
  backendsByTimeout: new Map<number, Backend>(),
});

const memories = new WeakMap<Namespace, Map<string | undefined, ReturnType<typeof memoryOn>>>();

/** The backend for a Durable Object namespace. A command meets the wrappers from the last to the first. */
export function connect(
  namespace: Namespace,
  { timeoutMs, jurisdiction }: ConnectionSettings,
  host: Host,
): Backend {
  const byJurisdiction = memories.get(namespace) ?? new Map();
  const memory: ReturnType<typeof memoryOn> = byJurisdiction.get(jurisdiction) ?? memoryOn(host);
  memories.set(namespace, byJurisdiction.set(jurisdiction, memory));
  const known = memory.backendsByTimeout.get(timeoutMs);
  if (known) return known;

  const objects = objectsBackend(
    (key) => stubOf<KeyObjectProtocol>(namespace, key, jurisdiction),
    timeoutMs,
    host,
  );
  const shared = withSharedCalls(objects, host);
  const dependable = withFallback(shared, host, memory.local);
  const backend = withRefusalCache(dependable, host, memory.refusals);
  memory.backendsByTimeout.set(timeoutMs, backend);
  return backend;
}
