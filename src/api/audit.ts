import { log } from "../log.ts";
import type { AdminOperations } from "../operations/interfaces.ts";
import { METHODS, OPERATIONS } from "../operations/table.ts";

/** Logs each change that an admin makes. Only a request that passed validation is logged, so nothing stray is. */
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
