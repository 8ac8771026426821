import type { IdName, KnownGrant } from "./ids.ts";

/** What a key may have too much of for memory, and so reads one at a time. */
export interface Tables {
  /** As much of a Durable Object's key-value storage as Weir uses. */
  readonly rows: {
    get<Value>(name: string): Value | undefined;
    /** Lists the rows in the order of their names. */
    list<Value>(options: { prefix: string; startAfter?: string; limit?: number }): Iterable<[string, Value]>;
    put(name: string, value: unknown): void;
    delete(name: string): unknown;
  };
  readonly ids: {
    get(name: IdName): KnownGrant | undefined;
    put(known: KnownGrant): void;
    usedAfter(policy: string, afterMs: number): KnownGrant[];
    /** Deletes one policy's ids, or all. Returns when the last of the others ends, or 0. */
    deletePolicy(policy: string | undefined): number;
    /** Deletes the ids that have ended, and all but the newest `most` of the others. */
    deleteOld(nowMs: number, most: number): void;
  };
}

/** The tables of a key that has no storage. */
export function memoryTables(rows = new Map<string, unknown>(), ids = new Map<string, KnownGrant>()): Tables {
  const textOf = ({ policy, client, id }: IdName) => JSON.stringify([policy, client, id]);
  function deleteIds(isUnwanted: (known: KnownGrant) => boolean): KnownGrant[] {
    for (const [name, known] of ids) if (isUnwanted(known)) ids.delete(name);
    return [...ids.values()];
  }
  return {
    rows: {
      get: (name) => rows.get(name) as never,
      list: ({ prefix, startAfter = "", limit }) =>
        ([...rows] as [string, never][])
          .filter(([name]) => name.startsWith(prefix) && name > startAfter)
          .sort(([a], [b]) => (a < b ? -1 : 1))
          .slice(0, limit),
      put: (name, value) => rows.set(name, value),
      delete: (name) => rows.delete(name),
    },
    ids: {
      get: (name) => ids.get(textOf(name)),
      put: (known) => ids.set(textOf(known.grant), known),
      usedAfter: (policy, afterMs) =>
        [...ids.values()].filter(({ grant, usedAtMs }) => grant.policy === policy && usedAtMs > afterMs),
      deletePolicy(policy) {
        const others = deleteIds(({ grant }) => policy === undefined || grant.policy === policy);
        return others.reduce((latestMs, { endsAtMs }) => Math.max(latestMs, endsAtMs), 0);
      },
      deleteOld(nowMs, most) {
        const lasting = deleteIds(({ endsAtMs }) => endsAtMs <= nowMs);
        const newestFirst = lasting.sort((a, b) => b.serial - a.serial);
        for (const { grant } of newestFirst.slice(most)) ids.delete(textOf(grant));
      },
    },
  };
}
