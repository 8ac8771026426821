import type { Decision, JointDecision } from "../../operations/answers.ts";
import { formatCount } from "../../wording.ts";
import { formatSpan } from "../format.ts";
import { plainText } from "../terminal.ts";

/** One line, which starts with "Allowed" or "Refused". */
export function formatDecision(decision: Decision): string {
  const { allowed, reason, policy, key, limit, used, remaining, resetMs, unit, id } = decision;
  // Top-ups and debt make what is used and what is left add up to something other than the limit.
  const left =
    used === undefined || used + remaining === limit
      ? `${formatCount(remaining)} of ${formatCount(limit)} ${unit ? "slots free" : "left"}`
      : `${formatCount(used)} of ${formatCount(limit)} used and ${formatCount(remaining)} left`;
  // Slots come back when they are released, and no time tells when that will be.
  const refill = resetMs > 0 && !unit ? `, full in ${formatSpan(resetMs)}` : "";
  const sentences = [
    `${allowed ? "Allowed" : `Refused (${reason})`}: ${key} under ${policy}.`,
    // With no object to ask and no fallback, the numbers are placeholders.
    reason !== "unavailable" && `${left}${refill}.`,
    timing(decision),
    id !== undefined && `Its id is ${id}.`,
    decision.paused && "The key is paused.",
    decision.replayed && "This id was granted before, so nothing more was spent.",
    decision.wouldRefuse && `Only shadow mode let it through (${reason}).`,
    decision.estimated && "What is left is an estimate.",
    decision.degraded && "The key's object did not make this decision.",
  ];
  return plainText(sentences.filter(Boolean).join(" "));
}

export function formatJointDecision(joint: JointDecision): string {
  const outcome = [joint.allowed ? "Allowed." : "Refused, so nothing was spent.", timing(joint)];
  const lines = joint.decisions.map((decision) => `  ${formatDecision(decision)}`);
  return [outcome.filter(Boolean).join(" "), ...lines].join("\n");
}

function timing({ allowed, retryAfterMs, waitMs }: Decision | JointDecision): string {
  if (allowed) return waitMs > 0 ? `It comes with a wait of ${formatSpan(waitMs)}.` : "";
  return retryAfterMs === null ? "Waiting will not help." : `Try again in ${formatSpan(retryAfterMs)}.`;
}
