export type JsonObject = Record<string, unknown>;

export function asObject(value: unknown): JsonObject | undefined {
  return typeof value === "object" && value !== null && !Array.isArray(value)
    ? (value as JsonObject)
    : undefined;
}

export const asText = (value: unknown) => (typeof value === "string" ? value : undefined);

/** Finds a header by its name in lower case, however the log spells it. */
export function findHeader(headers: JsonObject, name: string): unknown {
  for (const key in headers) {
    if (key.length === name.length && key.toLowerCase() === name) return headers[key];
  }
  return undefined;
}
