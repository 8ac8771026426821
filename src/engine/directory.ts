import { MAX_KEY_BYTES } from "../bounds.ts";
import type { KeyState } from "./key-state.ts";
import { endTimesOf } from "./overrides.ts";
import type { Command, Mark, Reply } from "./protocol.ts";

/*
 * Objects cannot be listed, so one of them keeps a directory of the keys that have overrides. It holds only names, and
 * a listing asks each key for the truth.
 */

/** This name is too long to be anybody's key. */
export const DIRECTORY_KEY = "weir:directory".padEnd(MAX_KEY_BYTES + 1, ".");
const PREFIX = "directory/";

export const orNever = (endsAtMs: number) => (endsAtMs === Infinity ? null : endsAtMs);

/** A pause is a worker's doing and soon over, so it puts no key in the directory. */
export function markOf({ overrides }: KeyState, nowMs: number): Mark {
  const endTimesMs = overrides.filter(({ kind }) => kind !== "pause").flatMap(endTimesOf);
  return { atMs: nowMs, endsAtMs: orNever(Math.max(nowMs, ...endTimesMs)) };
}

export const hasOverrides = ({ atMs, endsAtMs }: Mark) => endsAtMs !== atMs;

/** Marks may come in any order. So an entry goes only for a later one, and in doubt it stays until a listing meets it. */
export function file(state: KeyState, { marks }: Command<"file">, nowMs: number): Reply<"file"> {
  const { rows } = state.tables;
  for (const [key, mark] of marks) {
    const name = PREFIX + key;
    const filedAtMs = rows.get<{ atMs: number }>(name)?.atMs;
    // The key's clock is not the directory's, so its end is taken as a duration.
    const endsAtMs = nowMs + (mark.endsAtMs ?? Infinity) - mark.atMs;
    if (hasOverrides(mark)) state.keepRow(name, { atMs: Math.max(mark.atMs, filedAtMs ?? 0) }, endsAtMs);
    else if (filedAtMs !== undefined && filedAtMs < mark.atMs) rows.delete(name);
  }
  if (listFiled(state, { op: "listFiled", limit: 1 }).keys.length === 0) state.endRowsAt(0);
  return {};
}

export function listFiled({ tables }: KeyState, { after, limit }: Command<"listFiled">): Reply<"listFiled"> {
  const rows = tables.rows.list({ prefix: PREFIX, limit, ...(after && { startAfter: PREFIX + after }) });
  return { keys: Array.from(rows, ([name]) => name.slice(PREFIX.length)) };
}
