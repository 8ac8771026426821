import type { Effect } from "../engine/protocol.ts";
import type { Method } from "./table.ts";

/** What each operation does. The client needs no more of them than this, so its bundle has none of their schemas. */
export const EFFECTS: Record<Method, Effect> = {
  check: "counts",
  checkAll: "counts",
  acquire: "counts",
  peek: "reads",
  settle: "counts",
  charge: "counts",
  release: "counts",
  renew: "counts",
  pause: "configures",
  setRate: "configures",
  getRate: "reads",
  usage: "reads",
  block: "configures",
  unblock: "configures",
  reset: "configures",
  inspect: "reads",
  setPlan: "configures",
  topUp: "configures",
  revokeTopUp: "configures",
  listUsage: "reads",
  listOverrides: "reads",
  explain: "reads",
  getConfig: "reads",
  stats: "reads",
  ban: "configures",
  unban: "configures",
  brake: "configures",
  setPolicy: "configures",
};

const REPEATABLE_BY_ID: Method[] = ["check", "charge", "release", "renew", "topUp", "revokeTopUp"];

/** Whether a request may be sent again after its answer was lost. */
export function isRepeatable(method: Method, request: { id?: unknown }): boolean {
  return EFFECTS[method] === "reads" || (REPEATABLE_BY_ID.includes(method) && request.id != null);
}
