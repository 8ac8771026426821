import { WeirError } from "../error.ts";
import type { Decision } from "../operations/answers.ts";

/** A refusal, for the calls that have no other way to tell of one. Its `cause` is the decision. */
export function refusalError(decision: Decision): WeirError {
  const { policy, reason, retryAfterMs } = decision;
  const retry = retryAfterMs ? `; try again in ${retryAfterMs} ms` : "";
  return new WeirError(reason === "unavailable" ? 503 : 429, `"${policy}" refused: ${reason}${retry}`, {
    cause: decision,
  });
}
