import { WeirError } from "../../error.ts";
import { join } from "../../limiter/decision.ts";
import { logOutage } from "../../log.ts";
import type { Decision, JointDecision } from "../../operations/answers.ts";
import type { CheckRequest } from "../../operations/requests.ts";
import { connect, isEmbedded } from "../transports/transport.ts";
import type { Question } from "./question.ts";

export type Answer = Decision | JointDecision;

/** The answer for a request that passes without being counted. */
export const uncounted = (): JointDecision => join([]);
export const asJoint = (answer: Answer): JointDecision => ("decisions" in answer ? answer : join([answer]));

/** Makes one call. It is the first of a new connection, so it goes straight to a binding and opens no session. */
export function ask({ transport, checks }: Question): Promise<Answer> {
  if (checks.length > 1) return connect(transport)()("checkAll", { checks });
  const check = checks[0] as CheckRequest;
  return isEmbedded(transport) ? transport.check(check) : connect(transport)()("check", check);
}

export function askOrFailOpen(question: Question): Promise<Answer> {
  return ask(question).catch((error) => {
    if (!isOutage(error)) throw error;
    logOutage("failed-open", error);
    return uncounted();
  });
}

/** A mistake must never count as an outage, or it would switch the limit off for good. */
function isOutage(error: unknown): boolean {
  if (!(error instanceof WeirError)) return false;
  const cause = error.cause as { name?: string; status?: number } | undefined;
  // A gateway that cannot reach Weir answers in its place, with a 5xx. Any other status means that the URL is wrong.
  if (error.status === 502) return (cause?.status ?? 0) >= 500;
  // A binding also fails on a request that it cannot send, such as one that holds a symbol.
  return error.status === 503 && cause?.name !== "DataCloneError";
}
