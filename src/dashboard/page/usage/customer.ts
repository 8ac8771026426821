import type { Client } from "../../../client/client.ts";
import { isBlank } from "../../../operations/key-report.ts";
import type { KeyReport, Usage } from "../answers.ts";
import { policiesWithHistory, policyInForce } from "../session.ts";

export type PolicyUsage = Usage & { policy: string; client?: string };

/** A key's state, and its usage under each policy with `history` of which it is a customer. */
export type FullReport = KeyReport & { usages: PolicyUsage[] };

/** `inspect` knows nothing of past windows, so it alone would take an idle customer for a mistyped key. */
export const isUnknown = (report: FullReport) => isBlank(report) && report.usages.length === 0;

export async function readKey(weir: Client, key: string, client?: string): Promise<FullReport> {
  async function readUsage(policy: string): Promise<PolicyUsage> {
    const whose = { policy, client: policyInForce(policy)?.rate.scope === "per-client" ? client : undefined };
    return { ...whose, ...(await weir.usage({ key, ...whose })) };
  }
  const [report, ...usages] = await Promise.all([
    weir.inspect({ key, suggest: true }),
    ...policiesWithHistory().map(readUsage),
  ]);
  const isCustomer = ({ used, plan, history, topUps }: Usage) =>
    used > 0 || plan !== null || history.length > 0 || topUps.length > 0;
  return { ...report, usages: usages.filter(isCustomer) };
}
