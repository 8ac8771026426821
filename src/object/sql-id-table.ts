import type { IdName, IdRow, IdTable } from "../engine/ids.ts";
import { decodeId, encodeId } from "./records.ts";

/** Ids in the object's SQLite. There is no index but the primary key, as each would bill another row for every write. */
export class SqlIdTable implements IdTable {
  readonly #sql: SqlStorage;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  get({ policy, client, id }: IdName): IdRow | undefined {
    const query = "SELECT serial, endsAtMs, receipt FROM receipts WHERE policy = ? AND client = ? AND id = ?";
    const [record] = this.#sql.exec<ReturnType<typeof encodeId>>(query, policy, client, id);
    return record && decodeId(record);
  }

  put({ policy, client, id }: IdName, row: IdRow): void {
    const { serial, endsAtMs, receipt } = encodeId(row);
    if (serial === 1) {
      this.#sql.exec(`CREATE TABLE IF NOT EXISTS receipts (
        policy TEXT, client TEXT, id TEXT, serial INTEGER, endsAtMs INTEGER, receipt TEXT,
        PRIMARY KEY (policy, client, id)
      ) WITHOUT ROWID`);
    }
    const values = [policy, client, id, serial, endsAtMs, receipt];
    this.#sql.exec("INSERT OR REPLACE INTO receipts VALUES (?, ?, ?, ?, ?, ?)", ...values);
  }

  usedAfter(policy: string, afterMs: number): IdRow[] {
    const query = `SELECT serial, endsAtMs, receipt FROM receipts
      WHERE policy = ? AND json_extract(receipt, '$.usedAtMs') > ?`;
    return Array.from(this.#sql.exec<ReturnType<typeof encodeId>>(query, policy, afterMs), decodeId);
  }

  deletePolicy(policy: string | undefined): number {
    this.#sql.exec("DELETE FROM receipts WHERE ?1 IS NULL OR policy = ?1", policy ?? null);
    const query = "SELECT max(endsAtMs) AS latestMs FROM receipts";
    return this.#sql.exec<{ latestMs: number | null }>(query).one().latestMs ?? 0;
  }

  deleteOld(nowMs: number, most: number): void {
    const newestUnwanted =
      "SELECT serial FROM receipts WHERE endsAtMs > ?1 ORDER BY serial DESC LIMIT 1 OFFSET ?2";
    this.#sql.exec(`DELETE FROM receipts WHERE endsAtMs <= ?1 OR serial <= (${newestUnwanted})`, nowMs, most);
  }
}
