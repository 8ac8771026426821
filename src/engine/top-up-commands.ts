import { MAX_PERMITS, MAX_TOP_UPS_PER_POLICY, TOP_UP_ID_LIFETIME_MS } from "../bounds.ts";
import { WeirError } from "../error.ts";
import { keptUntilMs } from "./bucket.ts";
import { makeRoom } from "./forget.ts";
import { inspect } from "./inspect.ts";
import type { KeyState } from "./key-state.ts";
import type { Command, Reply } from "./protocol.ts";
import { requirePermits } from "./slots.ts";
import {
  addTopUp,
  endOf,
  permitsIn,
  rowOfTopUp,
  setTopUps,
  split,
  TOP_UP_PREFIX,
  type TopUp,
  type TopUpId,
  topUpsOf,
} from "./top-ups.ts";

/* The commands that add a top-up and take it back. top-ups.ts spends them. */

export function topUp(state: KeyState, command: Command<"topUp">, nowMs: number): Reply<"topUp"> {
  const { policy, permits, id, durationMs } = command;
  requirePermits(state.view(command, nowMs), "top-up");
  const earlier = id === undefined ? undefined : state.tables.rows.get<TopUpId>(rowOfTopUp(policy, id));
  if (earlier?.isRevoked || earlier?.permits === permits)
    return { ...inspect(state, command, nowMs), added: false };
  if (earlier)
    throw new WeirError(
      409,
      `id: already used for ${earlier.permits} permits, and this top-up has ${permits}`,
    );

  if (state.topUpsLeft(policy) + permits > MAX_PERMITS)
    throw new WeirError(400, `permits: a policy's top-ups hold at most ${MAX_PERMITS} together`);
  if (durationMs !== null && new Set(topUpsOf(state, policy).map(endOf)).size >= MAX_TOP_UPS_PER_POLICY)
    throw new WeirError(400, `duration: a policy holds at most ${MAX_TOP_UPS_PER_POLICY} top-ups that end`);
  makeRoom(state, [{ policy }], nowMs);
  addTopUp(state, policy, [permits, durationMs === null ? null : nowMs + durationMs, id]);
  const endsAtMs = nowMs + TOP_UP_ID_LIFETIME_MS;
  if (id !== undefined)
    state.keepRow(rowOfTopUp(policy, id), { permits, endsAtMs, isApart: true } satisfies TopUpId, endsAtMs);
  return { ...inspect(state, command, nowMs), added: true };
}

/** What a top-up has paid for stays paid. An id that is not known is noted too, as a refund may overtake its payment. */
export function revokeTopUp(
  state: KeyState,
  command: Command<"revokeTopUp">,
  nowMs: number,
): Reply<"revokeTopUp"> {
  const { policy, id } = command;
  requirePermits(state.view(command, nowMs), "top-up");
  const row = state.tables.rows.get<TopUpId>(rowOfTopUp(policy, id));
  const before = topUpsOf(state, policy);
  const pool = row && !row.isApart && !row.isRevoked ? poolOf(state, policy, row) : undefined;
  const after = before.flatMap((one) => {
    if (one === pool) return split([one], row?.permits ?? 0)[1];
    return one[2] === id ? [] : [one];
  });
  const revoked = permitsIn(before) - permitsIn(after);
  if (revoked > 0) setTopUps(state, policy, after);

  // Until its buckets are forgotten, a refund could give the top-up its permits back.
  const refundsEndMs = state.buckets(policy).map((bucket) => keptUntilMs(bucket, nowMs));
  const endsAtMs = Math.max(nowMs + TOP_UP_ID_LIFETIME_MS, ...refundsEndMs);
  const noted: TopUpId = { permits: row?.permits ?? revoked, endsAtMs, isRevoked: true };
  if (!row?.isRevoked) state.keepRow(rowOfTopUp(policy, id), noted, endsAtMs);
  return { ...inspect(state, command, nowMs), revoked, isKnown: noted.permits > 0 };
}

/**
 * Finds the nameless permits that hold a top-up which is not kept apart. Nothing says when it ends, so this goes by size:
 * a pool that is just as large as one top-up is that top-up's. Within a pool it is taken to be the last to be spent.
 */
function poolOf(state: KeyState, policy: string, { permits }: TopUpId): TopUp | undefined {
  const pools = topUpsOf(state, policy).filter(([, , id]) => id === undefined);
  const rows = Array.from(
    state.tables.rows.list<TopUpId>({ prefix: rowOfTopUp(policy, "") }),
    ([, row]) => row,
  );
  const sizes = rows.filter((row) => !row.isApart && !row.isRevoked).map((row) => row.permits);
  return pools.findLast(([size]) => size === permits) ?? pools.findLast(([size]) => !sizes.includes(size));
}

/** Deletes the ids of top-ups that have had their time. One that states no end is given the latest that it can have. */
export function sweepTopUpIds({ tables: { rows }, rowsEndAtMs }: KeyState, nowMs: number): void {
  for (const [name, row] of [...rows.list<TopUpId>({ prefix: TOP_UP_PREFIX })]) {
    const { endsAtMs = rowsEndAtMs } = row;
    if (endsAtMs <= nowMs) rows.delete(name);
    else if (row.endsAtMs === undefined) rows.put(name, { ...row, endsAtMs });
  }
}
