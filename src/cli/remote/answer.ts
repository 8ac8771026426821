import * as v from "valibot";
import { type Decision, decision, type JointDecision, jointDecision } from "../../operations/answers.ts";
import { type StatsRequest, statsAnswer } from "../../operations/monitor.ts";
import { type Method, OPERATIONS } from "../../operations/table.ts";
import { formatDecision, formatJointDecision } from "./decision.ts";
import { formatOutline } from "./outline.ts";
import { formatStats } from "./stats.ts";

/** An answer as text. Most are laid out by their shape alone, so a new operation needs nothing here. */
export function formatAnswer(method: Method, request: object, answer: object): string {
  const schema = OPERATIONS[method].answer;
  if (schema === decision) return formatDecision(answer as Decision);
  if (schema === jointDecision) return formatJointDecision(answer as JointDecision);
  // Parsing fills in the counts that the last release does not keep.
  if (method === "stats") return formatStats(v.parse(statsAnswer, answer), request as StatsRequest);
  return formatOutline(answer);
}
