import type { Check } from "../engine/protocol.ts";
import type { Backend } from "../limiter/backend.ts";
import { type Decide, decideAtOnce, type Try } from "../limiter/decide.ts";
import { isRefused } from "../limiter/decision.ts";
import { EVERYTHING, release } from "../limiter/release.ts";
import type { Verdicts } from "../limiter/verdicts.ts";
import type { LiveControls } from "./live-controls.ts";

/*
 * A busy isolate hears of controls from its reports, and no request waits for them. A new or idle one may be out of
 * date. Its requests are then decided under what it knows while it asks the monitor, and are decided again if the news
 * bears on them.
 */

/** A refusal is in no hurry, so it is made only under controls that are all but current. */
const REFUSAL_TOLERANCE_MS = 2000;
/** On a quiet site every page meets an idle isolate, and most of them should not wait for a distant monitor. */
export const GRANT_TOLERANCE_MS = 60_000;

/** Call this in the same turn as the controls are read, so that it knows how old they were. */
export function decideUnder(controls: LiveControls, backend: Backend): Decide {
  const { overdueMs, inForce } = controls;
  if (overdueMs <= REFUSAL_TOLERANCE_MS) return decideAtOnce;
  const news = overdueMs > GRANT_TOLERANCE_MS ? controls.catchUp(GRANT_TOLERANCE_MS) : undefined;

  async function stands({ checks, checksNow }: Try): Promise<boolean> {
    await (news ?? controls.catchUp(REFUSAL_TOLERANCE_MS));
    return controls.inForce === inForce || JSON.stringify(checks) === JSON.stringify(await checksNow());
  }

  return async (one) => {
    if (news && one.checks?.some(cannotBeTakenBack)) return (await stands(one)) ? one.ask(false) : undefined;
    const verdicts = await one.ask(news !== undefined);
    const isGranted = one.checks !== undefined && !isAnyRefused(verdicts);
    if ((isGranted && !news) || (await stands(one))) return verdicts;
    if (isGranted) await release(backend, verdicts, EVERYTHING);
    return undefined;
  };
}

/** Reads while it asks for news that is overdue, and reads again if there was any. */
export async function readUnder<Answer>(
  controls: LiveControls,
  read: () => Promise<Answer>,
): Promise<Answer> {
  const { inForce } = controls;
  const [answer] = await Promise.all([read(), controls.catchUp(REFUSAL_TOLERANCE_MS)]);
  return controls.inForce.config === inForce.config ? answer : read();
}

/** A block that has begun, a wait and an answer to an id all outlast a refund. */
const cannotBeTakenBack = ({ blockForMs, maxWaitMs, id }: Check) => Boolean(blockForMs || maxWaitMs || id);

const isAnyRefused = (verdicts: Verdicts) => isRefused([...verdicts.keys()], [...verdicts.values()]);
