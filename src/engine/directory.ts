import { MAX_KEY_BYTES } from "../bounds.ts";
import type { KeyState } from "./key-state.ts";
import { endTimesOf } from "./overrides.ts";
import type { Command, Mark, Reply } from "./protocol.ts";
import type { History } from "./windows.ts";

/*
 * Objects cannot be listed, so one of them keeps a directory of the keys that have overrides, and one for each policy of
 * the keys that have history. A directory holds only names, and a listing asks each key for the truth.
 */

/** These names are too long to be anybody's key. A policy's name may end in a dot, and so is closed with a colon. */
export const DIRECTORY_KEY = "weir:directory".padEnd(MAX_KEY_BYTES + 1, ".");
export const directoryOfUsage = (policy: string) =>
  `weir:usage:${policy.toLowerCase()}:`.padEnd(MAX_KEY_BYTES + 1, ".");
const PREFIX = "directory/";

export const orNever = (endsAtMs: number) => (endsAtMs === Infinity ? null : endsAtMs);

/** A pause is a worker's doing and soon over, so it puts no key in the directory. */
export function markOf({ overrides }: KeyState, nowMs: number): Mark {
  const endTimesMs = overrides.filter(({ kind }) => kind !== "pause").flatMap(endTimesOf);
  return { atMs: nowMs, endsAtMs: orNever(Math.max(nowMs, ...endTimesMs)) };
}

/** A key stays on a policy's list until its history is deleted, so it is filed once and not for every window. */
export const markOfHistory = (history: History | undefined, nowMs: number): Mark =>
  history ? { atMs: history.beganAtMs, endsAtMs: null } : { atMs: nowMs, endsAtMs: nowMs };

/** What tells a policy's list that a key's history is there, or with `endedAtMs` that it is gone. */
export function filingOf(history: History, endedAtMs?: number): [directory: string, Command<"file">] {
  const mark = endedAtMs === undefined ? markOfHistory(history, 0) : markOfHistory(undefined, endedAtMs);
  return [directoryOfUsage(history.policy), { op: "file", marks: [[history.key, mark]] }];
}

export const belongs = ({ atMs, endsAtMs }: Mark) => endsAtMs !== atMs;

/** Marks may come in any order. So an entry goes only for a later one, and in doubt it stays until a listing meets it. */
export function file(state: KeyState, { marks }: Command<"file">, nowMs: number): Reply<"file"> {
  const { rows } = state.tables;
  for (const [key, mark] of marks) {
    const name = PREFIX + key;
    const filedAtMs = rows.get<{ atMs: number }>(name)?.atMs;
    // The key's clock is not the directory's, so its end is taken as a duration.
    const endsAtMs = nowMs + (mark.endsAtMs ?? Infinity) - mark.atMs;
    const isNews = filedAtMs === undefined || filedAtMs < mark.atMs;
    if (!belongs(mark)) {
      if (isNews && filedAtMs !== undefined) rows.delete(name);
      continue;
    }
    if (isNews) rows.put(name, { atMs: mark.atMs });
    state.endRowsAt(Math.max(endsAtMs, state.rowsEndAtMs));
  }
  if (listFiled(state, { op: "listFiled", limit: 1 }).keys.length === 0) state.endRowsAt(0);
  return {};
}

export function listFiled({ tables }: KeyState, { after, limit }: Command<"listFiled">): Reply<"listFiled"> {
  const rows = tables.rows.list({ prefix: PREFIX, limit, ...(after && { startAfter: PREFIX + after }) });
  return { keys: Array.from(rows, ([name]) => name.slice(PREFIX.length)) };
}
