import type { Check } from "../engine/protocol.ts";
import type { Context } from "../limiter/backend.ts";
import { type DecideOptions, decide } from "../limiter/decide.ts";
import type { Grants } from "../limiter/grants.ts";
import type { Origin } from "../rules/origins.ts";
import type { LiveControls } from "./live-controls.ts";

/*
 * A busy isolate hears of controls from its reports, and no request waits for them. A new or idle one may be out of
 * date. Its requests are then decided under what it knows while it asks the monitor, and are decided again if the news
 * bears on them.
 */

/** A refusal is in no hurry, so it is made only under controls that are all but current. */
export const REFUSAL_TOLERANCE_MS = 2000;
/** For this long, one request goes ahead of the news even though its policies are exact. */
export const GRANT_TOLERANCE_MS = 60_000;

export const isOutOfDate = ({ overdueMs }: LiveControls) => overdueMs > REFUSAL_TOLERANCE_MS;

/** What the controls in force make of a request. One with a `status` is turned away, whatever it is granted. */
interface Routed {
  checks: Check[];
  status?: number;
  origin?: Origin;
}

/** Decides a request in an isolate that is out of date. It gives the route that the grants belong to. */
export function decideBesideNews<Route extends Routed>(
  controls: LiveControls,
  context: Context,
  routeNow: () => Route | Promise<Route>,
  options: DecideOptions,
): Promise<{ route: Route; grants: Grants }> {
  async function decideOnceOrTwice() {
    const { inForce } = controls;
    const route = await routeNow();
    const hasHeadStart = controls.takeHeadStart(headStartOf(route.checks, controls.overdueMs), route.origin);
    const news = hasHeadStart ? undefined : controls.catchUp(REFUSAL_TOLERANCE_MS);
    const needsNewsFirst = route.checks.some(hasHeadStart ? mayBlock : cannotBeTakenBack);
    const grants = needsNewsFirst ? undefined : await decide(context, route.checks, options);
    if (hasHeadStart && grants?.isGranted && !route.status) return { route, grants };

    await (news ?? controls.catchUp(REFUSAL_TOLERANCE_MS));
    const latest = controls.inForce === inForce ? route : await routeNow();
    if (grants && !options.timedOut?.aborted && isSameRoute(route, latest)) return { route, grants };
    await grants?.giveBack();
    return { route: latest, grants: await decide(context, latest.checks, options) };
  }
  const deciding = decideOnceOrTwice();
  // What is granted to a visitor who leaves before the news has come must still be ended.
  context.host.waitUntil(deciding.catch(() => {}));
  return deciding;
}

/**
 * On a quiet site every page meets an idle isolate, and should not wait for a distant monitor. So this many requests go
 * ahead, and their report brings the news. Any more wait, as they may be the flood that was banned. Under an overdraft,
 * that is as many as may go ahead of the key's object.
 */
function headStartOf(checks: Check[], overdueMs: number): number {
  const overdrafts = checks.map((check) => (cannotBeTakenBack(check) ? 0 : (check.overdraft ?? 0)));
  return Math.max(checks.length > 0 ? Math.min(...overdrafts) : 0, overdueMs <= GRANT_TOLERANCE_MS ? 1 : 0);
}

const isSameRoute = (a: Routed, b: Routed) =>
  a === b || (a.status === b.status && JSON.stringify(a.checks) === JSON.stringify(b.checks));

const mayBlock = ({ blockForMs }: Check) => blockForMs;

/** A block that has begun, a wait and an answer to an id all outlast a refund. */
const cannotBeTakenBack = ({ blockForMs, maxWaitMs, id }: Check) => Boolean(blockForMs || maxWaitMs || id);
