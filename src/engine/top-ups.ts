import { remaining } from "../algorithms/availability.ts";
import { advance, timeOf, windowOf } from "../algorithms/count.ts";
import { MAX_TOP_UPS_PER_POLICY } from "../bounds.ts";
import { type Bucket, type NamedCount, spend } from "./bucket.ts";
import { amend, type Whose } from "./history.ts";
import type { KeyState } from "./key-state.ts";
import type { Grant } from "./protocol.ts";

/*
 * Top-ups belong to a policy and not to a bucket, so they outlast windows, plans and resets. They are spent in the
 * order in which they end.
 *
 * They pay only for what a fixed window's final use exceeds. So what they pay is noted with the window, and not with
 * the grant that happened to come last. With a limit of 2,000, and a top-up of 5,000:
 *
 *     A estimates 2,000     own: 2,000   paid: 0       top-ups: 5,000
 *     B estimates 1,000     own: 2,000   paid: 1,000   top-ups: 4,000
 *     A settles at 100      own: 1,100   paid: 0       top-ups: 5,000
 *
 * A higher limit gives top-ups back what it has room for. If that limit ends within the window, they pay it again, so a
 * trial or an hour's raise neither costs a customer anything nor makes them a gift.
 *
 * The other algorithms have no final use, and a reservation may come due in a later window. Such a grant keeps the
 * top-ups that it drew, and only its own refund gives them back.
 */

/** Extra permits that end together. Those with an id are kept apart, so that it is known what is left of each. */
export type TopUp = readonly [permits: number, endsAtMs: number | null, id?: string];

/** A top-up's id stands for money, so it has a row of its own, which no flood of checks and no reset can push out. */
export interface TopUpId {
  permits: number;
  endsAtMs?: number;
  /** Without this, its permits are among those that have no id. */
  isApart?: true;
  isRevoked?: true;
}

export const TOP_UP_PREFIX = "top-up/";
export const rowOfTopUp = (policy: string, id: string) => `${TOP_UP_PREFIX}${policy.toLowerCase()}/${id}`;

export interface WindowTopUps {
  /** What top-ups have paid for the window, in the order in which they end. */
  readonly paid: readonly TopUp[];
  /** The permits that nothing has paid for, since top-ups last did. */
  readonly debt: number;
  /** What top-ups were given back because the limit had room for it. */
  readonly repaid?: number;
}

export const endOf = ([, endsAtMs]: TopUp) => endsAtMs ?? Infinity;

export const permitsIn = (topUps: readonly TopUp[] = []) =>
  topUps.reduce((sum, [permits]) => sum + permits, 0);

export const topUpsOf = (state: KeyState, policy: string) => state.override("topUps", policy)?.topUps ?? [];

/** JSON would write an `undefined` in a list as `null`. */
const resized = ([, endsAtMs, id]: TopUp, permits: number): TopUp =>
  id === undefined ? [permits, endsAtMs] : [permits, endsAtMs, id];

/** Takes up to `wanted` permits from the front. Returns those, and the rest. */
export function split(topUps: readonly TopUp[], wanted: number): [taken: TopUp[], rest: TopUp[]] {
  const [taken, rest]: [TopUp[], TopUp[]] = [[], []];
  for (const topUp of topUps) {
    const [size] = topUp;
    const part = Math.min(size, wanted);
    wanted -= part;
    if (part > 0) taken.push(resized(topUp, part));
    if (part < size) rest.push(resized(topUp, size - part));
  }
  return [taken, rest];
}

/** One top-up for each end and id, in the order of their ends, and otherwise as they came. */
export function merged(topUps: readonly TopUp[]): TopUp[] {
  const byName = new Map<string, TopUp>();
  for (const topUp of topUps) {
    const [permits, endsAtMs, id = ""] = topUp;
    const name = `${endsAtMs} ${id}`;
    byName.set(name, resized(topUp, permits + (byName.get(name)?.[0] ?? 0)));
  }
  return [...byName.values()].sort((a, b) => endOf(a) - endOf(b) || 0);
}

export const topUpsOverride = (policy: string, topUps: readonly TopUp[]) =>
  ({ kind: "topUps", policy, topUps, endsAtMs: Math.min(...topUps.map(endOf)) }) as const;

export function setTopUps(state: KeyState, policy: string, topUps: readonly TopUp[]): void {
  if (topUps.length > 0) state.setOverride(topUpsOverride(policy, topUps));
  else state.dropOverride("topUps", policy);
}

/** Every check stores the whole list, so past a bound the first to be spent joins those that have no id. */
export function addTopUp(state: KeyState, policy: string, added: TopUp): void {
  const all = merged([...topUpsOf(state, policy), added]);
  const apart = all.filter(([, , id]) => id !== undefined);
  const [first] = apart.length > MAX_TOP_UPS_PER_POLICY ? apart : [];
  const name = first?.[2] !== undefined && rowOfTopUp(policy, first[2]);
  const row = name && state.tables.rows.get<TopUpId>(name);
  if (first && row) state.tables.rows.put(name, { ...row, isApart: undefined });
  setTopUps(state, policy, merged(all.map((one) => (one === first ? [one[0], one[1]] : one))));
}

/** Puts permits back before the others, as they were spent first. It drops the top-ups that have ended or been revoked. */
export function restoreTopUps(
  state: KeyState,
  policy: string,
  returned: readonly TopUp[],
  nowMs: number,
): void {
  const isRevoked = ([, , id]: TopUp) =>
    id !== undefined && state.tables.rows.get<TopUpId>(rowOfTopUp(policy, id))?.isRevoked;
  const all = [...returned.filter((one) => !isRevoked(one)).reverse(), ...topUpsOf(state, policy)];
  setTopUps(state, policy, merged(all.filter((one) => endOf(one) > nowMs)));
}

/** Gives permits that were drawn for use at `atMs` back, the last first. */
function takeBack(state: KeyState, whose: Whose, returned: TopUp[], atMs: number, nowMs: number): void {
  if (returned.length === 0) return;
  restoreTopUps(state, whose.policy, returned, nowMs);
  amend(state, whose, { fromTopUps: -permitsIn(returned) }, atMs, nowMs);
}

/** Gives back as much of a grant as it drew from top-ups, the last first. Returns how many permits that was. */
export function returnDrawn(state: KeyState, grant: Grant, nowMs: number): number {
  const [returned] = split(grant.drawn?.toReversed() ?? [], grant.permits);
  takeBack(state, grant, returned, grant.takenAtMs, nowMs);
  return permitsIn(returned);
}

/** Lets a fixed window be corrected after its end, by giving it a place to note top-ups. */
export function correctable(bucket: Bucket): Bucket {
  return bucket.topUps || !windowOf(bucket.count) ? bucket : { ...bucket, topUps: { paid: [], debt: 0 } };
}

/** A bucket that has taken permits, and what it drew for them, if that is the grant's to keep. */
export type Paid = [Bucket, drawn?: TopUp[]];

/** Takes permits for work that is done: the bucket's own while it has any, then top-ups, and the rest as debt. */
export function overspend(state: KeyState, bucket: Bucket, permits: number): Paid {
  const lacking = Math.max(0, permits - remaining(bucket.count));
  const left = state.topUpsLeft(bucket.policy);
  const extra = Math.min(left, lacking);
  const [paid, drawn] = draw(state, spend(left > 0 ? correctable(bucket) : bucket, permits - extra), extra);
  const { topUps } = paid;
  if (lacking === extra || !topUps?.paid.length) return [paid, drawn];
  return [{ ...paid, topUps: { ...topUps, debt: topUps.debt + lacking - extra } }, drawn];
}

/** Pays for permits from top-ups. A reservation says when it is for. */
export function draw(state: KeyState, bucket: Bucket, permits: number, reservedAtMs?: number): Paid {
  if (permits === 0) return [bucket];
  const nowMs = timeOf(bucket.count);
  amend(state, bucket, { fromTopUps: permits }, reservedAtMs ?? nowMs, nowMs);
  const [taken, rest] = split(topUpsOf(state, bucket.policy), permits);
  setTopUps(state, bucket.policy, rest);
  const drawn = bucket.drawn + permits;
  if (reservedAtMs !== undefined || !windowOf(bucket.count)) return [{ ...bucket, drawn }, taken];
  const paid = merged([...(bucket.topUps?.paid ?? []), ...taken]);
  return [{ ...bucket, drawn, topUps: { ...bucket.topUps, paid, debt: 0 } }];
}

/**
 * Undoes what a window took last: debt, and then what top-ups paid. Returns how many of `permits` went back to top-ups.
 * The rest are for the caller to give back to the window.
 */
export function undraw(state: KeyState, bucket: Bucket, permits: number, nowMs: number): [Bucket, number] {
  const { topUps } = bucket;
  if (!topUps?.paid.length) return [bucket, 0];
  const forgiven = Math.min(permits, topUps.debt);
  const [returned, rest] = split(topUps.paid.toReversed(), permits - forgiven);
  takeBack(state, bucket, returned, timeOf(bucket.count), nowMs);
  const drawn = Math.max(0, bucket.drawn - permitsIn(returned));
  const left = { ...topUps, paid: rest.reverse(), debt: topUps.debt - forgiven };
  return [{ ...bucket, drawn, topUps: left }, permitsIn(returned)];
}

export const hasMetTopUps = ({ topUps }: NamedCount) => Boolean(topUps?.paid.length || topUps?.repaid);

/** What top-ups paid that the limit has room for, as after an upgrade. Those that have ended are of no use to anybody. */
function overpaid({ topUps, count }: Bucket, nowMs: number): number {
  const lasting = permitsIn(topUps?.paid.filter((one) => endOf(one) > nowMs));
  const window = lasting > 0 && windowOf(count);
  // The room is what will be left at the window's end, whoever is waiting for permits now.
  const last = window && windowOf(advance(count, window.endMs - 1));
  return last ? Math.max(0, Math.min(lasting, count.rate.limit - last.used)) : 0;
}

/** What top-ups were given back under a higher limit, and the present one has no room for. */
function underpaid({ topUps, count }: Bucket): number {
  return Math.max(0, Math.min(topUps?.repaid ?? 0, (windowOf(count)?.used ?? 0) - count.rate.limit));
}

export const isBalanced = (bucket: Bucket, nowMs: number) =>
  overpaid(bucket, nowMs) + underpaid(bucket) === 0;

/** Moves permits between the limit and the top-ups, until those pay for just what the limit has no room for. */
export function balanced(state: KeyState, bucket: Bucket, nowMs: number): Bucket {
  const [over, under] = [overpaid(bucket, nowMs), underpaid(bucket)];
  if (!bucket.topUps || over + under === 0) return bucket;
  const drawn = Math.min(under, state.topUpsLeft(bucket.policy));
  // What top-ups cannot pay now is debt like any other, which later top-ups do not pay off.
  const repaid = drawn < under ? 0 : (bucket.topUps.repaid ?? 0) + over - under;
  const noted = { ...bucket, topUps: { ...bucket.topUps, debt: 0, repaid } };
  const [moved] = over > 0 ? undraw(state, noted, over, nowMs) : draw(state, noted, drawn);
  return spend(moved, over - drawn);
}

/** Balances the windows that have changed, by a refund or by another limit. */
export function balanceChanged(state: KeyState, nowMs: number): void {
  for (const { policy, client } of state.toBalance ?? []) {
    const bucket = state.find(policy, client);
    if (bucket && !isBalanced(bucket, nowMs)) state.put(balanced(state, bucket, nowMs));
  }
  state.toBalance &&= [];
}
