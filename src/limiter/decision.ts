import type { BucketDecision, Check } from "../engine/protocol.ts";
import type { Decision, JointDecision } from "../operations/answers.ts";

/** Whether the checks of one key were refused. A shadow policy refuses nobody. */
export function isRefused(checks: Check[], decisions: BucketDecision[]): boolean {
  return decisions.some(({ reason }, index) => reason && !checks[index]?.shadow);
}

/** A bucket's decision as callers see it: with its policy and key, under shadow mode, and without the grant. */
export function toDecision(
  { policy, key, shadow }: Pick<Check, "policy" | "key" | "shadow">,
  given: BucketDecision,
): Decision {
  const { reason, limit, periodMs, used, remaining, resetMs, retryAfterMs, waitMs } = given;
  const decision: Decision = {
    allowed: !reason,
    policy,
    key,
    limit,
    periodMs,
    used,
    remaining,
    resetMs,
    retryAfterMs,
    waitMs,
  };
  if (reason) decision.reason = reason;
  else if (given.id !== undefined) decision.id = given.id;
  if (given.unit) decision.unit = given.unit;
  if (given.paused) decision.paused = true;
  if (given.replayed) decision.replayed = true;
  if (given.degraded) decision.degraded = true;
  if (given.estimated) decision.estimated = true;
  if (!shadow) return decision;
  return {
    ...decision,
    allowed: true,
    retryAfterMs: 0,
    waitMs: 0,
    shadow: true,
    ...(reason && { wouldRefuse: true }),
  };
}

export function join(decisions: Decision[]): JointDecision {
  const waitMs = decisions.reduce((longest, decision) => Math.max(longest, decision.waitMs), 0);
  if (decisions.every(({ allowed }) => allowed)) return { allowed: true, retryAfterMs: 0, waitMs, decisions };
  const retryAfterMs = decisions.reduce(
    (longest, one) => Math.max(longest, one.retryAfterMs ?? Infinity),
    waitMs,
  );
  return {
    allowed: false,
    retryAfterMs: retryAfterMs === Infinity ? null : retryAfterMs,
    waitMs: 0,
    decisions,
  };
}
