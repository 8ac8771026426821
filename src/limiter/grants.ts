import type { BucketDecision, Check, Grant } from "../engine/protocol.ts";
import { WeirError } from "../error.ts";
import type { Decision } from "../operations/answers.ts";
import { bucketOf } from "../rules/policy.ts";
import { ask, type Context } from "./backend.ts";
import { HeldSlots, type Slot } from "./slot-keeper.ts";
import { byKey, type DecisionsByCheck, decisionsOf, note } from "./verdicts.ts";

/** How many of a check's permits to give back, or that its grant stands, or that this is not yet known. */
export type RefundOf = (check: Check) => number | "keep" | undefined;

/** What one request was granted. However the request ends, its permits, attempts and slots end through this. */
export class Grants {
  readonly checks: Check[];
  readonly byCheck: DecisionsByCheck = new Map();
  readonly #context: Context;
  #slots: HeldSlots | undefined;

  constructor(context: Context, checks: Check[]) {
    this.#context = context;
    this.checks = checks;
  }

  get decisions(): Decision[] {
    return decisionsOf(this.byCheck);
  }

  /** A shadow policy refuses nobody. */
  get isGranted(): boolean {
    for (const [{ shadow }, { reason }] of this.byCheck) if (reason && !shadow) return false;
    return true;
  }

  note(checks: Check[], verdicts: BucketDecision[]): this {
    note(this.byCheck, checks, verdicts);
    return this;
  }

  /**
   * Hands grants in, with one call for each key that needs one. The verdicts are updated to say what then remains. A
   * call that fails is no error, as permits that stay spent only admit less.
   */
  async settle(refundOf: RefundOf): Promise<void> {
    const groups = byKey(this.byCheck.keys());
    await Promise.all(Array.from(groups, ([key, checks]) => this.#settleKey(key, checks, refundOf)));
  }

  giveBack(): Promise<void> {
    return this.settle(({ cost }) => cost);
  }

  /** Renews the slots until `end` or `abandon`. The signal says that the client has left, which abandons them. */
  keepSlots(left?: AbortSignal): void {
    this.#slots = this.#slotsOf(this.checks, left);
  }

  /** Nobody waits for the request's work any more, but it may go on. Its slots last until `end`, or for `maxHold`. */
  abandon(): void {
    this.#slots?.abandon();
  }

  /** Releases the slots that are being kept. It may be called again, and never rejects. */
  async end(): Promise<void> {
    await this.#slots?.release();
  }

  async #settleKey(key: string, checks: Check[], refundOf: RefundOf): Promise<void> {
    const refunded: Check[] = [];
    const refund: Grant[] = [];
    const keep: Grant[] = [];
    for (const check of checks) {
      const grant = this.byCheck.get(check)?.grant;
      const permits = refundOf(check);
      if (!grant || permits === undefined) continue;
      if (permits === "keep") {
        if (grant.provisional) keep.push(grant);
      } else if (permits > 0 || check.id !== undefined) {
        refunded.push(check);
        refund.push({ ...grant, permits });
        // A grant that was given back twice would admit too much.
        this.#amend(check, { grant: undefined });
      }
    }
    if (refund.length + keep.length === 0) return;
    try {
      const { figures } = await ask(this.#context.backend, key, { op: "handIn", refund, keep });
      for (const [at, check] of refunded.entries()) this.#amend(check, figures[at]);
    } catch (error) {
      if (!(error instanceof WeirError)) throw error;
      // A slot is safe to release again, unless the caller named it: another call with that name may be using it.
      void this.#slotsOf(refunded.filter(({ id }) => id === undefined))?.release();
    }
  }

  #amend(check: Check, fields: Partial<BucketDecision> | null | undefined): void {
    this.byCheck.set(check, { ...(this.byCheck.get(check) as BucketDecision), ...fields });
  }

  #slotsOf(checks: Check[], left?: AbortSignal): HeldSlots | undefined {
    const { backend, host } = this.#context;
    const slots = checks.flatMap((check): Slot[] => {
      const { unit, id, periodMs } = this.byCheck.get(check) as BucketDecision;
      if (!unit || id === undefined) return [];
      const named = { ...bucketOf(check), id };
      const renew = async () => (await ask(backend, check.key, { op: "renewSlot", ...named })).wasHeld;
      const release = () => ask(backend, check.key, { op: "endSlot", ...named });
      return [{ holdMs: periodMs, renew, release }];
    });
    return slots.length > 0 ? new HeldSlots(slots, host, { lifetime: host, left }) : undefined;
  }
}
