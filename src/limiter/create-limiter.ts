import * as v from "valibot";
import { limiterEntries } from "../config/limiter-settings.ts";
import { parse } from "../config/parse.ts";
import { Policies } from "../config/policy.ts";
import { fields } from "../config/values.ts";
import { WeirError } from "../error.ts";
import { connect } from "./connect.ts";
import { type EmbeddedLimiter, embeddedLimiter, type LimiterOptions } from "./embedded.ts";
import type { Namespace } from "./namespace.ts";
import { workersHost } from "./workers-host.ts";

const limiterOptions = fields({ policies: v.optional(v.unknown(), {}), ...limiterEntries });

/** This keeps the limiter that was last made for each namespace, and the options that it was made from. */
const lastMade = new WeakMap<Namespace, { options: LimiterOptions; limiter: EmbeddedLimiter }>();
const parsedPolicies = new WeakMap<object, Policies>();

/**
 * A limiter inside your own Worker, which must export `KeyObject` and bind it as `namespace`.
 * Calling this for each request is fine: caches belong to the namespace, and one `policies` object is parsed once.
 *
 * @example
 * ```ts
 * const policies = { api: { limit: 100, period: "1m" } };
 * const { allowed } = await createLimiter(env.KEYS, { policies }).check({ policy: "api", key: user.id });
 * ```
 */
export function createLimiter(namespace: Namespace, options: LimiterOptions = {}): EmbeddedLimiter {
  const last = lastMade.get(namespace);
  if (last && isSameOptions(last.options, options)) return last.limiter;
  const limiter = makeLimiter(namespace, options);
  lastMade.set(namespace, { options: { ...options }, limiter });
  return limiter;
}

function isSameOptions(a: LimiterOptions, b: LimiterOptions): boolean {
  const names = Object.keys(b ?? {}) as (keyof LimiterOptions)[];
  return names.length === Object.keys(a).length && names.every((name) => name in a && a[name] === b[name]);
}

function makeLimiter(namespace: Namespace, options: LimiterOptions): EmbeddedLimiter {
  if (typeof namespace?.getByName !== "function") {
    throw new WeirError(
      500,
      "createLimiter: expected a Durable Object binding to the class KeyObject, such as env.KEYS",
    );
  }
  const {
    policies: stated,
    timeout: timeoutMs,
    ...placement
  } = parse(limiterOptions, options, "createLimiter");
  const policies = parsedPolicies.get(stated as object) ?? new Policies(stated, "policies");
  parsedPolicies.set(stated as object, policies);
  const backend = connect(namespace, { timeoutMs, ...placement }, workersHost);
  return embeddedLimiter({ backend, host: workersHost }, policies);
}
