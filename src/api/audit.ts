import { log } from "../log.ts";
import { EFFECTS } from "../operations/effects.ts";
import type { AdminOperations } from "../operations/interfaces.ts";
import { METHODS } from "../operations/table.ts";
import type { Rule } from "../rules/rule.ts";
import { mayBeSecret } from "../rules/suggest-keys.ts";
import { sha256Hex } from "../sha256.ts";

/**
 * Logs each change that an admin makes. Only requests that passed validation are logged, so unknown fields never reach
 * the log.
 */
export function withAudit(operations: AdminOperations, { rules }: { rules: Rule[] }): AdminOperations {
  const audited = METHODS.filter((method) => EFFECTS[method] === "configures").map((action) => [
    action,
    async (request: never) => {
      const answer = await operations[action](request);
      log("info", "admin-action", { action, request: await withoutSecret(request, rules) });
      return answer;
    },
  ]);
  return { ...operations, ...Object.fromEntries(audited) };
}

/** A token that nobody has used yet cannot be told from a key, so whatever may be one is logged as its hash. */
async function withoutSecret(request: { key?: unknown }, rules: Rule[]): Promise<object> {
  const { key } = request;
  if (typeof key !== "string" || !mayBeSecret(key, rules)) return request;
  return { ...request, key: `sha256:${await sha256Hex(key)}` };
}
