import { type Bucket, charged, windowOf } from "./bucket.ts";
import { firstOf, type Lot, merged, permitsIn, without } from "./lots.ts";

/** A key's top-ups, and how they pay for what a bucket's own permits do not. */
export class TopUps {
  readonly byPolicy = new Map<string, Lot[]>();

  balanceOf(policy: string): number {
    return permitsIn(this.byPolicy.get(policy) ?? []);
  }

  /** Adds lots or gives them back, and drops those that have ended. */
  add(policy: string, added: Lot[], nowMs: number): void {
    this.#set(
      policy,
      merged([...(this.byPolicy.get(policy) ?? []), ...added].filter(({ endsAtMs }) => endsAtMs > nowMs)),
    );
  }

  /**
   * Pays for permits with the lots that end first. A fixed window enters them in its account. Any other grant, and a
   * reservation, keeps the lots that are returned.
   */
  pay(bucket: Bucket, permits: number, isReserved = false): [Bucket, Lot[]] {
    if (permits === 0) return [bucket, []];
    const all = this.byPolicy.get(bucket.policy) ?? [];
    const lots = firstOf(all, permits);
    this.#set(bucket.policy, without(all, lots));
    const paidFor = { ...bucket, drawn: bucket.drawn + permits };
    if (isReserved || !windowOf(bucket)) return [paidFor, lots];
    return [
      {
        ...paidFor,
        account: { ...bucket.account, paid: merged([...(bucket.account?.paid ?? []), ...lots]), debt: 0 },
      },
      [],
    ];
  }

  /** Work that is done takes the bucket's own permits, then top-ups, and the rest as debt. */
  overspend(bucket: Bucket, permits: number): [Bucket, Lot[]] {
    const lacking = Math.max(0, permits - bucket.count.remaining);
    const balance = this.balanceOf(bucket.policy);
    const extra = Math.min(balance, lacking);
    const [spent, lots] = this.pay(
      charged(balance > 0 ? withAccount(bucket) : bucket, permits - extra),
      extra,
    );
    const { account } = spent;
    if (!account?.paid.length) return [spent, lots];
    return [{ ...spent, account: { ...account, debt: account.debt + lacking - extra } }, lots];
  }

  /** A refund undoes a window's debt, and then what top-ups paid. Returns how much went back to those. */
  unpay(bucket: Bucket, permits: number, nowMs: number): [Bucket, number] {
    const { account, policy } = bucket;
    if (!account?.paid.length) return [bucket, 0];
    const forgiven = Math.min(permits, account.debt);
    const lots = firstOf(account.paid.toReversed(), permits - forgiven);
    if (lots.length > 0) this.add(policy, lots, nowMs);
    const drawn = Math.max(0, bucket.drawn - permitsIn(lots));
    return [
      {
        ...bucket,
        drawn,
        account: { ...account, paid: without(account.paid, lots), debt: account.debt - forgiven },
      },
      permitsIn(lots),
    ];
  }

  /** Top-ups pay only for what a window exceeds, so they get back whatever it has come to have room for, and pay
   * that again if the room goes. */
  repay(bucket: Bucket, nowMs: number): Bucket {
    const paid = bucket.account?.paid ?? [];
    const lasting = permitsIn(paid.filter(({ endsAtMs }) => endsAtMs > nowMs));
    const lastMs = (windowOf(bucket)?.endMs ?? 0) - 1;
    const permits = lasting && Math.max(0, Math.min(lasting, bucket.count.at(lastMs).meter.available));
    const repaid = bucket.account?.repaid ?? 0;
    const { limit } = bucket.count.rate;
    const withRepaid = (repaid: number) => ({ ...bucket, account: { paid, debt: 0, repaid, limit } });
    if (permits > 0) return charged(this.unpay(withRepaid(repaid + permits), permits, nowMs)[0], permits);
    const due = Math.min(repaid, -bucket.count.meter.available, (bucket.account?.limit ?? Infinity) - limit);
    if (due <= 0) return bucket;
    const payable = Math.min(due, this.balanceOf(bucket.policy));
    return charged(this.pay(withRepaid(payable < due ? 0 : repaid - due), payable)[0], -payable);
  }

  #set(policy: string, lots: Lot[]): void {
    if (lots.length > 0) this.byPolicy.set(policy, lots);
    else this.byPolicy.delete(policy);
  }
}

export const withAccount = (bucket: Bucket): Bucket =>
  bucket.account || !windowOf(bucket) ? bucket : { ...bucket, account: { paid: [], debt: 0 } };
