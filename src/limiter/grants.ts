import type { BucketDecision, Check, Grant } from "../engine/protocol.ts";
import { toFailure, WeirError } from "../error.ts";
import { groupBy } from "../group-by.ts";
import type { Decision } from "../operations/answers.ts";
import { bucketOf } from "../rules/policy.ts";
import { ask, type Context } from "./backend.ts";
import { toDecision } from "./decision.ts";
import { HeldSlots, type Slot } from "./slot-keeper.ts";

export type Group = [key: string, checks: Check[]];

/** How many of a check's permits to give back, or that its grant stands, or that this is not yet known. */
export type RefundOf = (check: Check) => number | "keep" | undefined;

/**
 * The handle on one request: its decisions, and what it was granted. However the request ends, its permits, attempts,
 * places in queues and slots end through this.
 */
export class Grants {
  readonly context: Context;
  readonly checks: Check[];
  /** These are in the order of asking. A check that was never asked has none. */
  readonly byCheck = new Map<Check, BucketDecision>();
  #slots: HeldSlots | undefined;

  constructor(context: Context, checks: Check[]) {
    this.context = context;
    this.checks = checks;
  }

  get decisions(): Decision[] {
    return [...this.byCheck.keys()].map((check) => toDecision(check, this.of(check)));
  }

  /** The key that refused the request, if one did. A shadow policy refuses nobody. */
  get refusedKey(): string | undefined {
    for (const check of this.byCheck.keys()) if (this.of(check).reason && !check.shadow) return check.key;
    return undefined;
  }

  get isGranted(): boolean {
    return this.refusedKey === undefined;
  }

  /** The latest decision on a check that has been asked. */
  of(check: Check): BucketDecision {
    return this.byCheck.get(check) as BucketDecision;
  }

  note(checks: Check[], decisions: BucketDecision[]): this {
    for (let at = 0; at < checks.length; at++)
      this.byCheck.set(checks[at] as Check, decisions[at] as BucketDecision);
    return this;
  }

  amend(check: Check, fields: Partial<BucketDecision> | null | undefined): void {
    this.byCheck.set(check, { ...this.of(check), ...fields });
  }

  /** Asks a key for the permits of its checks. `sent` is what travels in their place. */
  ask(key: string, checks: Check[], sent = checks): Promise<this> {
    const asking = ask(this.context.backend, key, { op: "check", checks: sent, wantsGrants: true });
    return asking.then(({ decisions }) => this.note(checks, decisions));
  }

  /** Finds out what the checks that have not been asked would be told. This spends nothing. */
  async peek(): Promise<this> {
    const groups = byKey(this.checks.filter((check) => !this.byCheck.has(check)));
    const peekAt = async ([key, checks]: Group) =>
      [checks, await ask(this.context.backend, key, { op: "check", checks, peek: true })] as const;
    for (const [checks, { decisions }] of await Promise.all(groups.map(peekAt))) this.note(checks, decisions);
    return this;
  }

  /** Tells the objects that the provisional grants stand, except those of attempts, which the origin has yet to judge. */
  keep(): Promise<void> {
    return this.settle(({ provisional }) => (provisional ? undefined : "keep"));
  }

  giveBack(): Promise<void> {
    return this.settle(({ cost }) => cost);
  }

  /**
   * Hands grants in, with one call for each key that needs one. The decisions are updated to say what then remains. A
   * call that fails is no error, as permits that stay spent only admit less.
   */
  async settle(refundOf: RefundOf): Promise<void> {
    await Promise.all(byKey(this.byCheck.keys()).map((group) => this.#settleKey(...group, refundOf)));
  }

  /**
   * Corrects estimates to their true costs. A call that fails is no error, as the backend then owes it to the object,
   * and its id makes it count once.
   */
  async settleEstimates(costs: Map<Check, number>): Promise<void> {
    // A shadow check that would have been refused took nothing.
    const wrong = [...costs].filter(([check, cost]) => cost !== check.cost && !this.of(check).reason);
    const calls = wrong.map(([check, cost]) =>
      ask(this.context.backend, check.key, {
        op: "settle",
        ...bucketOf(check),
        id: check.id as string,
        cost,
      }),
    );
    await Promise.all(calls.map((call) => call.catch(toFailure)));
  }

  /** Renews the slots until `end` or `abandon`. The signal says that the visitor has left, which abandons them. */
  renewSlots(left?: AbortSignal): void {
    this.#slots = this.#slotsOf(this.checks, left);
  }

  /** Nobody waits for the request's work any more, but it may go on. Its slots last until `end`, or for `maxHold`. */
  abandon(): void {
    this.#slots?.abandon();
  }

  /** Releases the slots that are being renewed. It may be called again, and never rejects. */
  async end(): Promise<void> {
    await this.#slots?.release();
  }

  async #settleKey(key: string, checks: Check[], refundOf: RefundOf): Promise<void> {
    const refunded: Check[] = [];
    const refund: Grant[] = [];
    const keep: Grant[] = [];
    for (const check of checks) {
      const { grant } = this.of(check);
      const permits = refundOf(check);
      if (!grant || permits === undefined) continue;
      if (permits === "keep") {
        if (grant.provisional) keep.push(grant);
      } else if (permits > 0 || check.id !== undefined) {
        refunded.push(check);
        refund.push({ ...grant, permits });
        // A grant that was given back twice would admit too much.
        this.amend(check, { grant: undefined });
      }
    }
    if (refund.length + keep.length === 0) return;
    try {
      const { figures } = await ask(this.context.backend, key, { op: "handIn", refund, keep });
      for (const [at, check] of refunded.entries()) this.amend(check, figures[at]);
    } catch (error) {
      if (!(error instanceof WeirError)) throw error;
      // A slot is safe to release again, unless the caller named it: another call with that name may be using it.
      void this.#slotsOf(refunded.filter(({ id }) => id === undefined))?.release();
    }
  }

  #slotsOf(checks: Check[], left?: AbortSignal): HeldSlots | undefined {
    const { backend, host } = this.context;
    const slots = checks.flatMap((check): Slot[] => {
      const { unit, id, periodMs } = this.of(check);
      if (!unit || id === undefined) return [];
      const named = { ...bucketOf(check), id };
      const renew = async () => (await ask(backend, check.key, { op: "renewSlot", ...named })).wasHeld;
      const release = () => ask(backend, check.key, { op: "endSlot", ...named });
      return [{ holdMs: periodMs, renew, release }];
    });
    return slots.length > 0 ? new HeldSlots(slots, host, { lifetime: host, left }) : undefined;
  }
}

export const byKey = (checks: Iterable<Check>): Group[] => [...groupBy(checks, ({ key }) => key)];
