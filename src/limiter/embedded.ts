import type { Policies, PolicyInput } from "../config/policy.ts";
import type { SettingsInput } from "../config/settings.ts";
import { API_REQUESTS } from "../operations/api-operations.ts";
import type { KeyAdminOperations, Operations } from "../operations/interfaces.ts";
import { KEY_ADMIN_REQUESTS } from "../operations/key-admin-operations.ts";
import { serveFrom } from "../operations/serve.ts";
import { guessWithoutRules } from "../rules/suggest-keys.ts";
import { keyAdminHandlers } from "./admin-handlers.ts";
import type { Context } from "./backend.ts";
import { limiterHandlers } from "./handlers.ts";
import { catchingMistakes } from "./mistakes.ts";

export interface LimiterOptions extends Pick<SettingsInput, "timeout" | "jurisdiction" | "locationHint"> {
  policies?: Record<string, PolicyInput>;
}

/** Every operation on keys. There are no tokens, as the code that holds it is trusted. */
export type EmbeddedLimiter = Operations & KeyAdminOperations;

export function embeddedLimiter(context: Context, policies: Policies): EmbeddedLimiter {
  const parts = { ...context, policies, isAdmin: true, rules: [], guessKeys: guessWithoutRules };
  const handlers = catchingMistakes({ ...limiterHandlers(parts), ...keyAdminHandlers(parts) }, parts);
  return serveFrom({ ...API_REQUESTS, ...KEY_ADMIN_REQUESTS }, handlers);
}
