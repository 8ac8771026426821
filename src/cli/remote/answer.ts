import { type Decision, decision, type JointDecision, jointDecision } from "../../operations/answers.ts";
import type { StatsAnswer, StatsRequest } from "../../operations/monitor.ts";
import { type Method, OPERATIONS } from "../../operations/table.ts";
import { formatDecision, formatJointDecision } from "./decision.ts";
import { formatOutline } from "./outline.ts";
import { formatStats } from "./stats.ts";

/** An answer as text. Most are laid out by their shape alone, so a new operation needs nothing here. */
export function formatAnswer(method: Method, request: object, answer: object): string {
  const schema = OPERATIONS[method].answer;
  if (schema === decision) return formatDecision(answer as Decision);
  if (schema === jointDecision) return formatJointDecision(answer as JointDecision);
  if (method === "stats") return formatStats(answer as StatsAnswer, request as StatsRequest);
  return formatOutline(answer);
}
