import type { Policies, PolicyInput } from "../config/policy.ts";
import type { SettingsInput } from "../config/settings.ts";
import type { KeyAdminOperations, Operations } from "../operations/interfaces.ts";
import { serve } from "../operations/serve.ts";
import { keyAdminHandlers } from "./admin-handlers.ts";
import type { Context } from "./backend.ts";
import { limiterHandlers } from "./handlers.ts";

export interface LimiterOptions extends Pick<SettingsInput, "timeout" | "jurisdiction" | "locationHint"> {
  policies?: Record<string, PolicyInput>;
}

/** Every operation on keys. There are no tokens, as the code that holds it is trusted. */
export type EmbeddedLimiter = Operations & KeyAdminOperations;

export function embeddedLimiter(context: Context, policies: Policies): EmbeddedLimiter {
  return serve({
    ...limiterHandlers({ ...context, policies, isAdmin: true }),
    ...keyAdminHandlers(context.backend, policies),
  });
}
