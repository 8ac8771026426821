import type { IdName, IdRow, IdTable } from "./ids.ts";

const textOf = ({ policy, client, id }: IdName) => JSON.stringify([policy, client, id]);

/** Ids for a key that has no storage. */
export class MemoryIdTable implements IdTable {
  readonly rows: Map<string, IdRow>;

  constructor(rows = new Map<string, IdRow>()) {
    this.rows = rows;
  }

  get(name: IdName): IdRow | undefined {
    return this.rows.get(textOf(name));
  }

  put(name: IdName, row: IdRow): void {
    this.rows.set(textOf(name), row);
  }

  usedAfter(policy: string, afterMs: number): IdRow[] {
    return [...this.rows.values()].filter(
      ({ grant, usedAtMs }) => grant.policy === policy && usedAtMs > afterMs,
    );
  }

  deletePolicy(policy: string | undefined): number {
    this.#deleteWhere(({ grant }) => policy === undefined || grant.policy === policy);
    return [...this.rows.values()].reduce((latestMs, { endsAtMs }) => Math.max(latestMs, endsAtMs), 0);
  }

  deleteOld(nowMs: number, most: number): void {
    this.#deleteWhere(({ endsAtMs }) => endsAtMs <= nowMs);
    const newestUnwanted =
      Array.from(this.rows.values(), ({ serial }) => serial).sort((a, b) => b - a)[most] ?? 0;
    this.#deleteWhere(({ serial }) => serial <= newestUnwanted);
  }

  #deleteWhere(isUnwanted: (row: IdRow) => boolean): void {
    for (const [name, row] of this.rows) if (isUnwanted(row)) this.rows.delete(name);
  }
}
