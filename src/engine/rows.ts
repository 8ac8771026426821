/** As much of a Durable Object's key-value storage as Weir uses. */
export interface Rows {
  get<Value>(name: string): Value | undefined;
  /** Lists the rows in the order of their names. */
  list<Value>(options: { prefix: string; startAfter?: string; limit?: number }): Iterable<[string, Value]>;
  put(name: string, value: unknown): void;
  delete(name: string): unknown;
}

/** Rows for a key that has no storage. */
export function memoryRows(rows = new Map<string, unknown>()): Rows {
  return {
    get: <Value>(name: string) => rows.get(name) as Value | undefined,
    list: <Value>({ prefix, startAfter = "", limit }: Parameters<Rows["list"]>[0]) =>
      ([...rows] as [string, Value][])
        .filter(([name]) => name.startsWith(prefix) && name > startAfter)
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .slice(0, limit),
    put: (name, value) => void rows.set(name, value),
    delete: (name) => rows.delete(name),
  };
}
