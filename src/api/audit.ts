import { log } from "../log.ts";
import type { AdminOperations } from "../operations/interfaces.ts";
import { METHODS, OPERATIONS } from "../operations/table.ts";

/**
 * Logs each change that an admin makes. Only requests that passed validation are logged, so unknown fields never reach
 * the log.
 */
export function withAudit(operations: AdminOperations): AdminOperations {
  const audited = METHODS.filter((method) => OPERATIONS[method].effect === "configures").map((action) => [
    action,
    async (request: never) => {
      const answer = await operations[action](request);
      log("info", "admin-action", { action, request });
      return answer;
    },
  ]);
  return { ...operations, ...Object.fromEntries(audited) };
}
