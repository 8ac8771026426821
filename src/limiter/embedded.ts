import type { Policies, PolicyInput } from "../config/policy.ts";
import type { SettingsInput } from "../config/settings.ts";
import type { KeyAdminOperations, Operations } from "../operations/interfaces.ts";
import { serve } from "../operations/serve.ts";
import { DEFAULT_IPV6_PREFIX_BITS } from "../rules/address.ts";
import { keyAdminHandlers } from "./admin-handlers.ts";
import type { Context } from "./backend.ts";
import { limiterHandlers } from "./handlers.ts";
import { catchingSlips } from "./slips.ts";

export interface LimiterOptions extends Pick<SettingsInput, "timeout" | "jurisdiction" | "locationHint"> {
  policies?: Record<string, PolicyInput>;
}

/** Every operation on keys. There are no tokens, as the code that holds it is trusted. */
export type EmbeddedLimiter = Operations & KeyAdminOperations;

/** An embedded limiter has no rules, and its middleware groups addresses in the default way. */
const NO_SITE = { rules: [], settings: { ipv6PrefixBits: DEFAULT_IPV6_PREFIX_BITS } };

export function embeddedLimiter(context: Context, policies: Policies): EmbeddedLimiter {
  const parts = { ...context, policies, site: NO_SITE };
  return serve(
    catchingSlips({ ...limiterHandlers({ ...parts, isAdmin: true }), ...keyAdminHandlers(parts) }, parts),
  );
}
