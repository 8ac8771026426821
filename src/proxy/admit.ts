import { decideBesideNews, isOutOfDate } from "../controls/decide.ts";
import type { LiveControls } from "../controls/live-controls.ts";
import { WeirError } from "../error.ts";
import type { Context } from "../limiter/backend.ts";
import { decide } from "../limiter/decide.ts";
import { Grants } from "../limiter/grants.ts";
import type { Route } from "../rules/route.ts";

/**
 * Decides whether a request may go ahead, and holds it until then. It may if its route forwards it and its checks are
 * granted. An isolate whose controls are out of date calls `routeNow` a second time if they change meanwhile.
 *
 * `request.signal` says that the visitor has left. It is read only for a request that is held, as the runtime makes a
 * request's signal when that is first read.
 */
export async function admit(
  parts: Context & { controls?: LiveControls },
  routeNow: () => Route | Promise<Route>,
  request: { signal?: AbortSignal },
): Promise<{ route: Route; grants: Grants }> {
  const options = { hold: request };
  let route: Route | undefined;
  try {
    if (parts.controls && isOutOfDate(parts.controls))
      return await decideBesideNews(parts.controls, parts, async () => (route = await routeNow()), options);
    route = await routeNow();
    return { route, grants: await decide(parts, route.checks, options) };
  } catch (error) {
    // An object may reject the checks themselves, as when a key has too many policies.
    if (!route || !(error instanceof WeirError)) throw error;
    const { status, message: cause } = error;
    return { route: { ...route, outcome: "reject", status, cause }, grants: new Grants(parts, []) };
  }
}
