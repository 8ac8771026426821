import type { Claim, Grant, Verdict } from "../engine/protocol.ts";
import type { Policy } from "../rules/policy.ts";
import type { Decision, JointDecision } from "./answers.ts";

/** A check whose request has been validated and whose policy has been found. */
export interface Check {
  policy: Policy;
  key: string;
  cost: number;
  maxWaitMs: number;
  client?: string;
  id?: string;
  /** The permits may yet be given back, depending on the origin's status. */
  provisional?: boolean;
  /** It pays for work that was admitted earlier, which a later block does not stop. */
  ignoresBlocks?: boolean;
}

/** A check, its decision, and what it takes to undo a grant. */
export interface Ruling<C extends Check = Check> {
  check: C;
  decision: Decision;
  ticket?: Grant;
  /** It was refused only because of provisional grants, which may yet be given back. */
  isPending?: boolean;
}

export function toClaim({ policy, cost, maxWaitMs, client, id, provisional, ignoresBlocks }: Check): Claim {
  const { name, rate, blockForMs, shadow } = policy;
  // What is left undefined stays off the wire.
  return {
    policy: name,
    rate,
    cost,
    maxWaitMs: maxWaitMs || undefined,
    client,
    id,
    blockForMs,
    shadow: shadow || undefined,
    provisional,
    ignoresBlocks,
  };
}

export function toDecision(
  { policy, key }: Check,
  verdict: Omit<Verdict, "reason"> & Pick<Decision, "reason">,
): Decision {
  const { reason, limit, periodMs, remaining, resetMs, retryAfterMs, waitMs } = verdict;
  const decision: Decision = {
    allowed: !reason,
    policy: policy.name,
    key,
    limit,
    periodMs,
    remaining,
    resetMs,
    retryAfterMs,
    waitMs,
  };
  if (reason) decision.reason = reason;
  if (verdict.replayed) decision.replayed = true;
  if (!policy.shadow) return decision;
  return {
    ...decision,
    allowed: true,
    retryAfterMs: 0,
    waitMs: 0,
    shadow: true,
    ...(reason && { wouldRefuse: true }),
  };
}

export const isGranted = (rulings: Ruling[]) => rulings.every(({ decision }) => decision.allowed);

export function join(decisions: Decision[]): JointDecision {
  const waitMs = Math.max(0, ...decisions.map((decision) => decision.waitMs));
  if (decisions.every(({ allowed }) => allowed)) return { allowed: true, retryAfterMs: 0, waitMs, decisions };
  const retryAfterMs = Math.max(waitMs, ...decisions.map((decision) => decision.retryAfterMs ?? Infinity));
  return {
    allowed: false,
    retryAfterMs: retryAfterMs === Infinity ? null : retryAfterMs,
    waitMs: 0,
    decisions,
  };
}
