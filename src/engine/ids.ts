import { periodMsAt } from "../algorithms/algorithms.ts";
import { resetMs } from "../algorithms/availability.ts";
import { isLogged } from "../algorithms/count.ts";
import { hasSlots } from "../algorithms/rate.ts";
import { MAX_IDS_PER_KEY, MAX_POLICIES_PER_KEY } from "../bounds.ts";
import { WeirError } from "../error.ts";
import { type Bucket, idLifetimeMs } from "./bucket.ts";
import type { KeyState } from "./key-state.ts";
import type { Grant } from "./protocol.ts";
import { holds } from "./rate-change.ts";

/*
 * A key remembers grants by their ids, so that a check can be repeated or settled. `KeyState.ids` sums their table up,
 * so a key without ids never touches the table, or creates it. That also has how the ids spell their policies, since an
 * id may outlast its bucket and must be found in any letter case.
 */

/** An id belongs to one bucket. */
export type IdName = Required<Pick<Grant, "policy" | "client" | "id">>;

export interface KnownGrant {
  grant: Grant & IdName;
  /** When the caller may go ahead. */
  usedAtMs: number;
  /** A reservation has this. It is "paused" once a pause has moved it. */
  wait?: "reserved" | "paused";
  settledCost?: number;
  settledAtMs?: number;
  /** The cost that a settle gave before the object had heard of any grant. */
  earlyCost?: number;
  /** How many callers have been given the grant, and have not let go of it. */
  holders: number;
  /** Counts the key's ids from 1, so that the oldest can make way. */
  serial: number;
  endsAtMs: number;
}

type NewGrant = Omit<KnownGrant, "serial" | "endsAtMs">;

const SWEEP_EVERY = MAX_IDS_PER_KEY / 10;

export function findId(state: KeyState, { policy, client }: Omit<IdName, "id">, id: string, nowMs: number) {
  const known = nowMs < state.ids.endsAtMs ? state.tables.ids.get({ policy, client, id }) : undefined;
  return known && nowMs < known.endsAtMs ? known : undefined;
}

/** The grant that a check or a charge repeats, if there is one. */
export function findRepeated(state: KeyState, bucket: Bucket, id: string, cost: number, nowMs: number) {
  const known = findId(state, bucket, id, nowMs);
  // A grant that was undone holds no permits, so repeating it would be free.
  if (!known || known.settledCost === 0) return undefined;
  if (hasSlots(bucket.count.rate) && !isSlotHeld(bucket, known.grant)) return undefined;
  if (known.grant.permits === cost) return known;
  throw new WeirError(409, `id: already used with cost ${known.grant.permits}, and this check costs ${cost}`);
}

/** A slot lasts while its bucket still counts it. */
export const isSlotHeld = (bucket: Bucket, grant: Grant) =>
  holds(bucket, grant) && isLogged(bucket.count, grant);

/**
 * Remembers one of a bucket's grants under the key's newest id. That lasts a whole period even if its window is about to end,
 * since a retry that found nothing would be billed again in the next.
 */
export function addId(state: KeyState, { count }: Bucket, known: NewGrant, nowMs: number): void {
  const { ids } = state;
  const { rate } = count;
  const { policy } = known.grant;
  const fromMs = Math.max(known.usedAtMs, nowMs);
  const countsMs = Math.max(periodMsAt(rate, nowMs), nowMs + resetMs(count, nowMs) - fromMs);
  // A slot can be released only by its id, however long it may be held.
  const endsAtMs = fromMs + Math.max(idLifetimeMs(countsMs), hasSlots(rate) ? rate.periodMs : 0);
  state.tables.ids.put({ ...known, serial: ids.issued + 1, endsAtMs });
  ids.issued++;
  ids.endsAtMs = Math.max(ids.endsAtMs, endsAtMs);
  if (!ids.policies.includes(policy)) ids.policies = [...ids.policies, policy].slice(-MAX_POLICIES_PER_KEY);
  state.markChanged();
  if (ids.issued % SWEEP_EVERY === 0) sweepIds(state, nowMs);
}

/** A repeat of an id holds the grant too, so it stays spent even if the first caller leaves. */
export function share(state: KeyState, known: KnownGrant): void {
  if (known.settledCost === undefined) state.tables.ids.put({ ...known, holders: known.holders + 1 });
}

/** Only ids that still last count towards the bound, so that a flood of brief ones leaves those of a quota alone. */
export function sweepIds(state: KeyState, nowMs: number): void {
  if (state.ids.issued > 0) state.tables.ids.deleteOld(nowMs, MAX_IDS_PER_KEY);
}
