/** Extra permits that end together. */
export type Lot = readonly [permits: number, endsAtMs: number | null];

const endOf = ([, endsAtMs]: Lot) => endsAtMs ?? Infinity;

export const permitsIn = (lots: readonly Lot[] = []) => lots.reduce((sum, [permits]) => sum + permits, 0);

/** Takes up to `permits` from the front of the lots. Returns those, and the rest. */
export function split(lots: readonly Lot[], permits: number): [taken: Lot[], rest: Lot[]] {
  const [taken, rest]: [Lot[], Lot[]] = [[], []];
  let wanted = permits;
  for (const [size, endsAtMs] of lots) {
    const part = Math.min(size, wanted);
    wanted -= part;
    if (part > 0) taken.push([part, endsAtMs]);
    if (part < size) rest.push([size - part, endsAtMs]);
  }
  return [taken, rest];
}

/** One lot for each end, in the order of their ends. */
export function merged(lots: readonly Lot[]): Lot[] {
  const byEnd = new Map<number | null, number>();
  for (const [permits, endsAtMs] of lots) byEnd.set(endsAtMs, permits + (byEnd.get(endsAtMs) ?? 0));
  return Array.from(byEnd, ([endsAtMs, permits]): Lot => [permits, endsAtMs]).sort(
    (a, b) => endOf(a) - endOf(b),
  );
}

/** A key's extra permits. They belong to a policy and not to a bucket, so they outlast windows, plans and resets. */
export class TopUps {
  /** The lots of each policy are in the order in which they end, which is the order in which they are spent. */
  readonly byPolicy = new Map<string, readonly Lot[]>();
  readonly #onChange: () => void;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  lotsOf(policy: string): readonly Lot[] {
    return this.byPolicy.get(policy) ?? [];
  }

  balanceOf(policy: string): number {
    return this.byPolicy.size === 0 ? 0 : permitsIn(this.byPolicy.get(policy));
  }

  /** Adds new lots, or gives back those that were drawn. */
  add(policy: string, added: readonly Lot[], nowMs: number): void {
    this.#set(policy, merged([...this.lotsOf(policy), ...added].filter((lot) => endOf(lot) > nowMs)));
  }

  draw(policy: string, permits: number): Lot[] {
    const [taken, rest] = split(this.lotsOf(policy), permits);
    this.#set(policy, rest);
    return taken;
  }

  dropEnded(nowMs: number): void {
    for (const [policy, [first]] of this.byPolicy)
      if (first && endOf(first) <= nowMs) this.add(policy, [], nowMs);
  }

  get endTimesMs(): number[] {
    return [...this.byPolicy.values()].flat().map(endOf);
  }

  #set(policy: string, lots: readonly Lot[]): void {
    if (lots.length > 0) this.byPolicy.set(policy, lots);
    else this.byPolicy.delete(policy);
    this.#onChange();
  }
}
