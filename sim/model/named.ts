import { type BucketRef, Doubt } from "./terms.ts";

interface Entry {
  plan?: string;
  anchor?: string;
  untilMs: number;
  /** At some time nothing kept it, so an alarm may have dropped it. */
  hasLapsed?: boolean;
}

/** The plans and anchors that calls have last named, which stand in for what a later call leaves out. */
export class Named {
  /** They are found by policy, and the one that changed last comes last. */
  readonly #entries = new Map<string, Entry>();
  readonly #isKept: () => boolean;

  /** `isKept` says whether the key has top-ups or a stored rate, which keep every name. */
  constructor(isKept: () => boolean) {
    this.#isKept = isKept;
  }

  /** `untilMs` is the end of the next window, under a policy that has windows. */
  note(ref: BucketRef, untilMs: number | undefined): void {
    const isNaming = Boolean(ref.plan || ref.anchor);
    if (!isNaming && (ref.plan === undefined || this.#entries.size === 0)) return;
    const known = this.#entries.get(ref.policy);
    const { plan = known?.plan, anchor = known?.anchor } = ref;
    const entry = {
      plan,
      anchor,
      untilMs: (isNaming ? untilMs : undefined) ?? known?.untilMs ?? 0,
      // That no plan is named is noted only beside other names, and those may all have been dropped.
      hasLapsed: isNaming
        ? known?.hasLapsed && (plan !== ref.plan || anchor !== ref.anchor)
        : [...this.#entries.values()].every((other) => other.hasLapsed) || known?.hasLapsed,
    };
    if (known?.plan !== plan || known?.anchor !== anchor || known?.untilMs !== entry.untilMs)
      this.#entries.delete(ref.policy);
    this.#entries.set(ref.policy, entry);
  }

  /** The plan that was last named under the policy, or else under any. */
  planOf(policy: string, atMs: number): string | undefined {
    const candidates = [...this.#entries.values(), this.#entries.get(policy)];
    return candidates.findLast((entry) => entry?.plan !== undefined && this.#lasts(entry, atMs))?.plan;
  }

  anchorOf(policy: string, atMs: number): string | undefined {
    const entry = this.#entries.get(policy);
    return entry?.anchor && this.#lasts(entry, atMs) ? entry.anchor : undefined;
  }

  noteLapses(nowMs: number, isInUse: (policy: string) => boolean): void {
    for (const [policy, entry] of this.#entries)
      entry.hasLapsed ||= nowMs >= entry.untilMs && !this.#isKept() && !isInUse(policy);
  }

  #lasts({ untilMs, hasLapsed }: Entry, atMs: number): boolean {
    const lasts = atMs < untilMs || this.#isKept();
    if (lasts && hasLapsed) throw new Doubt("a name may have been dropped");
    return lasts;
  }
}
