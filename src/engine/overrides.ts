import { MAX_KEY_BYTES } from "../bounds.ts";
import { ALL_POLICIES } from "./blocks.ts";
import type { KeyState } from "./key-state.ts";
import type { Command, Mark, Overrides, Reply } from "./protocol.ts";

/*
 * A key's overrides are what sets it apart from its policies. Objects cannot be listed, so one of them keeps a directory
 * of the keys that have any. It holds only names, and a listing asks each key for the truth.
 */

/** This name is too long to be anybody's key. */
export const DIRECTORY_KEY = "weir:directory".padEnd(MAX_KEY_BYTES + 1, ".");
const PREFIX = "directory/";

export const orNever = (endsAtMs: number) => (endsAtMs === Infinity ? null : endsAtMs);

export function overridesOf(state: KeyState, nowMs: number): Overrides {
  const { rates, blocks, plan, anchor, topUps } = state;
  return {
    rates: Array.from(rates, ([policy, { rate, endsAtMs }]) => ({
      policy,
      rate,
      endsAtMs: orNever(endsAtMs),
    })),
    blocks: [...blocks]
      .filter(([, endsAtMs]) => endsAtMs > nowMs)
      .map(([policy, endsAtMs]) => ({
        policy: policy === ALL_POLICIES ? null : policy,
        endsAtMs: orNever(endsAtMs),
      })),
    plan: plan && { name: plan.name, endsAtMs: orNever(plan.endsAtMs), after: plan.after },
    anchor: anchor && { from: anchor.anchor, endsAtMs: orNever(anchor.endsAtMs), after: anchor.after },
    topUps:
      topUps.byPolicy.size === 0
        ? undefined
        : [...topUps.byPolicy].flatMap(([policy, lots]) =>
            lots.map(([permits, endsAtMs]) => ({ policy, permits, endsAtMs })),
          ),
  };
}

export function markOf(state: KeyState, nowMs: number): Mark {
  const lastMs = state.overrideEndTimesMs.reduce((a, b) => Math.max(a, b), nowMs);
  return { atMs: nowMs, endsAtMs: orNever(lastMs) };
}

export const hasOverrides = ({ atMs, endsAtMs }: Mark) => endsAtMs !== atMs;

export function getOverrides(state: KeyState, _command: unknown, nowMs: number): Reply<"getOverrides"> {
  return { ...overridesOf(state, nowMs), mark: markOf(state, nowMs) };
}

/** Marks may come in any order. So an entry goes only for a later one, and in doubt it stays until a listing meets it. */
export function file(state: KeyState, { marks }: Command<"file">, nowMs: number): Reply<"file"> {
  for (const [key, mark] of marks) {
    const name = PREFIX + key;
    const filedAtMs = state.rows.get<{ atMs: number }>(name)?.atMs;
    // The key's clock is not the directory's, so its end is taken as a duration.
    const endsAtMs = nowMs + (mark.endsAtMs ?? Infinity) - mark.atMs;
    if (hasOverrides(mark)) state.keepRow(name, { atMs: Math.max(mark.atMs, filedAtMs ?? 0) }, endsAtMs);
    else if (filedAtMs !== undefined && filedAtMs < mark.atMs) state.rows.delete(name);
  }
  if (listFiled(state, { op: "listFiled", limit: 1 }).keys.length === 0) state.endRows();
  return {};
}

export function listFiled(state: KeyState, { after, limit }: Command<"listFiled">): Reply<"listFiled"> {
  const rows = state.rows.list({ prefix: PREFIX, limit, ...(after && { startAfter: PREFIX + after }) });
  return { keys: Array.from(rows, ([name]) => name.slice(PREFIX.length)) };
}
