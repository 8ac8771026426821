import { decideBesideNews, isOutOfDate } from "../controls/decide.ts";
import type { LiveControls } from "../controls/live-controls.ts";
import { WeirError } from "../error.ts";
import type { Context } from "../limiter/backend.ts";
import { decide } from "../limiter/decide.ts";
import { Grants } from "../limiter/grants.ts";
import { type Host, newId } from "../limiter/host.ts";
import type { Forwarding, Route } from "../rules/route.ts";

interface Decided {
  route: Route;
  grants: Grants;
}

/** A request may go ahead if its route forwards it and its checks are granted. */
export const isAdmitted = <Request extends Decided>(
  request: Request,
): request is Request & { route: Forwarding } =>
  request.route.outcome === "forward" && request.grants.isGranted;

/**
 * Decides a request, and holds it until its permits are due. An isolate whose controls are out of date calls `routeNow`
 * a second time if they change meanwhile.
 *
 * `request.signal` says that the visitor has left. It is read only for a request that is held, as the runtime makes a
 * request's signal when that is first read.
 */
export async function admit(
  parts: Context & { controls?: LiveControls },
  routeNow: () => Route | Promise<Route>,
  request: { signal?: AbortSignal },
): Promise<Decided> {
  const options = { hold: request };
  let route: Route | undefined;
  try {
    if (parts.controls && isOutOfDate(parts.controls))
      return await decideBesideNews(
        parts.controls,
        parts,
        async () => (route = withIds(await routeNow(), parts.host)),
        options,
      );
    route = withIds(await routeNow(), parts.host);
    return { route, grants: await decide(parts, route.checks, options) };
  } catch (error) {
    // An object may reject the checks themselves, as when a key has too many policies.
    if (!route || !(error instanceof WeirError)) throw error;
    const { status, message: cause } = error;
    return { route: { ...route, outcome: "reject", status, cause }, grants: new Grants(parts, []) };
  }
}

/** An estimate needs an id to be settled by. No other check gets one, as each id costs a written row. */
function withIds(route: Route, host: Host): Route {
  for (const check of route.checks) if (check.isEstimate) check.id = newId(host);
  return route;
}
