import { decide } from "../limiter/decide.ts";
import { type LimiterParts, limiterHandlers } from "../limiter/handlers.ts";
import type { Operations } from "../operations/interfaces.ts";
import type { Handlers } from "../operations/serve.ts";
import { decideBesideNews, GRANT_TOLERANCE_MS, isOutOfDate, REFUSAL_TOLERANCE_MS } from "./decide.ts";
import type { LiveControls } from "./live-controls.ts";

/** The operations of the API token, under the policies as an admin has changed them. */
export function limiterHandlersUnder(
  controls: LiveControls,
  parts: Omit<LimiterParts, "policies">,
): Handlers<keyof Operations> {
  const { policies } = controls;
  const handlers = limiterHandlers({ ...parts, policies }, (checksNow, options) =>
    // Only a configured policy can have been changed.
    isOutOfDate(controls) && checksNow().some(({ policy }) => policies.find(policy))
      ? decideBesideNews(controls, parts, () => ({ checks: checksNow() }), options).then(
          ({ grants }) => grants,
        )
      : decide(parts, checksNow(), options),
  );

  /** Reads while it asks for news that is overdue, and reads again if there was any. */
  async function readBesideNews<Answer>(read: () => Promise<Answer>): Promise<Answer> {
    const { config } = controls.inForce;
    const [answer] = await Promise.all([read(), controls.catchUp(REFUSAL_TOLERANCE_MS)]);
    return controls.inForce.config === config ? answer : read();
  }

  return {
    ...handlers,
    peek: (request) => readBesideNews(() => handlers.peek(request)),
    getRate: (request) => readBesideNews(() => handlers.getRate(request)),
    usage: (request) => readBesideNews(() => handlers.usage(request)),
    // A charge cannot be made again, and under too low a limit it would draw on top-ups too soon.
    charge: (request) => controls.catchUp(GRANT_TOLERANCE_MS).then(() => handlers.charge(request)),
    settle: (request) => controls.catchUp(GRANT_TOLERANCE_MS).then(() => handlers.settle(request)),
  };
}
