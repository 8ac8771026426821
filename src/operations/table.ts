import type * as v from "valibot";
import { API_OPERATIONS } from "./api-operations.ts";
import { EFFECTS } from "./effects.ts";
import { KEY_ADMIN_OPERATIONS } from "./key-admin-operations.ts";
import { SITE_OPERATIONS } from "./site-operations.ts";

export type OperationTable = Record<
  string,
  { summary: string; request: v.GenericSchema; answer: v.GenericSchema }
>;

/**
 * Every operation. Validation, the JSON endpoints, OpenAPI, RPC, the command and the methods' types are all made from
 * this. A new operation needs an entry in one of the three parts, its line in effects.ts, and a handler. The entry's doc
 * comment is what callers see in their editor.
 */
export const OPERATIONS: Table = {
  ...API_OPERATIONS,
  ...KEY_ADMIN_OPERATIONS,
  ...SITE_OPERATIONS,
} satisfies OperationTable;

export type Table = typeof API_OPERATIONS & typeof KEY_ADMIN_OPERATIONS & typeof SITE_OPERATIONS;
export type Method = keyof Table;
export const METHODS = Object.keys(OPERATIONS) as Method[];

/** Whose token a request has. `READ_TOKEN` is not a rank between the other two, as it goes by effect. */
export type Role = "api" | "read" | "admin";

/** The tokens that open an operation, the least privileged first. */
export function rolesOpening(method: Method): Role[] {
  const roles: Role[] = method in API_OPERATIONS ? ["api"] : [];
  if (EFFECTS[method] === "reads") roles.push("read");
  return [...roles, "admin"];
}
