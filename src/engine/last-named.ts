import { longestMs } from "../algorithms/calendar.ts";
import { MAX_POLICIES_PER_KEY } from "../bounds.ts";
import { type Bucket, windowOf } from "./bucket.ts";
import type { BucketRef } from "./protocol.ts";

interface Named {
  plan?: string;
  anchor?: string;
  untilMs: number;
}

/** The plans and anchors that a key's commands have last named, which stand in for those that later ones leave out. */
export class LastNamed {
  /** The one that changed last comes last. */
  readonly byPolicy = new Map<string, Named>();
  readonly #onChange: () => void;
  readonly #isPinned: () => boolean;

  /** While `isPinned`, nothing lapses. */
  constructor(onChange: () => void, isPinned: () => boolean) {
    this.#onChange = onChange;
    this.#isPinned = isPinned;
  }

  /** The plan that was last named under the policy, or else under any. */
  planOf(policy: string, nowMs: number): string | undefined {
    return [...this.byPolicy.values(), this.byPolicy.get(policy)].findLast(
      (named) => named?.plan !== undefined && this.#lasts(named, nowMs),
    )?.plan;
  }

  anchorOf(policy: string, nowMs: number): string | undefined {
    const named = this.byPolicy.get(policy);
    return named && this.#lasts(named, nowMs) ? named.anchor : undefined;
  }

  /** What is named lasts through the next window, whose first call may be a charge that names nothing. */
  note(ref: BucketRef, { policy, usage }: Bucket): void {
    const { byPolicy } = this;
    // A check's "" for no plan is worth a write only if it could stand against a plan.
    if (!ref.plan && !ref.anchor && (ref.plan === undefined || byPolicy.size === 0)) return;
    const known = byPolicy.get(policy);
    const { plan = known?.plan, anchor = known?.anchor } = ref;
    const window = ref.plan || ref.anchor ? windowOf(usage) : undefined;
    const untilMs = window ? window.endMs + longestMs(usage.rate.periodMs) : (known?.untilMs ?? 0);
    if (known && known.plan === plan && known.anchor === anchor && known.untilMs === untilMs) return;
    byPolicy.delete(policy);
    byPolicy.set(policy, { plan, anchor, untilMs });
    if (byPolicy.size > MAX_POLICIES_PER_KEY) byPolicy.delete(byPolicy.keys().next().value as string);
    this.#onChange();
  }

  /** Those of policies that are in use stay, or their next check would only have them written again. */
  dropLapsed(nowMs: number, inUse: { has(policy: string): boolean }): void {
    for (const [policy, named] of this.byPolicy) {
      if (this.#lasts(named, nowMs) || inUse.has(policy)) continue;
      this.byPolicy.delete(policy);
      this.#onChange();
    }
  }

  get endTimesMs(): number[] {
    return Array.from(this.byPolicy.values(), ({ untilMs }) => untilMs);
  }

  #lasts({ untilMs }: Named, nowMs: number): boolean {
    return nowMs < untilMs || this.#isPinned();
  }
}
