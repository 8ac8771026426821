import { isTable } from "../../config/values.ts";

export type JsonObject = Record<string, unknown>;

export const asObject = (value: unknown) => (isTable(value) ? value : undefined);

export const asText = (value: unknown) => (typeof value === "string" ? value : undefined);

/** Finds a header by its name in lower case, however the log spells it. */
export function findHeader(headers: JsonObject, name: string): unknown {
  for (const key in headers) {
    if (key.length === name.length && key.toLowerCase() === name) return headers[key];
  }
  return undefined;
}
