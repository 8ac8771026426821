import type { Check } from "../engine/protocol.ts";
import type { Context } from "../limiter/backend.ts";
import { decide, type Manner } from "../limiter/decide.ts";
import type { Grants } from "../limiter/grants.ts";
import type { LiveControls } from "./live-controls.ts";

/*
 * A busy isolate hears of controls from its reports, and no request waits for them. A new or idle one may be out of
 * date. Its requests are then decided under what it knows while it asks the monitor, and are decided again if the news
 * bears on them.
 */

/** A refusal is in no hurry, so it is made only under controls that are all but current. */
const REFUSAL_TOLERANCE_MS = 2000;
/**
 * On a quiet site every page meets an idle isolate, and should not wait for a distant monitor. So for this long, the first
 * request goes ahead of the news. Any that follow it wait, as they may be the flood that was banned.
 */
export const GRANT_TOLERANCE_MS = 60_000;

export const isCurrent = ({ overdueMs }: LiveControls) => overdueMs <= REFUSAL_TOLERANCE_MS;

/** What the controls in force make of a request. */
export interface Checked {
  checks: Check[];
  /** The request does not go ahead, whatever its checks are granted. */
  isTurnedAway?: boolean;
}

/** Routes a request and decides it. It gives the route that the grants belong to. */
export async function decideInForce<Routed extends Checked>(
  controls: LiveControls,
  context: Context,
  routeNow: () => Routed | Promise<Routed>,
  manner?: Manner,
): Promise<[Routed, Grants]> {
  if (!isCurrent(controls)) {
    const deciding = decideBesideNews(controls, context, routeNow, manner);
    // What is granted to a client that leaves before the news has come must still be ended.
    context.host.waitUntil(deciding.catch(() => {}));
    return deciding;
  }
  const route = await routeNow();
  return [route, await decide(context, route.checks, manner)];
}

async function decideBesideNews<Routed extends Checked>(
  controls: LiveControls,
  context: Context,
  routeNow: () => Routed | Promise<Routed>,
  manner?: Manner,
): Promise<[Routed, Grants]> {
  const { overdueMs, inForce } = controls;
  const hasHeadStart = overdueMs <= GRANT_TOLERANCE_MS && controls.takeHeadStart();
  const news = hasHeadStart ? undefined : controls.catchUp(REFUSAL_TOLERANCE_MS);
  const route = await routeNow();
  const needsNewsFirst = route.checks.some(hasHeadStart ? mayBlock : cannotBeTakenBack);
  const grants = needsNewsFirst ? undefined : await decide(context, route.checks, manner);
  if (hasHeadStart && grants?.isGranted && !route.isTurnedAway) return [route, grants];

  await (news ?? controls.catchUp(REFUSAL_TOLERANCE_MS));
  const latest = controls.inForce === inForce ? route : await routeNow();
  if (grants && !manner?.timedOut?.aborted && isSameRoute(route, latest)) return [route, grants];
  await grants?.giveBack();
  return [latest, await decide(context, latest.checks, manner)];
}

const isSameRoute = (a: Checked, b: Checked) =>
  a === b || (a.isTurnedAway === b.isTurnedAway && JSON.stringify(a.checks) === JSON.stringify(b.checks));

const mayBlock = ({ blockForMs }: Check) => blockForMs;

/** A block that has begun, a wait and an answer to an id all outlast a refund. */
const cannotBeTakenBack = ({ blockForMs, maxWaitMs, id }: Check) => Boolean(blockForMs || maxWaitMs || id);

/** Reads while it asks for news that is overdue, and reads again if there was any. */
export async function readUnder<Answer>(
  controls: LiveControls,
  read: () => Promise<Answer>,
): Promise<Answer> {
  const { inForce } = controls;
  const [answer] = await Promise.all([read(), controls.catchUp(REFUSAL_TOLERANCE_MS)]);
  return controls.inForce.config === inForce.config ? answer : read();
}
