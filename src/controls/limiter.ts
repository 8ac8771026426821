import { decide } from "../limiter/decide.ts";
import { type LimiterParts, limiterHandlers } from "../limiter/handlers.ts";
import type { Operations } from "../operations/interfaces.ts";
import type { Handlers } from "../operations/serve.ts";
import { decideInForce, GRANT_TOLERANCE_MS, isCurrent, readUnder } from "./decide.ts";
import type { LiveControls } from "./live-controls.ts";

/** The operations of the API token, under the policies as an admin has changed them. */
export function limiterHandlersUnder(
  controls: LiveControls,
  parts: Omit<LimiterParts, "policies" | "decideInForce">,
): Handlers<keyof Operations> {
  const handlers = limiterHandlers({
    ...parts,
    decideInForce(checksNow, manner) {
      // Only a configured policy can have been changed.
      if (isCurrent(controls) || !checksNow().some(({ policy }) => controls.policies.find(policy)))
        return decide(parts, checksNow(), manner);
      return decideInForce(controls, parts, () => ({ checks: checksNow() }), manner).then(
        ([, grants]) => grants,
      );
    },
    policies: controls.policies,
  });
  return {
    ...handlers,
    peek: (request) => readUnder(controls, () => handlers.peek(request)),
    getRate: (request) => readUnder(controls, () => handlers.getRate(request)),
    // A charge cannot be made again, and under too low a limit it would draw on top-ups too soon.
    charge: (request) => controls.catchUp(GRANT_TOLERANCE_MS).then(() => handlers.charge(request)),
    settle: (request) => controls.catchUp(GRANT_TOLERANCE_MS).then(() => handlers.settle(request)),
  };
}
