import type { FixedWindowMeter } from "../algorithms/fixed-window.ts";
import { advance, take } from "../algorithms/usage.ts";
import { type Account, type Bucket, windowOf, withUsage } from "./bucket.ts";
import { type Lot, merged, permitsIn, split, type TopUps } from "./top-ups.ts";

/*
 * Top-ups pay only for what a fixed window's final use exceeds. So what they pay is entered in the window's account,
 * and not with the grant that happened to come last. With a limit of 2,000, and a top-up of 5,000:
 *
 *     A estimates 2,000     own: 2,000   paid: 0       top-ups: 5,000
 *     B estimates 1,000     own: 2,000   paid: 1,000   top-ups: 4,000
 *     A settles at 100      own: 1,100   paid: 0       top-ups: 5,000
 *
 * A higher limit gives top-ups back what it has room for. If that limit ends within the window, they pay it again, so a
 * trial or an hour's raise neither costs a customer anything nor makes them a gift.
 *
 * The other algorithms have no final use, and a reservation may come due in a later window. Such a grant keeps the
 * lots that it drew, and only its own refund gives them back.
 */

const NEW_ACCOUNT: Account = { paid: [], debt: 0 };

/** Opens the account of a fixed window, so that the window can still be corrected after its end. */
export function withAccount(bucket: Bucket): Bucket {
  return bucket.account || !windowOf(bucket.usage) ? bucket : { ...bucket, account: NEW_ACCOUNT };
}

/** Pays for permits from top-ups. Returns the lots, if they are the grant's to keep. */
export function draw(topUps: TopUps, bucket: Bucket, permits: number, isReserved = false): [Bucket, Lot[]?] {
  if (permits === 0) return [bucket];
  const lots = topUps.draw(bucket.policy, permits);
  const drawn = bucket.drawn + permits;
  if (isReserved || !windowOf(bucket.usage)) return [{ ...bucket, drawn }, lots];
  const paid = merged([...(bucket.account?.paid ?? []), ...lots]);
  return [{ ...bucket, drawn, account: { ...bucket.account, paid, debt: 0 } }];
}

/** Notes permits that were taken when neither the limit nor a top-up was left to pay for them. */
export function withDebt(bucket: Bucket, permits: number): Bucket {
  const { account } = bucket;
  if (permits <= 0 || !account?.paid.length) return bucket;
  return { ...bucket, account: { ...account, debt: account.debt + permits } };
}

/**
 * Undoes what was taken last: debt, and then what top-ups paid. Returns how many of `permits` went back to top-ups. The
 * rest are for the caller to give back to the window.
 */
export function undraw(topUps: TopUps, bucket: Bucket, permits: number, nowMs: number): [Bucket, number] {
  const { account } = bucket;
  if (!account?.paid.length) return [bucket, 0];
  const forgiven = Math.min(permits, account.debt);
  const [lots, rest] = split(account.paid.toReversed(), permits - forgiven);
  if (lots.length > 0) topUps.add(bucket.policy, lots, nowMs);
  const drawn = Math.max(0, bucket.drawn - permitsIn(lots));
  return [
    { ...bucket, drawn, account: { ...account, paid: rest.reverse(), debt: account.debt - forgiven } },
    permitsIn(lots),
  ];
}

/** What top-ups paid that the limit has room for, as after an upgrade. Lots that have ended are of no use to anybody. */
function overpaid({ account, usage }: Bucket, nowMs: number): number {
  const lasting = account?.paid.filter(([, endsAtMs]) => (endsAtMs ?? Infinity) > nowMs);
  if (!lasting?.length) return 0;
  // The room is what will be left at the window's end, whoever is waiting for permits now.
  const last = advance(usage, (usage.meter as FixedWindowMeter).endMs - 1).meter as FixedWindowMeter;
  return Math.max(0, Math.min(permitsIn(lasting), usage.rate.limit - last.used));
}

/** What top-ups were given back under a higher limit, and the present one has no room for. */
function underpaid({ account, usage }: Bucket): number {
  if (!account?.repaid) return 0;
  return Math.max(0, Math.min(account.repaid, (usage.meter as FixedWindowMeter).used - usage.rate.limit));
}

export const hasMetTopUps = ({ account }: { account?: Account }) =>
  Boolean(account?.paid.length || account?.repaid);

export const isBalanced = (bucket: Bucket, nowMs: number) =>
  overpaid(bucket, nowMs) + underpaid(bucket) === 0;

/** Moves permits between the limit and the top-ups, until those pay for just what the limit has no room for. */
export function balanced(topUps: TopUps, bucket: Bucket, nowMs: number): Bucket {
  const [over, under] = [overpaid(bucket, nowMs), underpaid(bucket)];
  if (!bucket.account || over + under === 0) return bucket;
  const drawn = Math.min(under, topUps.balanceOf(bucket.policy));
  // What top-ups cannot pay now is debt like any other, which later top-ups do not pay off.
  const repaid = drawn < under ? 0 : (bucket.account.repaid ?? 0) + over - under;
  const account = { ...bucket.account, debt: 0, repaid };
  const [moved] =
    over > 0
      ? undraw(topUps, { ...bucket, account }, over, nowMs)
      : draw(topUps, { ...bucket, account }, drawn);
  return withUsage(moved, take(moved.usage, over - drawn), over - drawn);
}
