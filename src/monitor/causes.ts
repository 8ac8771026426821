import type { Cause } from "../operations/monitor.ts";
import { formatRule } from "../wording.ts";

/** Why requests were refused, in a few words. The dashboard and the command write it the same way. */
export function formatCause({ reason, policy, rule, status }: Cause): string {
  const source = policy ?? (rule === undefined ? undefined : formatRule(rule));
  if (reason === "denied" && !source) return "in SETTINGS.deny";
  if (reason === "origin-busy") return "turned away from a full origin";
  const outcome = status ? `${reason} with ${status}` : reason;
  return source ? `${source}: ${outcome}` : outcome;
}
