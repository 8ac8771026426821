import type { KnownGrant } from "../engine/ids.ts";
import type { Tables } from "../engine/tables.ts";
import { decodeId, encodeId } from "./records.ts";

/** Ids in the object's SQLite. There is no index but the primary key, as each would bill another row for every write. */
export function sqlIdTable(sql: SqlStorage): Tables["ids"] {
  function select(condition: string, ...values: unknown[]): KnownGrant[] {
    const query = `SELECT serial, endsAtMs, receipt FROM receipts WHERE ${condition}`;
    return Array.from(sql.exec<ReturnType<typeof encodeId>>(query, ...values), decodeId);
  }
  return {
    get: ({ policy, client, id }) => select("policy = ? AND client = ? AND id = ?", policy, client, id)[0],

    put(known) {
      const { policy, client, id } = known.grant;
      const { serial, endsAtMs, receipt } = encodeId(known);
      if (serial === 1) {
        sql.exec(`CREATE TABLE IF NOT EXISTS receipts (
          policy TEXT, client TEXT, id TEXT, serial INTEGER, endsAtMs INTEGER, receipt TEXT,
          PRIMARY KEY (policy, client, id)
        ) WITHOUT ROWID`);
      }
      const values = [policy, client, id, serial, endsAtMs, receipt];
      sql.exec("INSERT OR REPLACE INTO receipts VALUES (?, ?, ?, ?, ?, ?)", ...values);
    },

    usedAfter: (policy, afterMs) =>
      select("policy = ? AND json_extract(receipt, '$.usedAtMs') > ?", policy, afterMs),

    deletePolicy(policy) {
      sql.exec("DELETE FROM receipts WHERE ?1 IS NULL OR policy = ?1", policy ?? null);
      const query = "SELECT max(endsAtMs) AS latestMs FROM receipts";
      return sql.exec<{ latestMs: number | null }>(query).one().latestMs ?? 0;
    },

    deleteOld(nowMs, most) {
      const newestUnwanted =
        "SELECT serial FROM receipts WHERE endsAtMs > ?1 ORDER BY serial DESC LIMIT 1 OFFSET ?2";
      sql.exec(`DELETE FROM receipts WHERE endsAtMs <= ?1 OR serial <= (${newestUnwanted})`, nowMs, most);
    },
  };
}
