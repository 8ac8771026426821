import type { Check, Grant, Verdict } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import { ask, type Backend } from "./backend.ts";
import { byKey, type Verdicts } from "./verdicts.ts";

/** How many of a check's permits to give back, or that its grant stands, or that this is not yet known. */
export type RefundOf = (check: Check) => number | "keep" | undefined;

export const EVERYTHING: RefundOf = ({ cost }) => cost;

/**
 * Hands in the grants of a request, with one call for each key that needs one. The verdicts are updated to say what
 * then remains. A call that fails is no error, as permits that stay spent only admit less.
 */
export async function release(backend: Backend, verdicts: Verdicts, refundOf: RefundOf): Promise<void> {
  const groups = byKey(verdicts.keys());
  await Promise.all(
    Array.from(groups, ([key, checks]) => releaseKey(backend, key, checks, verdicts, refundOf)),
  );
}

async function releaseKey(
  backend: Backend,
  key: string,
  checks: Check[],
  verdicts: Verdicts,
  refundOf: RefundOf,
) {
  const refunded: Check[] = [];
  const refund: Grant[] = [];
  const keep: Grant[] = [];
  for (const check of checks) {
    const grant = verdicts.get(check)?.ticket;
    const permits = refundOf(check);
    if (!grant || permits === undefined) continue;
    if (permits === "keep") {
      // The first release tracks grants under `blockFor` without marking them.
      if (grant.provisional || (check.provisional && check.blockForMs)) keep.push(grant);
    } else if (permits > 0 || check.id !== undefined) {
      refunded.push(check);
      refund.push({ ...grant, permits });
    }
  }
  if (refund.length + keep.length === 0) return;
  try {
    const { standings } = await ask(backend, key, { op: "release", refund, keep });
    for (const [index, check] of refunded.entries())
      verdicts.set(check, { ...(verdicts.get(check) as Verdict), ...standings[index] });
  } catch (error) {
    if (!(error instanceof WeirError)) throw error;
  }
}
