import type { Policies } from "../config/policy.ts";
import type { Context } from "../limiter/backend.ts";
import type { EmbeddedLimiter } from "../limiter/embedded.ts";
import { limiterHandlers } from "../limiter/handlers.ts";
import { serve } from "../operations/serve.ts";
import { METHODS, needsOtherToken, rolesOpening } from "../operations/table.ts";

/** A limiter that answers as the Weir Worker answers `API_TOKEN`. */
export function apiLimiter(context: Context, policies: Policies): EmbeddedLimiter {
  const refusals = METHODS.filter((method) => !rolesOpening(method).includes("api")).map((method) => [
    method,
    () => Promise.reject(needsOtherToken(rolesOpening(method))),
  ]);
  return {
    ...Object.fromEntries(refusals),
    ...serve(limiterHandlers({ ...context, policies, isAdmin: false })),
  };
}
