import type { BucketDecision, Check, Figures } from "../engine/protocol.ts";
import type { Decision, JointDecision } from "../operations/answers.ts";

/** Whether the checks of one key were refused. A shadow policy refuses nobody. */
export function isRefused(checks: Check[], verdicts: BucketDecision[]): boolean {
  return verdicts.some(({ reason }, index) => reason && !checks[index]?.shadow);
}

/** An object of the first release does not say what is used, and this is the nearest that its figures give. */
export const usedOf = ({ used, limit, remaining }: Figures) => used ?? Math.max(0, limit - remaining);

/** A verdict as callers see it: with its policy and key, under shadow mode, and without the grant. */
export function toDecision(
  { policy, key, shadow }: Pick<Check, "policy" | "key" | "shadow">,
  verdict: BucketDecision,
): Decision {
  const { reason, limit, periodMs, remaining, resetMs, retryAfterMs, waitMs } = verdict;
  const decision: Decision = {
    allowed: !reason,
    policy,
    key,
    limit,
    periodMs,
    used: usedOf(verdict),
    remaining,
    resetMs,
    retryAfterMs,
    waitMs,
  };
  if (reason) decision.reason = reason;
  else if (verdict.id !== undefined) decision.id = verdict.id;
  if (verdict.unit) decision.unit = verdict.unit;
  if (verdict.paused) decision.paused = true;
  if (verdict.replayed) decision.replayed = true;
  if (verdict.degraded) decision.degraded = true;
  if (verdict.estimated) decision.estimated = true;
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
