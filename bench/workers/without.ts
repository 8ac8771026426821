import { DurableObject } from "cloudflare:workers";
import * as v from "valibot";
import { rateLimit } from "../../src/client/hono.ts";
import { systemClock } from "../../src/clock.ts";
import { limiterEntries } from "../../src/config/limiter-settings.ts";
import { Policies } from "../../src/config/policy.ts";
import type { KeyObjectProtocol } from "../../src/engine/protocol.ts";
import { objectsBackend } from "../../src/limiter/backends/objects.ts";
import { withRefusalCache } from "../../src/limiter/backends/refusal-cache.ts";
import { withSharedCalls } from "../../src/limiter/backends/shared-calls.ts";
import { type EmbeddedLimiter, embeddedLimiter } from "../../src/limiter/embedded.ts";
import { stubOf } from "../../src/limiter/namespace.ts";
import { withFallback } from "../../src/limiter/outages/fallback.ts";
import { workersHost as host } from "../../src/limiter/workers-host.ts";
import { storageOf } from "../../src/object/key-object.ts";
import { StoredKey } from "../../src/object/stored-key.ts";
import type { Mechanism } from "../mechanisms.ts";
import { createApp } from "./app.ts";
import type { Bindings as MiddlewareBindings } from "./middleware.ts";

/* The middleware, put together from Weir's parts as `connect` and `KeyObject` do it, but with one left out. */

interface Bindings extends MiddlewareBindings {
  WITHOUT: Mechanism;
}

const DEFAULT_TIMEOUT_MS = v.parse(limiterEntries.timeout, undefined);

export class KeyObject extends DurableObject<Bindings> implements KeyObjectProtocol {
  readonly #key = new StoredKey(storageOf(this.ctx), {
    clock: systemClock,
    random: Math.random,
    isCreditOff: this.env.WITHOUT === "credit",
  });

  run(commandsJson: string): Promise<string> {
    return this.#key.run(commandsJson);
  }

  override alarm(): Promise<void> {
    return this.#key.alarm();
  }
}

function assemble({ KEYS, POLICIES, WITHOUT }: Bindings): EmbeddedLimiter {
  const objects = objectsBackend(
    (key) => stubOf<KeyObjectProtocol>(KEYS, key, undefined),
    DEFAULT_TIMEOUT_MS,
    host,
  );
  const shared = WITHOUT === "shared-calls" ? objects : withSharedCalls(objects, host);
  const dependable = withFallback(shared, host);
  const backend = WITHOUT === "refusal-cache" ? dependable : withRefusalCache(dependable, host);
  return embeddedLimiter({ backend, host }, new Policies(POLICIES, "policies"));
}

let limiter: EmbeddedLimiter | undefined;

export default createApp<Bindings>(
  rateLimit({ transport: (c) => (limiter ??= assemble(c.env)), policy: "bench" }),
);
